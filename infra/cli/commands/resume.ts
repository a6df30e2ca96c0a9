import type { Command } from 'commander';
import { HOLD, PAUSED, withMetadata } from '../../../shared/objects/metadata.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { connect, withExamples } from '../cluster-command.ts';
import { edit, printResult } from '../edit.ts';
import { pauseTarget, remarkOnPauses, targetCommand, type TargetFlags } from '../pausing.ts';

const RELEASED = { annotations: { [HOLD]: undefined, [PAUSED]: undefined }, labels: { [PAUSED]: undefined } };

async function resume(words: string[], flags: TargetFlags): Promise<void> {
  const runtime = connect(flags);
  const target = pauseTarget(runtime, words, flags);
  await withContext(runtime, async (context) => {
    const changed = await edit(context, target, 'resume', (object) => withMetadata(object, RELEASED));
    printResult(context, `${target.label} ${changed ? 'resumed' : 'is neither held nor paused'}`);
    await remarkOnPauses(context, target.key.namespace);
  });
}

export function addResume(program: Command): void {
  const command = targetCommand(program, 'resume', 'end a rollback or a pause, and catch up').option(
    '--all',
    'end `pause --all`; holds and pauses of single objects stay',
  );
  withExamples(command, {
    'Take the newest push again': 'kube-ripple resume artifact/web -n shop',
    'Start every function again': 'kube-ripple resume --all',
  }).action(resume);
}
