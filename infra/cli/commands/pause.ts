import type { Command } from 'commander';
import { timestamp } from '../../../shared/kube/objects/conditions.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import {
  asksForStages,
  HOLD,
  isPaused,
  PAUSED,
  withMetadata,
} from '../../../shared/kube/objects/metadata.ts';
import { CRDS, identifies } from '../../../shared/kube/objects/resources.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import type { Context, Runtime } from '../../../shared/runtime/context.ts';
import { resumeCommand } from '../../../shared/runtime/plan.ts';
import { RESUMED_AT } from '../../../shared/runtime/stops/pause-switch.ts';
import { withKept } from '../../../shared/sources/keep-plan.ts';
import { connect, withExamples } from '../cluster-command.ts';
import {
  edit,
  findDeployed,
  forEachObject,
  objectCommand,
  type ObjectFlags,
  printResult,
  remarkOnPauses,
  repointDeployed,
} from '../edit.ts';
import { connectAsInstalled } from '../installation.ts';
import { HOLDABLE, type ObjectArgument, PAUSABLE } from '../object-argument.ts';
import { remark } from '../terminal.ts';

/** The switch for everything must work when little else does. */
function connectToPause(flags: ObjectFlags): Promise<Runtime> {
  return flags.all ? Promise.resolve(connect(flags)) : connectAsInstalled(flags);
}

function paused(object: KubeObject): KubeObject {
  return isPaused(object) ? object : withKept(object, { [PAUSED]: 'true' });
}

async function pause(words: string[], flags: ObjectFlags): Promise<void> {
  await forEachObject(await connectToPause(flags), words, flags, async (context, target) => {
    const changed = await edit(context, target, { verb: 'pause' }, paused);
    printResult(context, `${target.label} ${changed ? 'paused' : 'is already paused'}`);
  });
}

export function addPause(program: Command): void {
  const command = objectCommand(
    program,
    'pause',
    'leave sources, workloads, Artifacts, Namespaces or member clusters as they are',
    PAUSABLE,
  ).option('--all', 'stop every function, in every namespace');
  withExamples(command, {
    'Keep one workload from rolling': 'kube-ripple pause deployment/web -n shop',
    'Freeze one team, everywhere': 'kube-ripple pause deployment,statefulset -l team=web -A',
    'Let rollouts go on without one member cluster': 'kube-ripple pause cluster/eu',
    'Stop everything, with no redeploy': 'kube-ripple pause --all',
  }).action(pause);
}

const RELEASED = { [HOLD]: undefined, [PAUSED]: undefined };

interface ResumeFlags extends ObjectFlags {
  retry?: boolean;
  now?: boolean;
}

function released(object: KubeObject): KubeObject {
  const endsPauseOfAll = identifies(object, CRDS) && isPaused(object);
  return withMetadata(withKept(object, RELEASED), {
    labels: { [PAUSED]: undefined },
    annotations: endsPauseOfAll ? { [RESUMED_AT]: timestamp(Date.now()) } : {},
  });
}

/** Tells what a plain `resume` leaves undone. */
async function remarkOnRollout(context: Context, { key }: ObjectArgument, source: KubeObject): Promise<void> {
  const { staging } = await (
    await import('../../../shared/rollouts/observe.ts')
  ).observeRollout(context, key, 'record');
  if (staging?.sourceIs === 'rejected' || staging?.spec.halted)
    remark(`Its rollout has failed, and stays so. To try it again: ${resumeCommand(source)} --retry`);
}

async function resumeRollout(context: Context, target: ObjectArgument, flags: ResumeFlags): Promise<void> {
  const { retry, expedite } = await import('../steering.ts');
  if (flags.retry)
    printResult(
      context,
      `${target.label} ${(await retry(context, target)) ? 'is tried again' : 'has nothing to try again'}`,
    );
  if (flags.now)
    printResult(
      context,
      `${target.label} ${(await expedite(context, target)) ? 'goes to every target now' : 'is everywhere already'}`,
    );
}

async function release(
  context: Context,
  target: ObjectArgument,
  source: KubeObject | undefined,
): Promise<boolean> {
  const isEdited = await edit(context, target, { verb: 'resume' }, released);
  return (
    (asksForStages(source) && (await (await import('../steering.ts')).resumeGroup(context, target))) ||
    isEdited
  );
}

async function resume(words: string[], flags: ResumeFlags): Promise<void> {
  await forEachObject(await connectToPause(flags), words, flags, async (context, target) => {
    const steers = flags.retry ?? flags.now;
    const source = HOLDABLE.includes(target.resource)
      ? await context.cluster.getMetadata(target.key)
      : undefined;
    if (steers && !asksForStages(source))
      throw new InputError(`--retry and --now are for a staged source, and ${target.label} is none`);
    const [deployed] = (await findDeployed(context, target))?.history ?? [];
    const changed = await (deployed
      ? repointDeployed(context, target, deployed.name)
      : release(context, target, source));
    if (changed || !steers)
      printResult(context, `${target.label} ${changed ? 'resumed' : 'is neither held nor paused'}`);
    if (steers) await resumeRollout(context, target, flags);
    else if (source && asksForStages(source)) await remarkOnRollout(context, target, source);
    await remarkOnPauses(context, target.key.namespace);
  });
}

export function addResume(program: Command): void {
  const command = objectCommand(program, 'resume', 'end a rollback or a pause, and catch up', PAUSABLE)
    .option('--all', 'end `pause --all`; holds and pauses of single objects stay')
    .option('--retry', 'try a staged change again that was rolled back or halted')
    .option('--now', 'for emergencies: skip the stages, approvals and windows of a staged change');
  withExamples(command, {
    'Take the newest push again': 'kube-ripple resume artifact/web -n shop',
    'Send a rotated password everywhere at once': 'kube-ripple resume secret/db-login -n hub --now',
    'Start every function again': 'kube-ripple resume --all',
  }).action(resume);
}
