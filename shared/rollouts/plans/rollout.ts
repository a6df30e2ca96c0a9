import { timestamp } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { ROLLOUT } from '../../kube/objects/metadata.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { type Fault, InputError } from '../../kube/values/input-error.ts';
import {
  commandFor,
  earliest,
  nextRetry,
  nothingToDo,
  type Plan,
  problem,
  resumeCommand,
  type Status,
} from '../../runtime/plan.ts';
import { type Stop, stopOn } from '../../runtime/stops/stop-plan.ts';
import { awaitedRecord, comesFromBackup } from '../../sources/restored.ts';
import { storeSpec } from '../../sources/stages/record.ts';
import { describeValue, EMPTY_SPEC, type RolloutSpec, type Value } from '../../sources/stages/spec.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { completed, ended, heldAt } from '../../sources/stages/transitions.ts';
import { healthOfReplicas } from '../../workloads/health.ts';
import type { ObservedRollout, ObservedStaged } from '../observation.ts';
import type { Target } from '../targets/target.ts';
import { awaitAnswers } from './absence.ts';
import { policyOf } from './batches.ts';
import { type Expiry, expiryOf, isOver, planOrphan } from './expiry.ts';
import { rolloutNews, TOLD_AS_ROLLOUT } from './news.ts';
import { planRun } from './run.ts';
import { planRecordStatus, rolloutStatus } from './status.ts';
import { correction, progressing, type RolloutStep, waiting } from './step.ts';
import { onTheWayBack } from './way-back.ts';

export interface RolloutPlan extends Plan {
  /** Undefined for a source that is not staged. */
  step?: RolloutStep;
}

/**
 * The value that all targets hold. A record that is lost mid-run leaves them on several: then the oldest on which none is
 * failing, if most of those that are not failing hold it.
 */
function heldBy(all: Target[], newestFirst: Value[], now: number): Value | undefined {
  const targets = all.some(({ aside }) => !aside) ? all.filter(({ aside }) => !aside) : all;
  const shared = newestFirst.find((value) => targets.every(({ holds }) => holds(value)));
  if (targets.length === 0) return undefined;
  if (shared ?? !targets.every(({ holds }) => newestFirst.some(holds))) return shared;
  const isFailing = ({ readers }: Target): boolean =>
    readers.some(({ replicas }) => replicas && healthOfReplicas(replicas, now).state === 'failed');
  const sound = targets.filter((target) => !isFailing(target));
  const oldest = newestFirst.findLast((value) => sound.some(({ holds }) => holds(value)));
  return oldest && sound.filter(({ holds }) => holds(oldest)).length * 2 >= sound.length ? oldest : undefined;
}

/** With no record, what every target already holds becomes stable. So opting in changes nothing. */
function adopt({
  source,
  staging: { spec },
  latest,
  earlier = [],
  targets,
  now,
}: ObservedStaged): RolloutStep {
  const isFirst =
    targets.length === 0 && !comesFromBackup(source) && (earlier.length === 0 || latest?.image !== undefined);
  const stable = isFirst ? latest : heldBy(targets, [latest ?? [], earlier].flat(), now);
  if (!stable) {
    const message =
      targets.length > 0
        ? 'its targets do not all hold one of its values, so none is known to be stable'
        : 'it has earlier versions and no target, so none is known to be stable';
    const fix = `put back what the targets hold, or choose: ${commandFor('rollback', source)} --to NUMBER, or ${resumeCommand(source)} --now`;
    return {
      phase: 'Halted',
      reason: 'NoStable',
      event: 'RolloutHalted',
      message,
      fix,
      requeueAt: nextRetry(now),
    };
  }
  const unbound = targets
    .flatMap(({ readers }) => readers)
    .filter(
      ({ object, member, restarts, isBound }) =>
        !member && !restarts && !isBound && object.metadata.namespace === source.metadata.namespace,
    )
    .map(({ object }) => kindAndName(object));
  return {
    ...progressing('Adopted', `${describeValue(stable)} is stable`),
    spec: { ...spec, stable, unbound, bindsMounts: true },
  };
}

/** A newer edit starts again at the first stage. Targets on the earlier candidate stay there until their turn. */
function begin(
  { staging: { spec }, targets, members, change, now }: ObservedStaged,
  candidate: Value,
  policy: RolloutSpec['policy'],
): RolloutStep {
  const name = describeValue(candidate);
  // As after a restore of an older record. A workload that reads the source by its own name proves nothing.
  if (
    !spec.candidate &&
    !members?.absent.length &&
    targets.length > 0 &&
    !targets.some(({ readers }) => readers.some(({ isReleased }) => isReleased)) &&
    targets.every((target) => target.isGated && target.holds(candidate) && !target.holds(spec.stable ?? {}))
  ) {
    const cause = { reason: 'Complete', message: `every target has ${name} already` };
    return { ...progressing(cause.reason, cause.message), spec: completed(spec, candidate, cause, now) };
  }
  const outcome = { result: 'Superseded', reason: 'Superseded', message: `${name} took its place` } as const;
  const before = spec.candidate ? ended(spec, spec.candidate, outcome, now) : spec;
  const superseded = [...spec.superseded, ...spec.admitted];
  return {
    ...progressing('Started', `${name} is the candidate`),
    spec: {
      ...before,
      candidate,
      superseded,
      members: spec.members,
      baselines: spec.baselines,
      returning: undefined,
      policy,
      run: spec.run + 1,
      progress: { startedAt: timestamp(now), change },
    },
  };
}

/** A hold outranks stages. */
function underHold({ source, staging: { spec }, now }: ObservedStaged, held: Value | undefined): RolloutStep {
  if (!held)
    return waiting('Held', {
      message: 'its hold names nothing that can be followed yet',
      fix: resumeCommand(source),
    });
  const fix = `${correction(source)}, and only then run: ${resumeCommand(source)}`;
  return {
    phase: 'RolledBack',
    reason: 'Held',
    message: `it is held at ${describeValue(held)}`,
    fix,
    spec: heldAt(spec, held, now),
  };
}

function atRest({ source, staging: { spec, sourceIs, sourceValue } }: ObservedStaged): RolloutStep {
  const [last] = spec.history;
  const stable = describeValue(spec.stable ?? {});
  if (sourceIs === 'rejected') {
    const { reason = 'Rejected', message = 'this content has failed before' } =
      spec.history.find(
        ({ value, result }) => result === 'RolledBack' && digest(value) === digest(sourceValue),
      ) ?? {};
    const fix = `${correction(source)}, or run: ${resumeCommand(source)} --retry`;
    return {
      phase: 'RolledBack',
      reason,
      event: 'RolledBack',
      message: `${message}, so every target is back on ${stable}`,
      fix,
    };
  }
  if (last?.result === 'RolledBack')
    return { phase: 'RolledBack', reason: 'Reverted', message: `the source is back on ${stable}` };
  return { phase: 'Complete', reason: last?.reason ?? 'Complete', message: `every target gets ${stable}` };
}

/** kustomize ends a generated name with ten characters of this alphabet. */
function hashedNameFault({ kind, metadata: { name } }: KubeObject): Fault | undefined {
  if (kind === ARTIFACTS.kind || !/-[245-9bcdfghkmt]{10}$/.test(name)) return undefined;
  return {
    message:
      "its name ends with kustomize's hash, so each edit is a new source, and reaches every workload at once",
    fix: 'give its generator options: {disableNameSuffixHash: true}',
  };
}

/** Why no run may begin or go further. */
function obstacleTo(observed: ObservedStaged): RolloutStep | undefined {
  const { source, staging, policy, fault, latest, settings, now } = observed;
  if (!policy) {
    const until = timestamp(Date.parse(staging.spec.orphanedAt ?? timestamp(now)) + settings.grace);
    const message = `the annotation ${ROLLOUT} is gone, so its targets stay as they are until ${until}`;
    return {
      ...waiting('NotStaged', { message, fix: `put it back, or set it to "off"` }),
      event: 'NotStaged',
    };
  }
  if (policy instanceof InputError)
    return { ...waiting('InvalidPolicy', policy.fault), event: 'InvalidPolicy' };
  if (observed.group?.obstacle) return observed.group.obstacle;
  const unstageable = fault ?? (staging.spec.stable && hashedNameFault(source));
  if (unstageable) return { ...waiting('NotStaged', unstageable), event: 'NotStaged' };
  const message =
    source.kind === ARTIFACTS.kind ? 'it has no reference yet' : 'its next version has not been made yet';
  return !latest && staging.sourceIs === 'unknown' ? progressing('AwaitingValue', message) : undefined;
}

function planStep(observed: ObservedStaged, pause: Stop | undefined): RolloutStep {
  const { staging, latest, policy, now } = observed;
  const { spec, sourceIs, hold } = staging;
  const { candidate, progress } = spec;
  if (pause)
    return {
      ...waiting(pause.reason, pause),
      spec: { ...spec, progress: progress && { ...progress, paused: true } },
    };
  if (hold) return onTheWayBack(observed, underHold(observed, hold.value));
  const obstacle = obstacleTo(observed);
  if (!spec.stable) return obstacle ?? awaitAnswers(observed) ?? adopt(observed);
  if (candidate && (sourceIs === 'stable' || sourceIs === 'rejected')) {
    const cause = { reason: 'Reverted', message: 'the source was edited back' };
    return {
      ...progressing(cause.reason, cause.message),
      spec: ended(spec, candidate, { result: 'RolledBack', ...cause }, now),
    };
  }
  if (sourceIs === 'unknown' && latest && !obstacle && !(policy instanceof InputError))
    return begin(observed, latest, policy);
  return carryOn(observed, obstacle);
}

/** The source is as the record last saw it. */
function carryOn(observed: ObservedStaged, obstacle: RolloutStep | undefined): RolloutStep {
  const { spec } = observed.staging;
  const frozen = policyOf(spec);
  if (!spec.candidate || !frozen) return onTheWayBack(observed, obstacle ?? atRest(observed));
  return planRun(observed, spec.candidate, frozen, obstacle);
}

/** A member's own record says nothing until its group's is there too. */
const hasRecord = ({ record }: ObservedRollout): boolean =>
  record !== undefined && (!record.spec.group || record.spec.stable !== undefined);

/** One decision at a time. */
export function planRollout(observed: ObservedRollout): RolloutPlan {
  const { source, staging, now } = observed;
  const expiry = expiryOf(observed);
  if (observed.regrouping?.length) return { writes: observed.regrouping, statuses: [] };
  if (!source || !staging || isOver(observed, expiry)) return planOrphan(observed, expiry);
  const stop =
    stopOn({
      objects: observed.group?.sources ?? [source],
      namespace: observed.namespace,
      graceMs: observed.settings.grace,
      now,
    }) ?? (hasRecord(observed) ? undefined : awaitedRecord(source, observed.settings.grace, now));
  const plan =
    stop?.reason === 'Restoring'
      ? { ...nothingToDo(), step: waiting(stop.reason, stop), requeueAt: stop.until }
      : planStaged({ ...observed, source, staging }, expiry, stop);
  const { record } = observed;
  return {
    ...plan,
    key: observed.key,
    subject: observed.key,
    statuses: [rolloutStatus({ ...observed, source, staging }, plan.step), ...plan.statuses],
    news: record && rolloutNews(source, record, plan.step, now),
  };
}

function warningsOf(source: KubeObject, step: RolloutStep): Status[] {
  const isInNews = TOLD_AS_ROLLOUT.some((reason) => reason === step.event) || undefined;
  return step.event ? [{ ...problem(source, step.event, step), isEcho: true, isInNews }] : [];
}

/** The status is written once the record stands still, so it is never ahead of it. */
function planStaged(
  observed: ObservedStaged,
  { orphanedAt, expiresAt }: Expiry,
  pause?: Stop,
): Plan & { step: RolloutStep } {
  const { recordKey, record, source, now } = observed;
  const spec = record?.spec ?? EMPTY_SPEC;
  const step = planStep(observed, pause);
  const announce =
    step.spec && step.phase === 'Progressing' && step.event
      ? { object: source, reason: step.event, message: step.message }
      : undefined;
  const next = { ...(step.spec ?? spec), orphanedAt };
  const writes = storeSpec(recordKey, record, observed.staging.withDigests?.(next) ?? next, {
    summary: step.message,
    announce,
    onBehalfOf: source,
  });
  const isAsking = [observed.answers, observed.members].some((asked) => asked?.isAwaited) || undefined;
  return {
    step,
    writes: writes.length > 0 || !record ? writes : planRecordStatus(record, step, now),
    statuses: announce ? [] : warningsOf(source, step),
    requeueAt: earliest([
      step.requeueAt,
      expiresAt,
      isAsking ? now + observed.settings.healthInterval : undefined,
    ]),
    holdsWrites: isAsking,
  };
}
