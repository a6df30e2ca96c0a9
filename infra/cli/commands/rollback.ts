import { type Command, InvalidArgumentError } from 'commander';
import { originOf } from '../../../shared/copies/marks.ts';
import { deployedVersionToHold } from '../../../shared/deploy/app/deployed-versions.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { keyOf } from '../../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { asksForStages, HOLD, ROLLOUT } from '../../../shared/kube/objects/metadata.ts';
import {
  ARTIFACTS,
  CONFIG_MAPS,
  REPLICATED_CONFIG_MAPS,
  SECRETS,
} from '../../../shared/kube/objects/resources.ts';
import { InputError, sentence } from '../../../shared/kube/values/input-error.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { forMember, resumeCommand } from '../../../shared/runtime/plan.ts';
import { readArtifact, referenceToHold } from '../../../shared/sources/artifacts/artifact.ts';
import { withKept } from '../../../shared/sources/keep-plan.ts';
import { asFamilySource, familyKey, readFamily } from '../../../shared/sources/versions/observe.ts';
import { versionToHold } from '../../../shared/sources/versions/retention.ts';
import { WORKLOADS } from '../../../shared/workloads/kinds.ts';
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
import { followUp, inChosenCluster } from '../members/in-member.ts';
import {
  HOLDABLE,
  KINDS_TAKEN,
  type ObjectArgument,
  parseObjectArgument,
  requireObject,
} from '../object-argument.ts';
import { remark } from '../terminal.ts';

const TAKEN_BACK = [...HOLDABLE, ...WORKLOADS];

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

const inNamespace = ({ label, key }: ObjectArgument): string =>
  `${label}${key.namespace ? ` -n ${key.namespace}` : ''}`;

async function hold(context: Context, target: ObjectArgument, to: number | undefined): Promise<void> {
  const deployed = await findDeployed(context, target);
  if (deployed) {
    const { name } = deployedVersionToHold(deployed, to);
    await repointDeployed(context, target, name);
    printResult(context, `${target.label} held at ${name}`);
    return remark(
      `To move forward again, deploy ${deployed.app.name}, or: kube-ripple resume ${inNamespace(target)}`,
    );
  }
  // Chosen once: a push that lands meanwhile must not make the bad release the "previous" one.
  const seen = await requireObject(context, target);
  const ofGroup = asksForStages(seen)
    ? await (await import('../steering.ts')).holdGroup(context, target, to)
    : undefined;
  const value = ofGroup ?? (await valueToHold(context, target, seen, to));
  if (ofGroup === undefined)
    await edit(context, target, { verb: 'rollback', value }, (object) => withKept(object, { [HOLD]: value }));
  printResult(
    context,
    `${target.label}${ofGroup === undefined ? '' : ' and its group'} held at ${await nameAtSource(context, seen, value)}`,
  );
  remark(
    `Its source still has the change. Once that is corrected: ${forMember(context.remote?.name, resumeCommand(seen))}`,
  );
  await remarkOnPauses(context, target.key.namespace, seen);
  const { foreseeExposure } = await import('../../../shared/binding/exposed.ts');
  const exposure = await foreseeExposure(context, target.key).catch(unlessForbidden);
  if (exposure) throw new Error(sentence(exposure));
}

async function nameAtSource(context: Context, object: KubeObject, value: string): Promise<string> {
  if (object.kind === ARTIFACTS.kind || originOf(object) === undefined) return value;
  const { behindCopy } = await import('../history/sources.ts');
  const family = await readFamily(
    context,
    keyOf(object.kind === SECRETS.kind ? SECRETS : CONFIG_MAPS, object.metadata),
  );
  return (await behindCopy(context, family))(value).name;
}

async function rollback(words: string[], flags: ObjectFlags & { to?: number }): Promise<void> {
  const runtime = await connectAsInstalled(flags);
  const target = parseObjectArgument(words, TAKEN_BACK, namespaceOf(runtime, flags));
  await inChosenCluster(runtime, flags, async (context) => {
    await takeBack(context, target, flags.to);
    await followUp(context);
  });
}

async function takeBack(context: Context, target: ObjectArgument, number: number | undefined): Promise<void> {
  if (HOLDABLE.includes(target.resource)) return hold(context, target, number);
  if (number !== undefined)
    throw new InputError('--to is a number of a source', 'name the source, or leave --to out');
  const causes = await (await import('../last-change.ts')).causesOfLastChange(context, target);
  const { groupOf } = await import('../steering.ts');
  const held = new Set<string>();
  for (const { target: source, to, origin, inHub } of causes) {
    const group = await groupOf(inHub ?? context, source);
    if (group && held.has(group)) continue;
    if (group) held.add(group);
    await hold(inHub ?? context, source, to);
    if (origin)
      remark(
        `That is this namespace's copy. For every namespace: kube-ripple rollback ${inNamespace(origin)}`,
      );
  }
}

export function addRollback(program: Command): void {
  const description =
    'hold a source, or those that last changed a workload, at an earlier value until `resume`';
  const command = objectCommand(program, 'rollback', description).option(
    '--to <number>',
    "a version's number, or an Artifact's sequence (default: the one before, or stable during a rollout)",
    parseNumber,
  );
  KINDS_TAKEN.set(command, TAKEN_BACK);
  withExamples(command, {
    'Take back whatever last changed the workload that an alert names':
      'kube-ripple rollback deployment/web -n shop',
    'Go back to the previous image': 'kube-ripple rollback artifact/web -n shop',
    'Put every reader of web-conf on web-conf-ver-3': 'kube-ripple rollback configmap/web-conf --to 3',
  }).action(rollback);
}
