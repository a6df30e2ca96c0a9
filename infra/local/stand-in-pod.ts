import { timestamp } from '../../shared/kube/objects/conditions.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { listAt, stringAt } from '../../shared/kube/values/fields.ts';

// What a kubelet would report of a Pod, as a function of time.

/**
 * What a container does: it becomes ready, exits with an error, never becomes ready, or has no image. `is-killed` runs out
 * of memory again and again and is ready at once each time. `flaps` keeps losing its readiness.
 */
export type Behaviour = 'runs' | 'crashes' | 'hangs' | 'cannot-pull' | 'is-killed' | 'flaps';

/** `no-config`: an object or a key that the Pod requires is missing. */
export type Outcome = Behaviour | 'no-config';

/** Waits that the kubelet retries, and that pass. */
export const HICCUPS = {
  pull: { reason: 'ErrImagePull', message: 'unexpected status code 503 Service Unavailable' },
  cache: {
    reason: 'CreateContainerConfigError',
    message: 'failed to sync configmap cache: timed out waiting for the condition',
  },
};

/** What befalls a Pod through no fault of what it runs. */
export interface Luck {
  /** Until its containers start, and why. */
  waitMs?: number;
  hiccup?: keyof typeof HICCUPS;
  /** From then until it is ready. */
  warmUpMs?: number;
}

export interface Life extends Luck {
  scheduledAt: number;
  /** Undefined while it waits. */
  outcome?: Outcome;
  startedAt: number;
  /** The first back-off after a crash. The kubelet's is ten seconds. */
  beatMs: number;
  /** When it fails its readiness probe for a while. */
  blip?: [from: number, to: number];
  /** When it crashed once, by chance. */
  crashedAt?: number;
  /** When its node was found to be dead. */
  lostAt?: number;
}

interface Moment {
  state: object;
  lastState?: object;
  restartCount: number;
  ready: boolean;
  /** When `ready` last changed. */
  since: number;
}

const LASTING = {
  'cannot-pull': { reason: 'ImagePullBackOff', message: 'Back-off pulling image: manifest unknown' },
  'no-config': { reason: 'CreateContainerConfigError', message: 'configmap or secret not found' },
};

const runningSince = (time: number): object => ({ running: { startedAt: timestamp(time) } });
const endedAt = (time: number, reason: string, exitCode: number): object => ({
  terminated: { reason, exitCode, finishedAt: timestamp(time) },
});

function whileRunning({ startedAt, scheduledAt, warmUpMs = 0, blip, crashedAt }: Life, now: number): Moment {
  const start = crashedAt ?? startedAt;
  const run = {
    state: runningSince(start),
    restartCount: crashedAt ? 1 : 0,
    lastState: crashedAt ? endedAt(crashedAt, 'Error', 1) : undefined,
  };
  const [from = 0, to = 0] = blip ?? [];
  if (now < start + warmUpMs) return { ...run, ready: false, since: crashedAt ?? scheduledAt };
  return now < to
    ? { ...run, ready: false, since: from }
    : { ...run, ready: true, since: Math.max(start + warmUpMs, to) };
}

function momentOf(life: Life, now: number): Moment {
  const { outcome, hiccup, scheduledAt, startedAt, beatMs } = life;
  const idle = { restartCount: 0, ready: false, since: scheduledAt };
  const beats = (now - startedAt) / beatMs;
  const turn = Math.floor(beats / 2);
  const turnedAt = startedAt + turn * 2 * beatMs;
  switch (outcome) {
    case undefined:
      return { ...idle, state: { waiting: hiccup ? HICCUPS[hiccup] : { reason: 'ContainerCreating' } } };
    case 'cannot-pull':
    case 'no-config':
      return { ...idle, state: { waiting: LASTING[outcome] } };
    case 'hangs':
      return { ...idle, state: runningSince(startedAt) };
    case 'crashes': {
      const backOffs = Math.floor(Math.log2(beats + 1));
      const lastState = endedAt(startedAt + (2 ** backOffs - 1) * beatMs, 'Error', 1);
      return {
        ...idle,
        state: { waiting: { reason: 'CrashLoopBackOff' } },
        lastState,
        restartCount: backOffs + 1,
      };
    }
    case 'is-killed':
      return {
        state: runningSince(turnedAt),
        lastState: turn > 0 ? endedAt(turnedAt, 'OOMKilled', 137) : undefined,
        restartCount: turn,
        ready: true,
        since: turnedAt,
      };
    case 'flaps':
      return { ...idle, state: runningSince(startedAt), ready: turn % 2 === 0, since: turnedAt };
    case 'runs':
      return whileRunning(life, now);
  }
}

function conditionsFor({ scheduledAt, lostAt }: Life, { ready, since }: Moment): object[] {
  const condition = (type: string, isTrue: boolean, at: number): object => ({
    type,
    status: isTrue ? 'True' : 'False',
    lastTransitionTime: timestamp(at),
  });
  return [
    condition('PodScheduled', true, scheduledAt),
    condition('ContainersReady', ready, since),
    ready && lostAt ? condition('Ready', false, lostAt) : condition('Ready', ready, since),
  ];
}

/** Whether the Pod is over, as a Job's may be. */
export function hasEnded(pod: KubeObject, outcome: Outcome | undefined): boolean {
  const policy = stringAt(pod, ['spec', 'restartPolicy']);
  return (outcome === 'runs' && policy !== 'Always') || (outcome === 'crashes' && policy === 'Never');
}

export function statusAt(pod: KubeObject, life: Life, now: number): object {
  const { outcome, startedAt, scheduledAt, lostAt = now } = life;
  const [isOver, isWell] = [hasEnded(pod, outcome), outcome === 'runs'];
  const state = endedAt(startedAt, isWell ? 'Completed' : 'Error', Number(!isWell));
  const moment = isOver ? { state, restartCount: 0, ready: false, since: startedAt } : momentOf(life, lostAt);
  const phase = outcome === undefined || outcome in LASTING ? 'Pending' : 'Running';
  return {
    phase: isOver ? (isWell ? 'Succeeded' : 'Failed') : phase,
    startTime: timestamp(scheduledAt),
    conditions: conditionsFor(life, moment),
    containerStatuses: listAt(pod, ['spec', 'containers']).map((container) => ({
      name: stringAt(container, ['name']),
      image: stringAt(container, ['image']),
      imageID: '',
      ...moment,
      since: undefined,
    })),
  };
}

export function unschedulableSince(time: number): object {
  return {
    conditions: [
      { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', lastTransitionTime: timestamp(time) },
    ],
  };
}
