import * as z from 'zod';
import { type Condition, conditionsOf } from '../kube/objects/conditions.ts';
import { isTerminating, type KubeObject } from '../kube/objects/kube-object.ts';
import { listAt, stringAt } from '../kube/values/fields.ts';
import { lastOf } from '../runtime/plan.ts';

/** How long a state that the kubelet retries must last before it counts. */
export const RETRY_PATIENCE_MS = 60_000;

/** What one Pod's status says. Times are epoch milliseconds, and all are the Pod's own. */
export interface PodHealth {
  name: string;
  node?: string;
  /**
   * `starting` has never been ready, and `unready` has. `retrying`: the kubelet cannot start a container, and tries
   * again. `unplaced` has no node, and `lost` has one that is dead or is turning it out.
   */
  state: 'ready' | 'starting' | 'unready' | 'retrying' | 'crashing' | 'unplaced' | 'lost';
  /** One CamelCase word, Kubernetes' own where it has one. */
  reason: string;
  since: number;
  createdAt: number;
  /** Undefined until one of its containers has run. */
  startedAt?: number;
  /** Of the container or sidecar that has most. */
  restarts: number;
  crashedAt?: number;
  isOomKilled: boolean;
  /** While `retrying`: the image that cannot be pulled. */
  image?: string;
  /** While `retrying`: the answer was no, where a time-out or an overload would be no answer. */
  isRefused?: boolean;
}

const time = z
  .string()
  .nullish()
  .transform((text) => Date.parse(text ?? '') || undefined);
const run = z.object({
  reason: z.string().optional(),
  exitCode: z.number().optional(),
  startedAt: time,
  finishedAt: time,
});
const stateSchema = z
  .object({
    waiting: z.object({ reason: z.string().default(''), message: z.string().default('') }).optional(),
    running: run.optional(),
    terminated: run.optional(),
  })
  .default({});
const containerSchema = z.object({
  image: z.string().optional(),
  restartCount: z.number().default(0),
  state: stateSchema,
  lastState: stateSchema,
});
type Container = z.output<typeof containerSchema>;

/** Every waiting reason of the kubelet's but `ContainerCreating` and `PodInitializing`. */
const RETRIED =
  /^Err|(Error|BackOff|Rejected)$|^(InvalidImageName|RegistryUnavailable|SignatureValidationFailed)$/;
const PULLING = /Image|Registry|Signature/;
const REFUSED =
  /InvalidImageName|NeverPull|Signature|not found|manifest unknown|no match for platform|couldn't find key|runAsNonRoot/i;

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  return conditionsOf(object).find((condition) => condition.type === type);
}

export const changedAt = (condition: Condition | undefined): number =>
  Date.parse(condition?.lastTransitionTime ?? '') || 0;

function containersOf(pod: KubeObject, field: string): Container[] {
  return listAt(pod, ['status', field]).flatMap((one) => containerSchema.safeParse(one).data ?? []);
}

/** A container that went down with its node is reported with an unknown reason. */
const wasNodeRestart = ({ lastState }: Container): boolean =>
  /Unknown$/.test(lastState.terminated?.reason ?? '');

/** When a node stops answering, Kubernetes sets `Ready` to false and leaves what the kubelet last said of the containers. */
function isLost(pod: KubeObject, scheduledAt: number, now: number): boolean {
  const ready = conditionOf(pod, 'Ready');
  if (isTerminating(pod) || stringAt(pod, ['status', 'phase']) === 'Unknown') return true;
  if (ready?.status === 'True') return false;
  if (!ready)
    return stringAt(pod, ['spec', 'nodeName']) !== undefined && now > scheduledAt + RETRY_PATIENCE_MS;
  return ready.reason !== 'ReadinessGatesNotReady' && conditionOf(pod, 'ContainersReady')?.status === 'True';
}

function waitingState(
  containers: Container[],
): Pick<PodHealth, 'state' | 'reason' | 'image' | 'isRefused'> | undefined {
  const waits = containers.flatMap(({ image, state: { waiting } }) => (waiting ? { image, ...waiting } : []));
  if (waits.some(({ reason }) => reason === 'CrashLoopBackOff'))
    return { state: 'crashing', reason: 'CrashLoopBackOff' };
  const wait = waits.find(({ reason }) => RETRIED.test(reason));
  if (!wait) return undefined;
  const { reason, message, image = '' } = wait;
  return {
    state: 'retrying',
    reason,
    isRefused: REFUSED.test(reason + message),
    ...(PULLING.test(reason) && { image }),
  };
}

function historyOf(containers: Container[]): Pick<PodHealth, 'restarts' | 'crashedAt' | 'isOomKilled'> {
  const ends = containers.flatMap(({ state, lastState }) => state.terminated ?? lastState.terminated ?? []);
  return {
    restarts: Math.max(0, ...containers.map((one) => one.restartCount - Number(wasNodeRestart(one)))),
    crashedAt: lastOf(ends.map(({ finishedAt }) => finishedAt)),
    isOomKilled: ends.some(({ reason }) => reason === 'OOMKilled'),
  };
}

export function podHealthOf(pod: KubeObject, now: number): PodHealth {
  const inits = containersOf(pod, 'initContainerStatuses');
  // An init container that has done its work is history, however many tries that took. A sidecar runs on.
  const containers = [
    ...inits.filter(({ state }) => state.terminated?.exitCode !== 0),
    ...containersOf(pod, 'containerStatuses'),
  ];
  const [ready, scheduled] = [conditionOf(pod, 'Ready'), conditionOf(pod, 'PodScheduled')];
  const createdAt = Date.parse(pod.metadata.creationTimestamp ?? '') || 0;
  const scheduledAt = Math.max(createdAt, changedAt(scheduled));
  const history = historyOf(containers);
  const runningSince = lastOf(containers.map(({ state }) => state.running?.startedAt));
  const startedAt = history.crashedAt === undefined ? runningSince : scheduledAt;
  const facts = {
    name: pod.metadata.name,
    node: stringAt(pod, ['spec', 'nodeName']),
    since: Math.max(scheduledAt, changedAt(ready), startedAt ?? 0),
    createdAt,
    startedAt,
    ...history,
  };
  if (scheduled?.status === 'False') return { ...facts, state: 'unplaced', reason: 'Unschedulable' };
  if (isLost(pod, scheduledAt, now)) return { ...facts, state: 'lost', reason: 'NodeLost' };
  // A container with no readiness probe may restart between two of the kubelet's reports, with `Ready` true throughout.
  if (ready?.status === 'True')
    return { ...facts, state: 'ready', reason: 'Ready', since: Math.max(facts.since, runningSince ?? 0) };
  const wasReady = history.crashedAt !== undefined || changedAt(ready) > (startedAt ?? Infinity);
  return {
    ...facts,
    state: wasReady ? 'unready' : 'starting',
    reason: 'NotReady',
    ...waitingState(containers),
  };
}

export const isPodReady = ({ state }: PodHealth): boolean => state === 'ready';

/** It cannot run anything, whatever its template says. */
export const isStranded = ({ state }: PodHealth): boolean => state === 'lost' || state === 'unplaced';

/** None of its containers will run again. */
export function hasEnded(pod: KubeObject): boolean {
  return ['Failed', 'Succeeded'].includes(stringAt(pod, ['status', 'phase']) ?? '');
}
