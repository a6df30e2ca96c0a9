import { type Command, InvalidArgumentError } from 'commander';
import { deployedVersionToHold } from '../../../shared/deploy/app/deployed-versions.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { asksForStages, HOLD, ROLLOUT } from '../../../shared/kube/objects/metadata.ts';
import { ARTIFACTS, REPLICATED_CONFIG_MAPS } from '../../../shared/kube/objects/resources.ts';
import { InputError, sentence } from '../../../shared/kube/values/input-error.ts';
import { type Context, withContext } from '../../../shared/runtime/context.ts';
import { resumeCommand } from '../../../shared/runtime/plan.ts';
import { readArtifact, referenceToHold } from '../../../shared/sources/artifacts/artifact.ts';
import { withKept } from '../../../shared/sources/keep-plan.ts';
import { asFamilySource, familyKey, readFamily } from '../../../shared/sources/versions/observe.ts';
import { versionToHold } from '../../../shared/sources/versions/retention.ts';
import { namespaceOf, withExamples } from '../cluster-command.ts';
import {
  edit,
  findDeployed,
  objectCommand,
  type ObjectFlags,
  printResult,
  remarkOnPauses,
  repointDeployed,
} from '../edit.ts';
import { connectAsInstalled } from '../installation.ts';
import { HOLDABLE, type ObjectArgument, parseObjectArgument, requireObject } from '../object-argument.ts';
import { remark } from '../terminal.ts';

function parseNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a version's number, or a sequence from an Artifact's history.");
}

async function valueToHold(
  context: Context,
  target: ObjectArgument,
  source: KubeObject,
  to: number | undefined,
): Promise<string> {
  const staged =
    to === undefined && asksForStages(source)
      ? await (await import('../steering.ts')).stagedValueToHold(context, target, source)
      : undefined;
  if (staged !== undefined) return staged;
  if (target.resource === ARTIFACTS) return referenceToHold(readArtifact(source), to);
  if (target.resource === REPLICATED_CONFIG_MAPS && !asksForStages(source))
    throw new InputError(
      `${target.label} has versions only if it is staged`,
      `put its earlier data back, and annotate it with ${ROLLOUT}=canary`,
    );
  const key = familyKey(context.config, target.key);
  return versionToHold(await readFamily(context, key), asFamilySource(key, source), to).name;
}

async function rollback(words: string[], flags: ObjectFlags & { to?: number }): Promise<void> {
  const runtime = await connectAsInstalled(flags);
  const namespace = namespaceOf(runtime, flags);
  const target = parseObjectArgument(words, HOLDABLE, namespace);
  await withContext(runtime, async (context) => {
    const deployed = await findDeployed(context, target);
    if (deployed) {
      const { name } = deployedVersionToHold(deployed, flags.to);
      await repointDeployed(context, target, name);
      printResult(context, `${target.label} held at ${name}`);
      return remark(
        `To move forward again, deploy ${deployed.app.name}, or: kube-ripple resume ${target.label} -n ${namespace}`,
      );
    }
    // Chosen once: a push that lands meanwhile must not make the bad release the "previous" one.
    const seen = await requireObject(context, target);
    const hold = await valueToHold(context, target, seen, flags.to);

    await edit(context, target, 'roll back', (object) => withKept(object, { [HOLD]: hold }));
    printResult(context, `${target.label} held at ${hold}`);
    remark(`To move forward again: ${resumeCommand(seen)}`);
    await remarkOnPauses(context, target.key.namespace, seen);
    const { foreseeExposure } = await import('../../../shared/binding/exposed.ts');
    const exposure = await foreseeExposure(context, target.key).catch(unlessForbidden);
    if (exposure) throw new Error(sentence(exposure));
  });
}

export function addRollback(program: Command): void {
  const description =
    'hold an Artifact, or versioned config and its copies, at an earlier value until `resume`';
  const command = objectCommand(program, 'rollback', description).option(
    '--to <number>',
    "a version's number, or an Artifact's sequence (default: the one before, or stable during a rollout)",
    parseNumber,
  );
  withExamples(command, {
    'Go back to the previous image': 'kube-ripple rollback artifact/web -n shop',
    'Put every reader of web-conf on web-conf-ver-3': 'kube-ripple rollback configmap/web-conf --to 3',
  }).action(rollback);
}
