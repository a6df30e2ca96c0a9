import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LiveCluster } from '../../shared/kube/client/live-cluster.ts';
import { pathOf } from '../../shared/kube/client/requests.ts';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { contentOf } from '../../shared/kube/objects/content.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { isTerminating, placeholder, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { CONFIG_MAPS, PODS, SECRETS } from '../../shared/kube/objects/resources.ts';
import { listAt, stringAt } from '../../shared/kube/values/fields.ts';
import type { Runtime } from '../../shared/runtime/context.ts';
import { imageReferences, ObjectReferences } from '../../shared/workloads/references/references.ts';
import { Feed } from '../forwarder/feed.ts';
import { Tracker } from '../forwarder/tracker.ts';

export const NODE_NAME = 'stand-in';
const NODES = { group: '', resource: 'nodes' };
const RESTART_MS = 1000;

/** What a container does: it becomes ready, exits with an error, never becomes ready, or has no image. */
export type Behaviour = 'runs' | 'crashes' | 'hangs' | 'cannot-pull';

export interface Program {
  images: string[];
  /** Every value that the Pod reads from ConfigMaps and Secrets, by key. */
  config: Record<string, string>;
}

/** One start of a Pod. `no-config`: an object or a key that it requires is missing. */
export interface Start extends Program {
  namespace: string;
  pod: string;
  outcome: Behaviour | 'no-config';
  at: number;
}

/** The word `crash` or `hang` in an image or a config value does that, and an image with `missing` cannot be pulled. */
export function behaveByWords({ images, config }: Program): Behaviour {
  const text = [...images, ...Object.values(config)].join(' ');
  if (images.some((image) => /\bmissing\b/.test(image))) return 'cannot-pull';
  if (/\bcrash\b/.test(text)) return 'crashes';
  return /\bhang\b/.test(text) ? 'hangs' : 'runs';
}

const WAITING = {
  crashes: 'CrashLoopBackOff',
  'cannot-pull': 'ImagePullBackOff',
  'no-config': 'CreateContainerConfigError',
};

function containerState(outcome: Start['outcome'], ends: boolean, now: string): object {
  if (ends) return { terminated: { exitCode: outcome === 'runs' ? 0 : 1, startedAt: now, finishedAt: now } };
  return outcome === 'runs' || outcome === 'hangs'
    ? { running: { startedAt: now } }
    : { waiting: { reason: WAITING[outcome] } };
}

function statusFor(pod: KubeObject, outcome: Start['outcome']): object {
  const now = timestamp(Date.now());
  const policy = stringAt(pod, ['spec', 'restartPolicy']);
  const ends = (outcome === 'runs' && policy !== 'Always') || (outcome === 'crashes' && policy === 'Never');
  const ready = outcome === 'runs' && !ends;
  const started = outcome === 'cannot-pull' || outcome === 'no-config' ? 'Pending' : 'Running';
  return {
    phase: ends ? (outcome === 'runs' ? 'Succeeded' : 'Failed') : started,
    startTime: now,
    conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: now }],
    containerStatuses: listAt(pod, ['spec', 'containers']).map((container) => ({
      name: stringAt(container, ['name']),
      image: stringAt(container, ['image']),
      imageID: '',
      ready,
      restartCount: 0,
      state: containerState(outcome, ends, now),
    })),
  };
}

/**
 * Does a scheduler's and a kubelet's part for a control plane that has neither, and runs no container. It writes each
 * Pod's status from the Pod's real images and config, and the real controllers do the rest.
 */
export class StandInNode {
  /** A Pod that is tried again counts again only if it ends another way. */
  readonly starts: Start[] = [];
  private readonly stopping = new AbortController();
  private readonly tended = new Set<string | undefined>();

  private constructor(
    private readonly cluster: LiveCluster,
    private readonly behave: (program: Program) => Behaviour,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  static async start(runtime: Runtime, behave = behaveByWords): Promise<StandInNode> {
    const node = new StandInNode(runtime.member.live, behave);
    await node.register();
    const feed = new Feed(PODS, runtime, () => undefined);
    const remember = (pod: KubeObject): undefined => void node.tend(pod);
    feed.trackers.push(
      new Tracker({ resource: PODS, needsBody: true, remember, notice: () => undefined }, () => undefined),
    );
    void feed.run(node.stopping.signal);
    return node;
  }

  stop(): void {
    this.stopping.abort();
  }

  private async register(): Promise<void> {
    const intent = { resource: NODES, summary: 'register the node' };
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    const outcome = await this.cluster.write({
      ...intent,
      verb: 'create',
      object: { ...placeholder('Node', { name: NODE_NAME }), status },
    });
    if (outcome.result !== 'written')
      throw new Error(`cannot register the stand-in node: ${outcome.message}`);
    // A new node is tainted as not ready, until a controller that we do not run sees its status.
    if (outcome.object)
      await this.cluster.write({
        ...intent,
        verb: 'patch',
        object: outcome.object,
        desired: { ...outcome.object, spec: {} },
      });
  }

  private send(pod: KubeObject, method: string, subresource: string, body: object): Promise<unknown> {
    const headers = method === 'PATCH' ? { 'content-type': 'application/merge-patch+json' } : undefined;
    const path = pathOf(PODS, pod.metadata) + subresource;
    return this.cluster.transport.send({ method, path, headers, body, signal: this.stopping.signal });
  }

  /** A request fails when its Pod has gone meanwhile, and then there is nothing left to do. */
  private async tend(pod: KubeObject): Promise<void> {
    const { uid } = pod.metadata;
    const isNew = !this.tended.has(uid);
    this.tended.add(uid);
    if (isTerminating(pod)) {
      this.tended.delete(uid);
      await this.send(pod, 'DELETE', '', { gracePeriodSeconds: 0, preconditions: { uid } }).catch(
        () => undefined,
      );
    } else if (isNew) await this.run(pod).catch(() => undefined);
  }

  /** A container that cannot run is started again and again, each time with the config as it is then. */
  private async run(pod: KubeObject): Promise<void> {
    const { name, namespace = '', uid } = pod.metadata;
    if (!stringAt(pod, ['spec', 'nodeName']))
      await this.send(pod, 'POST', '/binding', {
        apiVersion: 'v1',
        kind: 'Binding',
        metadata: { name, uid },
        target: { name: NODE_NAME },
      });
    const images = imageReferences(pod).map(({ value }) => value);
    for (let last: Start['outcome'] | undefined; this.tended.has(uid);) {
      const config = await this.configOf(pod);
      const outcome = config ? this.behave({ images, config }) : 'no-config';
      if (outcome !== last) {
        await this.send(pod, 'PATCH', '/status', { metadata: { uid }, status: statusFor(pod, outcome) });
        this.starts.push({ namespace, pod: name, images, config: config ?? {}, outcome, at: Date.now() });
      }
      last = outcome;
      if (
        outcome === 'runs' ||
        outcome === 'hangs' ||
        (outcome === 'crashes' && stringAt(pod, ['spec', 'restartPolicy']) === 'Never')
      )
        return;
      await sleep(RESTART_MS, undefined, { signal: this.stopping.signal });
    }
  }

  private async configOf(pod: KubeObject): Promise<Program['config'] | undefined> {
    const config: Program['config'] = {};
    const references = new ObjectReferences(pod, []);
    for (const resource of [CONFIG_MAPS, SECRETS]) {
      for (const { value: name, keys, optional, path } of references.to(
        placeholder(resource.kind, pod.metadata),
      )) {
        // No controller here publishes the cluster's CA, and a pull secret is not the container's to read.
        if (name === 'kube-root-ca.crt' || path.includes('imagePullSecrets')) continue;
        const object = await this.cluster.get(keyOf(resource, { ...pod.metadata, name }));
        const { data, binaryData } = object ? contentOf(object, keys) : {};
        const values = Object.entries({ ...data, ...binaryData });
        if (!optional && (!object || values.length < (keys?.length ?? 0))) return undefined;
        for (const [key, value] of values)
          config[key] = resource === SECRETS ? Buffer.from(value, 'base64').toString() : value;
      }
    }
    return config;
  }
}
