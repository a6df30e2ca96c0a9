import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { listed } from '../../kube/values/text.ts';
import { lastOf } from '../../runtime/plan.ts';
import { allowMixedPair } from '../../sources/stages/group.ts';
import type { Evidence, Explanation, RolloutSpec } from '../../sources/stages/spec.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { rolledAtOf } from '../../workloads/marks.ts';
import { isStranded, type PodHealth } from '../../workloads/pods.ts';
import { parseImage } from '../../workloads/references/image.ts';
import type { ObservedStaged } from '../observation.ts';
import { countOf, type RolloutPolicy } from '../policy.ts';
import { asideOf, placeOf, type Reader, type Target } from '../targets/target.ts';
import { baselineOf, firstBoundSince, lastRollOf, type Baseline } from './baseline.ts';
import { type Finding, findingOf } from './finding.ts';
import { progressing, type RolloutStep, waiting } from './step.ts';

// A batch passes only on evidence, and a value is blamed only with a cause.

/** After this long, a target that has not been written is said to be waited for. */
const SLOW_WRITE_MS = 30_000;
const NAMED_IN_EVIDENCE = 5;

/** A finding, and whom it is about. A target's own copy has no reader. */
type Found = Finding & { target: Target; reader?: Reader };

export interface Failure extends Explanation {
  target: string;
  readers: Reader[];
  /** Set if its check has a way of its own. */
  onFailure?: RolloutPolicy['onFailure'];
  /** It is about the whole batch, so `maxFailures` does not excuse it. */
  isOfBatch?: boolean;
  /** Why going back to stable is not the answer, if it is not. */
  doubt?: string;
}

/** What the admitted targets say about the candidate. With neither a failure nor a wait, the last batch has passed. */
export interface Verdict {
  /** One for each target that has failed. */
  failures: Failure[];
  wait?: RolloutStep;
  /** The targets that give evidence. */
  witnesses: Set<string>;
  evidence: Evidence;
}

export function hasPassed({ admitted, progress }: RolloutSpec): boolean {
  return (progress?.passed ?? 0) >= admitted.length;
}

export function hasFailed(
  { failures }: Verdict,
  { maxFailures }: RolloutPolicy,
  { admitted }: RolloutSpec,
): boolean {
  return (
    failures.length > countOf(maxFailures, admitted.length, Math.floor) ||
    failures.some(({ isOfBatch }) => isOfBatch)
  );
}

/** Deadlines count from the last admission, or from the end of a later pause. */
export function clockStart({ staging, resumedAt: allResumedAt = 0, now }: ObservedStaged): number {
  const { admittedAt = '', resumedAt = '', startedAt = '', paused } = staging.spec.progress ?? {};
  return paused
    ? now
    : Math.max(Date.parse(admittedAt || startedAt) || 0, Date.parse(resumedAt) || 0, allResumedAt);
}

export function doubtAbout(
  reader: Reader,
  baseline: Baseline,
  { progress }: RolloutSpec,
): string | undefined {
  const { was, template } = baseline;
  if (reader.doubt) return reader.doubt;
  if (template && !firstBoundSince(baseline, reader)) return 'somebody else has changed its template too';
  if (was === 'p') return 'it had no ready Pod before the change either';
  const isNew =
    !was &&
    Date.parse(reader.object.metadata.creationTimestamp ?? '') >= Date.parse(progress?.startedAt ?? '');
  return isNew ? 'it is new, so it has never run without the change' : undefined;
}

const touchedAt = ({ metadata }: KubeObject): number | undefined =>
  lastOf((metadata.managedFields ?? []).map(({ time }) => Date.parse(time ?? '') || 0));

/** Of a workload that runs a candidate. */
function judgePods(
  reader: Reader,
  observed: ObservedStaged,
  policy: RolloutPolicy,
  isPast: boolean,
): Finding {
  const {
    staging: { spec },
    now,
  } = observed;
  const baseline = baselineOf(spec, reader);
  if (!reader.replicas) return { is: 'none', reason: 'NoReplicas' };
  const finding = findingOf(reader.replicas, {
    baseline,
    repositories: [spec.candidate ?? {}, ...Object.values(spec.candidate?.sources ?? {})].flatMap(
      ({ image = '' }) => parseImage(image)?.repository ?? [],
    ),
    reloadsAt: reader.reloadsAt,
    hasPassed: isPast,
    clockFrom: Math.max(clockStart(observed), Math.min(rolledAtOf(reader.object) || 0, now)),
    writtenAt: touchedAt(reader.runner ?? reader.object),
    deadline: policy.deadline,
    soak: policy.stages[spec.progress?.stage ?? -1]?.soak ?? 0,
    now: Math.min(now, reader.seenAt ?? now),
  });
  if (finding.is !== 'failure') return finding;
  // It can show that the change mends it, and no more.
  if (baseline.was === 'f') return { is: 'none', reason: 'FailingBefore' };
  return { ...finding, doubt: doubtAbout(reader, baseline, spec) ?? finding.doubt };
}

const UNWRITTEN = {
  is: 'pending',
  reason: 'NotWritten',
  message: 'the change has not been written',
} as const;

function unwritten(aside: string | undefined, isPast: boolean): Finding {
  return (aside ?? isPast) ? { is: 'none', reason: aside ?? 'NotWritten' } : UNWRITTEN;
}

/** Unlike a write that fails, this is waited for past the deadline: the target would be left on the old value. */
function unbound(
  { waits, aside, isWritten }: Target,
  { source, group }: ObservedStaged,
): Finding | undefined {
  if (!waits || aside || isWritten) return undefined;
  if (waits === 'AwaitingBinding') return { ...UNWRITTEN, reason: waits };
  return {
    is: 'pending',
    reason: waits,
    message: 'a workload there names no version, so a Pod could start with only a part of the change',
    fix: `change one source at a time, or accept that: ${allowMixedPair(group?.sources.at(-1) ?? source)}`,
  };
}

/** Pods that were never restarted say nothing about the candidate. */
function missedRestart(reader: Reader, spec: RolloutSpec): boolean {
  const { was, roll } = baselineOf(spec, reader);
  const isOlder = ({ createdAt }: PodHealth): boolean =>
    createdAt < Date.parse(spec.progress?.startedAt ?? '');
  return (
    reader.restarts &&
    roll === lastRollOf(reader) &&
    was !== 'c' &&
    reader.replicas?.updated.some(isOlder) === true
  );
}

function judgeReader(
  reader: Reader,
  { aside, isPast }: { aside?: string; isPast: boolean },
  observed: ObservedStaged,
  policy: RolloutPolicy,
): Finding {
  const { spec } = observed.staging;
  const { reported, updated = [] } = reader.replicas ?? {};
  if (reported?.state === 'unknown' && updated.length === 0) return { is: 'none', reason: reported.reason };
  if (!reader.hasCandidate)
    return reader.isUndone && baselineOf(spec, reader).roll !== lastRollOf(reader) && !aside
      ? {
          is: 'failure',
          reason: 'Undone',
          message: 'it was rolled back by hand',
          doubt: 'only they know why',
        }
      : unwritten(aside, isPast);
  if (missedRestart(reader, spec)) return { is: 'none', reason: 'NotRestarted' };
  // Until somebody has vouched for the change, Pods that start late in a batch that gave no evidence are on trial too.
  const isOnTrial = spec.progress?.testedStage === undefined && updated.some((pod) => !isStranded(pod));
  return judgePods(reader, observed, policy, isPast && !isOnTrial);
}

/** Whoever may read the record need not be allowed to see into other namespaces. */
function isHome({ target }: Found, { source }: ObservedStaged): boolean {
  return placeOf(target) === source.metadata.namespace;
}

function subjectOf(found: Found, observed: ObservedStaged): string {
  return found.reader && isHome(found, observed) ? kindAndName(found.reader.object) : found.target.name;
}

function describe(found: Found & Explanation, observed: ObservedStaged): string {
  return `${subjectOf(found, observed)}: ${isHome(found, observed) || !found.reader ? found.message : found.reason}`;
}

function failuresIn(all: Found[], observed: ObservedStaged): Failure[] {
  const failures = new Map<string, Failure>();
  for (const found of all) {
    if (found.is !== 'failure' || !found.reader) continue;
    const {
      target: { name: target },
      reader,
      reason,
      doubt,
    } = found;
    if (!failures.has(target) || !doubt)
      failures.set(target, { target, readers: [reader], reason, doubt, message: describe(found, observed) });
  }
  return [...failures.values()];
}

function evidenceIn(all: Found[], observed: ObservedStaged): Evidence {
  const pods = all.flatMap((found) =>
    found.is === 'evidence'
      ? found.pods.map(({ name, since }) => ({
          since,
          name: isHome(found, observed) ? name : `in ${found.target.name}`,
        }))
      : [],
  );
  const why = all.flatMap((found) =>
    found.is === 'none' ? `${subjectOf(found, observed)} (${found.reason})` : [],
  );
  const running = all.flatMap(({ is, reader }) =>
    is !== 'none' && reader?.hasCandidate ? (reader.replicas?.updated ?? []) : [],
  );
  const first = (names: string[]): string[] => [...new Set(names)].sort().slice(0, NAMED_IN_EVIDENCE);
  return {
    pods: pods.length,
    from: first(pods.map(({ name }) => name)),
    readySeconds: Math.max(
      0,
      Math.floor((observed.now - (lastOf(pods.map(({ since }) => since)) ?? observed.now)) / 1000),
    ),
    restarts: running.reduce((sum, { restarts }) => sum + restarts, 0),
    silent: why.length,
    why: first(why),
  };
}

function waitFor(all: Found[], observed: ObservedStaged, writtenAt: number): RolloutStep | undefined {
  const pending = all.filter((found) => found.is === 'pending');
  const namesOf = (some: Found[]): string =>
    listed([...new Set(some.map(({ target }) => target.name))].sort());
  const stuck = pending.find(({ fix }) => fix);
  if (stuck)
    return waiting(stuck.reason, { message: `it waits for ${describe(stuck, observed)}`, fix: stuck.fix });
  const missed = pending.filter(({ reason }) => reason === 'NotWritten');
  if (missed.length > 0 && observed.now > writtenAt + SLOW_WRITE_MS)
    return waiting('NotWritten', {
      message: `the change has not been written in ${namesOf(missed)}`,
      fix: 'the tree of kube-ripple status says why; pause that target to go on without it',
    });
  const starting = pending.filter(({ until }) => until === undefined);
  if (starting.length > 0) return progressing('AwaitingPods', `it waits for pods in ${namesOf(starting)}`);
  const until = lastOf(pending.map((found) => found.until));
  return until === undefined
    ? undefined
    : { ...progressing('Soaking', `it is healthy, and soaks until ${timestamp(until)}`), requeueAt: until };
}

/** Every admitted target is judged each time, so an early batch that breaks later still counts. */
export function judgeByPods(observed: ObservedStaged, policy: RolloutPolicy): Verdict {
  const { staging, targets, now } = observed;
  const { spec } = staging;
  const batch = new Set(spec.admitted.slice(spec.progress?.passed));
  const findings = targets
    .filter(({ name }) => staging.admitted.has(name))
    .flatMap((target): Found[] => {
      const isPast = !batch.has(target.name);
      const wait = isPast ? undefined : unbound(target, observed);
      if (wait) return [{ ...wait, target }];
      const own = target.readers
        .filter(({ isAffected }) => isAffected)
        .map((reader) => ({
          ...judgeReader(reader, { aside: asideOf(target, reader), isPast }, observed, policy),
          target,
          reader,
        }));
      if (!target.isWritten && own.every(({ is }) => is === 'none'))
        return [{ ...unwritten(target.aside, isPast), target }];
      // Something that we do not know of may read it, so it gets its soak, and vouches for nothing.
      const until =
        Date.parse(spec.progress?.admittedAt ?? '') + (policy.stages[spec.progress?.stage ?? -1]?.soak ?? 0);
      return own.length === 0 && !isPast && until > now
        ? [{ is: 'pending', reason: 'Soaking', message: '', until, target }]
        : own;
    });
  const witnesses = new Set(findings.flatMap(({ is, target }) => (is === 'evidence' ? target.name : [])));
  const writtenAt =
    lastOf([
      clockStart(observed),
      ...findings.map(({ reader }) => (reader && Math.min(rolledAtOf(reader.object), now)) || 0),
    ]) ?? now;
  // Once others vouch for the change, nobody waits for a workload that was broken, or for ever for a write.
  const isVouchedFor =
    spec.progress?.testedStage === spec.progress?.stage || [...batch].some((name) => witnesses.has(name));
  const all = findings.map((found): Found => {
    if (found.is !== 'pending' || !isVouchedFor) return found;
    const { target, reader } = found;
    if (reader && baselineOf(spec, reader).was === 'f')
      return { is: 'none', reason: 'FailingBefore', target, reader };
    return found.reason === 'NotWritten' && now > writtenAt + policy.deadline
      ? { ...found, is: 'none' }
      : found;
  });
  return {
    failures: failuresIn(all, observed),
    wait: waitFor(all, observed, writtenAt),
    witnesses,
    evidence: evidenceIn(all, observed),
  };
}

/** The failures of the targets that keep an earlier candidate. */
export function judgeSuperseded(observed: ObservedStaged, policy: RolloutPolicy): Failure[] {
  const found = observed.targets
    .filter(({ name }) => observed.staging.superseded.has(name))
    .flatMap((target) =>
      target.readers
        .filter(({ isOnStable }) => !isOnStable)
        .map((reader) => ({ ...judgePods(reader, observed, policy, true), target, reader })),
    );
  return failuresIn(found, observed);
}
