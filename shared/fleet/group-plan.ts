// A group's copies are written one by one, and a member has no `admit`. A Pod that reads them by their plain names could start
// in between. So the copies keep what they have until its workload is bound to that, however the change comes there.
import { keysReadBy } from '../binding/decisions/decision.ts';
import { decideImages } from '../binding/decisions/image.ts';
import { keepsNames, modeOf } from '../binding/mode.ts';
import type { GroupWait } from '../copies/observation.ts';
import { type Content, hasContent } from '../kube/objects/content.ts';
import { isTerminating, type KubeObject } from '../kube/objects/kube-object.ts';
import { ALLOW_MIXED_PAIR, annotation } from '../kube/objects/metadata.ts';
import { ARTIFACTS, JOBS } from '../kube/objects/resources.ts';
import { parseFlag } from '../kube/values/text.ts';
import { nextRetry } from '../runtime/plan.ts';
import { readArtifact } from '../sources/artifacts/artifact.ts';
import {
  allowMixedPair,
  GROUP_VALUE,
  groupMark,
  readWaitMark,
  sourcesInMark,
  waitMark,
} from '../sources/stages/group.ts';
import { wasRolledBack } from '../sources/stages/spec.ts';
import { kindAndName, type Staging } from '../sources/stages/staging.ts';
import { isReady, ownedBy, type Running } from '../workloads/health.ts';
import { healthOf } from '../workloads/kinds.ts';
import { readStamp, sourceId } from '../workloads/marks.ts';
import { hasEnded, podHealthOf } from '../workloads/pods.ts';
import { configReadBy } from '../workloads/references/read-by-pods.ts';
import { runnerOf } from '../workloads/replicas.ts';

/** A roll that takes longer needs a person. It is Kubernetes' own progress deadline. */
const PATIENCE_MS = 600_000;

/** One source of a group, in one namespace. */
export interface Part {
  source: KubeObject;
  copy?: KubeObject;
  /** What the copy is due to hold. Undefined if that is not known. */
  content?: Content;
}

/** A group in one namespace. */
export interface GroupCopies {
  group: NonNullable<Staging['group']>;
  /** What its copies are due to be marked with. */
  mark: string;
  parts: Part[];
}

type Change = Part & { copy: KubeObject };

export interface ObservedReaders {
  workloads: KubeObject[];
  /** With whole Pods. */
  running: Running;
  compat: string[];
  healthInterval: number;
}

function holdsWhatWasTakenBack({ name, spec }: GroupCopies['group'], marks: (string | undefined)[]): boolean {
  const run = spec.history.find(({ value }) => marks.includes(groupMark(name, value)));
  return wasRolledBack(spec) && run !== undefined && run.result !== 'Complete';
}

/** The copies that are about to change together. None once that has begun, for a rollback, or if a lost copy keeps Pods from starting. */
export function changingTogether({ group, mark, parts }: GroupCopies): Change[] {
  const marks = parts.map(({ copy }) => copy && annotation(copy, GROUP_VALUE));
  const expected = marks.flatMap((one) => sourcesInMark(one ?? ''));
  const isLost = ({ source, copy }: Part): boolean => !copy && expected.includes(kindAndName(source));
  if (marks.includes(mark) || parts.some(isLost) || holdsWhatWasTakenBack(group, marks)) return [];
  const changes = parts.flatMap(({ copy, ...part }) =>
    copy && !hasContent(copy, part.content, undefined) ? { ...part, copy } : [],
  );
  return changes.length > 1 ? changes : [];
}

const idOf = ({ copy }: Change): string => sourceId(copy.kind, copy.metadata.name);

function isChangedFor(workload: KubeObject, change: Change): boolean {
  const { copy, content } = change;
  if (copy.kind === ARTIFACTS.kind) return decideImages(workload, [readArtifact(copy)]).length > 0;
  const read = configReadBy(workload);
  const names = [copy.metadata.name, readStamp(workload)[idOf(change)] ?? []].flat();
  const fields = names.flatMap((name) => read.get(sourceId(copy.kind, name)) ?? []);
  return fields.length > 0 && !hasContent(copy, content, keysReadBy(fields));
}

function mayStartAgain(pod: KubeObject, now: number): boolean {
  return !hasEnded(pod) && !isTerminating(pod) && podHealthOf(pod, now).state !== 'lost';
}

/** Whether it gets several of the changes, and one of them by the copy's own name. */
function couldMix(object: KubeObject, changes: Change[]): boolean {
  const read = changes.filter((change) => isChangedFor(object, change));
  return read.length > 1 && read.some((change) => configReadBy(object).has(idOf(change)));
}

/** `kept`: we never change the names in its template, as under Argo CD. */
function riskTo(
  workload: KubeObject,
  changes: Change[],
  { workloads, running, compat }: ObservedReaders,
): 'kept' | 'unbound' | undefined {
  const mode = modeOf(workload, { compat });
  if (mode.name === 'off') return undefined;
  if (couldMix(workload, changes))
    return mode.name === 'restart' || keepsNames(workload, mode) ? 'kept' : 'unbound';
  const runner = runnerOf(workload, workloads);
  const old = [runner, ...ownedBy(runner, running.replicaSets)]
    .flatMap((owner) => ownedBy(owner, running.pods))
    .filter((pod) => mayStartAgain(pod, running.now) && couldMix(pod, changes));
  // The roll of one that is down anyway never ends, and the change may be what mends it.
  const isDown = healthOf(runner, running)?.state === 'failed' && !old.some(isReady);
  return old.length > 0 && !isDown ? 'unbound' : undefined;
}

/** A bare Pod, or a Job's. No roll replaces it. */
function runsToItsEnd(pod: KubeObject, changes: Change[], now: number): boolean {
  const isLoose = (pod.metadata.ownerReferences ?? []).every(({ kind }) => kind === JOBS.kind);
  return isLoose && mayStartAgain(pod, now) && couldMix(pod, changes);
}

/** Why the namespace's copies keep what they have. Undefined if they need not. */
export function planGroupWait(copies: GroupCopies, observed: ObservedReaders): GroupWait | undefined {
  const { mark, parts } = copies;
  const { now, pods } = observed.running;
  const changes = changingTogether(copies);
  const atRisk = observed.workloads.map((object) => ({ object, risk: riskTo(object, changes, observed) }));
  const [kept, rolling] = ['kept', 'unbound'].map((one) => atRisk.find(({ risk }) => risk === one)?.object);
  const unbound = rolling ?? pods.find((pod) => runsToItsEnd(pod, changes, now));
  const task = rolling ? 'roll onto versions of the config that it has' : 'end';
  const since = Math.min(now, ...parts.map(({ copy }) => (copy && readWaitMark(copy, mark)?.since) ?? now));
  const isAllowed = parts.some(({ source }) => parseFlag(annotation(source, ALLOW_MIXED_PAIR) ?? ''));
  const stuck = isAllowed ? undefined : kept;
  if (unbound && !stuck && now < since + PATIENCE_MS)
    return {
      state: 'behind',
      reason: 'AwaitingBinding',
      message: `${kindAndName(unbound)} must first ${task}`,
      mark: waitMark('AwaitingBinding', since, mark),
      requeueAt: now + observed.healthInterval,
    };
  const [workload, source] = [kept ?? unbound, changes.at(-1)?.source];
  if (isAllowed || !workload || !source) return undefined;
  const [why, fix] = kept
    ? ['keeps the plain names of its config', 'install kube-ripple in that cluster']
    : ['still reads its config by the plain names', `let it ${task}, and this goes on`];
  return {
    state: 'blocked',
    reason: 'MixedPair',
    message: `${kindAndName(workload)} ${why}, so a Pod could start with only a part of the group's change`,
    fix: `${fix}; or accept that: ${allowMixedPair(source)}`,
    mark: waitMark('MixedPair', since, mark),
    requeueAt: nextRetry(now),
  };
}
