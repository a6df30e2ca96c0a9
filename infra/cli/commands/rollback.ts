import { InvalidArgumentError, type Command } from 'commander';
import { readArtifact } from '../../../shared/artifacts/artifact.ts';
import { referenceToHold } from '../../../shared/artifacts/rollback-plan.ts';
import { HOLD, withMetadata } from '../../../shared/objects/metadata.ts';
import { ARTIFACTS } from '../../../shared/objects/resources.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { versionToHold } from '../../../shared/versioning/hold.ts';
import { connect, namespaceOf, withExamples } from '../cluster-command.ts';
import { edit, printResult } from '../edit.ts';
import { remarkOnPauses, targetCommand, type TargetFlags } from '../pausing.ts';
import { HOLDABLE, parseTarget, requireTarget } from '../target.ts';
import { remark } from '../terminal.ts';

function parseNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a version's number, or a sequence from an Artifact's history.");
}

async function rollback(words: string[], flags: TargetFlags & { to?: number }): Promise<void> {
  const runtime = connect(flags);
  const namespace = namespaceOf(runtime, flags);
  const target = parseTarget(words, HOLDABLE, namespace);
  await withContext(runtime, async (context) => {
    // Chosen once: a push that lands meanwhile must not make the bad release the "previous" one.
    const seen = await requireTarget(context, target);
    const hold =
      target.resource === ARTIFACTS
        ? referenceToHold(readArtifact(seen), flags.to)
        : await versionToHold(context.cluster, seen, flags.to);
    await edit(context, target, 'roll back', (object) =>
      withMetadata(object, { annotations: { [HOLD]: hold } }),
    );
    printResult(context, `${target.label} held at ${hold}`);
    remark(`To move forward again: kube-ripple resume ${target.label} -n ${namespace}`);
    await remarkOnPauses(context, namespace, seen);
  });
}

export function addRollback(program: Command): void {
  const description =
    'hold an Artifact, or a versioned ConfigMap or Secret, at an earlier value until `resume`';
  const command = targetCommand(program, 'rollback', description).option(
    '--to <number>',
    "a version's number, or an Artifact's sequence (default: the one before)",
    parseNumber,
  );
  withExamples(command, {
    'Go back to the previous image': 'kube-ripple rollback artifact/web -n shop',
    'Put every reader of web-conf on web-conf-ver-3': 'kube-ripple rollback configmap/web-conf --to 3',
  }).action(rollback);
}
