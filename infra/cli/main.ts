#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { addApprove } from './commands/approve.ts';
import { addBootstrap } from './commands/bootstrap.ts';
import { addClusters } from './commands/clusters.ts';
import { addCompletion } from './commands/completion.ts';
import { addDeploy } from './commands/deploy.ts';
import { addDiff } from './commands/diff.ts';
import { addDoctor } from './commands/doctor.ts';
import { addForward } from './commands/forward.ts';
import { addHistory } from './commands/history.ts';
import { addInstall } from './commands/install.ts';
import { addJoin } from './commands/join.ts';
import { addLeave } from './commands/leave.ts';
import { addMoveState } from './commands/move-state.ts';
import { addPause, addResume } from './commands/pause.ts';
import { addPreview } from './commands/preview.ts';
import { addPromote } from './commands/promote.ts';
import { addRender } from './commands/render.ts';
import { addRollback } from './commands/rollback.ts';
import { addRun } from './commands/run.ts';
import { addStatus } from './commands/status.ts';
import { addSweep } from './commands/sweep.ts';
import { addUninstall } from './commands/uninstall.ts';
import { EXIT, reportError } from './terminal.ts';

const program = new Command('kube-ripple')
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError('Run with --help for usage.')
  .exitOverride();

for (const add of [
  addInstall,
  addRun,
  addForward,
  addStatus,
  addPreview,
  addHistory,
  addDiff,
  addSweep,
  addRender,
  addDeploy,
  addApprove,
  addRollback,
  addPause,
  addResume,
  addPromote,
  addJoin,
  addClusters,
  addLeave,
  addDoctor,
  addMoveState,
  addUninstall,
  addCompletion,
  addBootstrap,
]) {
  add(program);
}

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? 0 : EXIT.failed),
);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.badInput;
  else process.exitCode = reportError(error);
}
