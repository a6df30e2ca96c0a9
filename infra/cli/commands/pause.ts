import type { Command } from 'commander';
import { isPaused, PAUSED, withMetadata } from '../../../shared/objects/metadata.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { connect, withExamples } from '../cluster-command.ts';
import { edit, printResult } from '../edit.ts';
import { pauseTarget, targetCommand, type TargetFlags } from '../pausing.ts';

async function pause(words: string[], flags: TargetFlags): Promise<void> {
  const runtime = connect(flags);
  const target = pauseTarget(runtime, words, flags);
  await withContext(runtime, async (context) => {
    const changed = await edit(context, target, 'pause', (object) =>
      isPaused(object) ? object : withMetadata(object, { annotations: { [PAUSED]: 'true' } }),
    );
    printResult(context, `${target.label} ${changed ? 'paused' : 'is already paused'}`);
  });
}

export function addPause(program: Command): void {
  const command = targetCommand(
    program,
    'pause',
    'leave a source, workload, Artifact or Namespace as it is',
  ).option('--all', 'stop every function, in every namespace');
  withExamples(command, {
    'Keep one workload from rolling': 'kube-ripple pause deployment/web -n shop',
    'Stop everything, with no redeploy': 'kube-ripple pause --all',
  }).action(pause);
}
