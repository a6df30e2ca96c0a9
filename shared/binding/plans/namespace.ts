import { formatKey, type Key, keyOf } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { describeWrite, type FailedWrite } from '../../kube/objects/write.ts';
import { earliest, nextRetry, type Plan, problem, type Problem } from '../../runtime/plan.ts';
import { planKept } from '../../sources/keep-plan.ts';
import { gate, type Wait } from '../../workloads/gate.ts';
import { rolledAtOf } from '../../workloads/marks.ts';
import type { Referrer, Scope } from '../scope.ts';
import { mayHaveSlippedPods, withExposure } from './exposure.ts';
import { awaitsVersion, planReferrer, type ReferrerPlan, type Surroundings } from './referrer.ts';
import { planReplacements, slippedPods } from './slipped-pods.ts';
import { workloadStatuses } from './statuses.ts';
import { planStuckPods } from './stuck-pods.ts';
import { type Binding, blocked } from './workload.ts';

export interface ObservedNamespace extends Surroundings {
  /** Default: the whole namespace. */
  scope?: Scope;
  referrers: Referrer[];
  /** Our earlier Events with BIND_REASONS. Read only when a fight is possible. */
  events: KubeObject[];
  /** Read only where a Pod may be stuck, or may have slipped past `admit`. */
  pods?: KubeObject[];
  /** Whether the API server reaches `admit`. Asked only if a Pod has slipped: else its successor would slip too. */
  isAdmitUp?: boolean;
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

export interface NamespacePlan extends Plan {
  referrers: ReferrerPlan[];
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

/** Pods are not watched, so while one could slip, they are read again and again. */
function planSlips(
  plan: ReferrerPlan,
  { pods = [], inputs, isAdmitUp, now }: ObservedNamespace,
): Pick<Plan, 'writes' | 'requeueAt'> & Pick<Binding, 'decisions'> {
  const slipped = slippedPods(plan, pods, inputs);
  const decisions = withExposure(plan, slipped, inputs);
  const requeueAt = mayHaveSlippedPods(plan, inputs) ? nextRetry(now) : undefined;
  if (!isAdmitUp || plan.write || plan.wait || slipped.length === 0)
    return { decisions, writes: [], requeueAt };
  return { decisions, ...planReplacements(plan.object, slipped, pods, now) };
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
  const gated = plans.map((plan, index) => afterGate(plan, waits[index]));
  const slips = gated.map((plan) => planSlips(plan, observed));
  const referrers = gated.map((plan, index) => ({ ...plan, decisions: slips[index]?.decisions ?? [] }));
  const stuck = referrers.flatMap(({ object, write, wait }) =>
    write || wait ? [] : planStuckPods(object, observed),
  );
  return {
    referrers,
    writes: [
      ...referrers.flatMap(({ write, wait }) => (wait ? [] : (write ?? []))),
      ...referrers.flatMap(({ resource, object, write }) => (write ? [] : planKept(resource, object))),
      ...new Map(
        [...slips, ...stuck].flatMap(({ writes }) => writes).map((write) => [describeWrite(write), write]),
      ).values(),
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
      ...referrers.flatMap(({ decisions }) => decisions.map(({ until }) => until)),
      ...[...slips, ...stuck].map(({ requeueAt }) => requeueAt),
    ]),
    holdsWrites:
      stuck.some(({ holdsWrites }) => holdsWrites) ||
      referrers.some(({ wait }) => wait?.reason === 'AwaitingWave'),
  };
}
