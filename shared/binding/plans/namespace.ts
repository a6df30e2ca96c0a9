import { timestamp } from '../../kube/objects/conditions.ts';
import { contentOf, withData } from '../../kube/objects/content.ts';
import { managersOf } from '../../kube/objects/field-owners.ts';
import { formatKey, keyOf, type Key } from '../../kube/objects/key.ts';
import { editableCopy, isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { describeWrite, patchIfChanged, type FailedWrite, type Patch } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { setAt, type Path } from '../../kube/values/fields.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import { earliest, nextRetry, problem, type Plan, type Problem } from '../../runtime/plan.ts';
import { planKept } from '../../sources/keep-plan.ts';
import { gate, type RollRequest, type Wait } from '../../workloads/gate.ts';
import { BIND, readStamp, ROLLED_AT, rolledAtOf } from '../../workloads/marks.ts';
import { moves, type BindingInputs, type Decision } from '../decisions/decision.ts';
import type { Referrer, Scope } from '../scope.ts';
import { BIND_MANAGER, handedBack } from './hand-back.ts';
import { withHistory } from './history.ts';
import { restartFieldOf } from './rewrite.ts';
import { workloadStatuses } from './statuses.ts';
import { planStuckPods } from './stuck-pods.ts';
import { bindObject, blocked, rollsPods, type Binding } from './workload.ts';

export const BIND_REASONS = { rolls: 'RolloutStarted', stays: 'Bound' } as const;

export interface ObservedNamespace {
  namespace?: KubeObject;
  /** Default: the whole namespace. */
  scope?: Scope;
  referrers: Referrer[];
  inputs: BindingInputs;
  /** Our earlier Events with BIND_REASONS. Read only when a fight is possible. */
  events: KubeObject[];
  /** Read only where a StatefulSet that we rolled has a Pod that is not ready. */
  pods?: KubeObject[];
  now: number;
  /** Why a kind is missing from `referrers`. */
  unreadable?: string[];
  /** If `referrers` is only a part of the namespace: when rollouts of the others were started. */
  othersStartedAt?: number[];
  /** The key whose change brings another reconcile of just this. */
  key?: Key;
  graceMs?: number;
  maxRollouts: number;
  rolloutIntervalMs: number;
}

export interface ReferrerPlan extends Referrer, Binding, RollRequest {
  write?: Patch;
  wait?: Wait;
}

export interface NamespacePlan extends Plan {
  referrers: ReferrerPlan[];
}

/** Whether a field must move from a value that we did not leave there. Only that can be a round of a fight. */
export function isContested(object: KubeObject, decisions: Decision[]): boolean {
  const stamp = readStamp(object);
  return decisions.filter(moves).some(({ id, fields }) => fields.some(({ value }) => value !== stamp[id]));
}

function describeFight(object: KubeObject, decisions: Decision[]): Fault {
  const moving = decisions.filter(moves);
  const managers = moving.flatMap(({ fields }) => fields.flatMap(({ path }) => managersOf(object, path)));
  const rival =
    [...new Set(managers)].filter((manager) => manager !== BIND_MANAGER).join(' and ') || 'another writer';
  return {
    message: `${rival} keeps undoing the binding of ${moving.map(({ id }) => id).join(', ')}, so it is left alone for 30 minutes`,
    fix: `set ${BIND}: restart on it, or turn on admit`,
  };
}

function announcement(object: KubeObject, binding: Binding): Notice | undefined {
  const clauses = binding.decisions.flatMap((decision) => {
    const { id, target = '', sequence, seen } = decision;
    if (moves(decision))
      return `${id} is now ${target}${sequence === undefined ? '' : ` (sequence ${sequence})`}`;
    return seen?.changed ? `${id} has changed` : [];
  });
  const reason = rollsPods(object, binding) ? BIND_REASONS.rolls : BIND_REASONS.stays;
  return clauses.length > 0 ? { object, reason, message: clauses.join('; ').slice(0, 1000) } : undefined;
}

const awaitsVersion = ({ decisions }: Binding): boolean =>
  decisions.some(({ reason }) => reason === 'AwaitingVersion');

/** As if each source that is ahead of its versions had stopped at the newest one. */
function atNewestVersions(inputs: BindingInputs): BindingInputs {
  const families = inputs.families.map((family) => {
    const {
      source,
      versions: [newest],
    } = family;
    return source && newest ? { ...family, source: withData(source, contentOf(newest.object)) } : family;
  });
  return { ...inputs, families };
}

function rolledAt(desired: KubeObject, now: number): KubeObject {
  const rolled = editableCopy(
    withMetadata(desired, { annotations: { [ROLLED_AT]: new Date(now).toISOString() } }),
  );
  const field = restartFieldOf(desired);
  if (field) setAt(rolled, field, timestamp(now));
  return rolled;
}

/** A re-apply has put the plain names back, and we now put back the very same values. */
function reapplyAdvice(object: KubeObject, decisions: Decision[]): Notice | undefined {
  const [stamp, moving] = [readStamp(object), decisions.filter(moves)];
  if (moving.length === 0 || moving.some(({ id, target }) => stamp[id] !== target)) return undefined;
  const message = `its manifest was applied again, which undid its binding, so it rolls twice for no change; turn on admit, or set ${BIND}: restart`;
  return { object, reason: 'RolledTwice', message };
}

function handBackPatch({ resource, object }: Referrer, undone: Path[] = []): Patch | undefined {
  const desired = handedBack(object, undone);
  return (
    desired && {
      verb: 'patch',
      resource,
      object,
      desired,
      fieldManager: BIND_MANAGER,
      summary: 'hand field ownership back',
    }
  );
}

/** At most one patch, however many references moved. */
function patchFor(
  { resource, object }: Referrer,
  binding: Binding,
  { inputs, now }: Pick<ObservedNamespace, 'inputs' | 'now'>,
): Pick<ReferrerPlan, 'write' | 'rolls' | 'isRollback' | 'contested'> {
  const { decisions } = binding;
  const announce = announcement(object, binding);
  const rolls = rollsPods(object, binding);
  const planned = digest(decisions.map(({ id, target, seen }) => [id, target, seen]));
  const [write] = patchIfChanged({
    resource,
    object,
    fieldManager: BIND_MANAGER,
    desired: rolls
      ? rolledAt(withHistory(binding.desired, { stored: object, decisions, inputs, now }), now)
      : binding.desired,
    advise: rolls ? reapplyAdvice(object, decisions) : undefined,
    summary: announce?.message ?? 'update our marks',
    announce,
    settle: rolls ? { planned, epoch: annotation(object, ROLLED_AT) } : undefined,
    followUp: (stored) => handBackPatch({ resource, object: stored }),
  });
  const contested =
    announce && isContested(object, decisions)
      ? { notice: announce, fault: describeFight(object, decisions) }
      : undefined;
  const isRollback = decisions.some((one) => one.isRollback && (moves(one) || one.seen?.changed));
  return { write, rolls, isRollback, contested };
}

/** The fields that `kubectl rollout undo` has set to an earlier binding. */
function undoneFields(object: KubeObject, decisions: Decision[]): Path[] {
  const stamp = readStamp(object);
  return decisions.flatMap(({ id, fields }) =>
    fields.filter(({ value }) => value === stamp[id]).map(({ path }) => path),
  );
}

function planReferrer(referrer: Referrer, { namespace, inputs, now }: ObservedNamespace): ReferrerPlan {
  const { object } = referrer;
  const binding = bindObject(object, inputs);
  const plan = { ...referrer, ...binding, rolls: false };
  if (!namespace || isTerminating(namespace) || isTerminating(object)) return { ...plan, problems: [] };
  const handBack = handBackPatch(referrer, undoneFields(object, binding.decisions));
  if (handBack) return { ...plan, write: handBack };
  const patch = patchFor(referrer, binding, { inputs, now });
  if (patch.write || !awaitsVersion(binding)) return { ...plan, ...patch };
  // A source that never stops changing is always ahead of its newest version, so bind to that version in the end.
  const { write, rolls } = patchFor(referrer, bindObject(object, atNewestVersions(inputs)), { inputs, now });
  return write?.settle
    ? { ...plan, rolls, write: { ...write, settle: { ...write.settle, provisional: true } } }
    : plan;
}

const isProvisional = ({ write }: ReferrerPlan): boolean => write?.settle?.provisional === true;

function afterGate(plan: ReferrerPlan, wait: Wait | undefined): ReferrerPlan {
  if (!wait) return plan;
  if (wait.reason === 'AwaitingWave')
    return isProvisional(plan) ? { ...plan, write: undefined } : { ...plan, wait };
  if (wait.reason === 'Restoring')
    return {
      ...plan,
      wait,
      write: undefined,
      problems: [],
      decisions: plan.decisions.map((one) =>
        one.state === 'current' ? one : { ...one, ...wait, state: 'behind' },
      ),
    };
  const problems =
    wait.reason === 'Paused' ? [] : [...plan.problems, problem(plan.object, 'BindingContested', wait)];
  return {
    ...plan,
    wait,
    write: undefined,
    problems,
    decisions: blocked(plan.decisions, problems.at(-1) ?? wait),
  };
}

function unreadableProblems({ namespace, unreadable = [] }: ObservedNamespace): Problem[] {
  const fix = 'grant the list, or mend its API service';
  return namespace ? unreadable.map((message) => problem(namespace, 'Unreadable', { message, fix })) : [];
}

/** The statuses of a namespace are kept together, and a plan of a part replaces only that part's. */
function coverageOf({ scope, referrers }: ObservedNamespace): Pick<Plan, 'subject' | 'covers'> {
  if (!scope) return {};
  const keys = [
    scope.only ?? [],
    referrers.map(({ resource, object }) => keyOf(resource, object.metadata)),
  ].flat();
  const planned = new Set(keys.map(formatKey));
  return {
    subject: keyOf(NAMESPACES, { name: scope.namespace }),
    covers: (scope.only ?? scope.config) ? ({ key = '' }) => planned.has(key) : undefined,
  };
}

/** Rollouts start in waves. The count is read from the workloads, so racing invocations share one cap. */
export function planNamespace(
  observed: ObservedNamespace,
  failedWrites: readonly FailedWrite[] = [],
): NamespacePlan {
  const givenUp = new Set(failedWrites.map(({ write }) => describeWrite(write)));
  const plans = observed.referrers
    .map((referrer) => planReferrer(referrer, observed))
    .map((plan) => (plan.write && givenUp.has(describeWrite(plan.write)) ? { ...plan, rolls: false } : plan))
    .sort((one, other) => Number(isProvisional(one)) - Number(isProvisional(other)));
  const startedAt = plans.flatMap(({ object, rolls }) => (rolls ? [] : rolledAtOf(object)));
  const waits = gate(plans, { ...observed, startedAt: [...startedAt, ...(observed.othersStartedAt ?? [])] });
  const referrers = plans.map((plan, index) => afterGate(plan, waits[index]));
  const stuck = referrers.flatMap(({ object, write, wait }) =>
    write || wait ? [] : planStuckPods(object, observed),
  );
  return {
    referrers,
    writes: [
      ...referrers.flatMap(({ write, wait }) => (wait ? [] : (write ?? []))),
      ...referrers.flatMap(({ resource, object, write }) => (write ? [] : planKept(resource, object))),
      ...stuck.flatMap(({ writes }) => writes),
    ],
    statuses: [...workloadStatuses(referrers, observed.inputs), ...unreadableProblems(observed)],
    ...coverageOf(observed),
    failures: observed.unreadable,
    key: observed.key,
    later: referrers.flatMap(({ write, wait }) => (wait && write ? write : [])),
    // If an edit is taken back before its version is made, no event will say that the wait for it is over.
    requeueAt: earliest([
      ...referrers.map(
        (plan) =>
          plan.wait?.until ?? (awaitsVersion(plan) && !plan.wait ? nextRetry(observed.now) : undefined),
      ),
      ...stuck.map(({ requeueAt }) => requeueAt),
    ]),
    holdsWrites:
      stuck.some(({ holdsWrites }) => holdsWrites) ||
      referrers.some(({ wait }) => wait?.reason === 'AwaitingWave'),
  };
}
