import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LiveCluster } from '../../shared/kube/client/live-cluster.ts';
import { pathOf } from '../../shared/kube/client/requests.ts';
import { contentOf } from '../../shared/kube/objects/content.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { isTerminating, type KubeObject, placeholder } from '../../shared/kube/objects/kube-object.ts';
import { CONFIG_MAPS, NODES, PODS, SECRETS } from '../../shared/kube/objects/resources.ts';
import { stringAt } from '../../shared/kube/values/fields.ts';
import type { Runtime } from '../../shared/runtime/context.ts';
import { imageReferences, ObjectReferences } from '../../shared/workloads/references/references.ts';
import { Feed } from '../forwarder/feed.ts';
import { Tracker } from '../forwarder/tracker.ts';
import {
  type Behaviour,
  hasEnded,
  type Life,
  type Luck,
  type Outcome,
  statusAt,
  unschedulableSince,
} from './stand-in-pod.ts';

export const NODE_NAME = 'stand-in';

const RESTART_MS = 1000;

export interface Program {
  images: string[];
  /** Every value that the Pod reads from ConfigMaps and Secrets, by key. */
  config: Record<string, string>;
}

/** One start of a Pod. */
export interface Start extends Program {
  namespace: string;
  pod: string;
  outcome: Outcome;
  at: number;
}

const WORDS = { crash: 'crashes', hang: 'hangs', oom: 'is-killed', flap: 'flaps' } as const;

/** One of `WORDS` in an image or a config value does that, and an image with `missing` cannot be pulled. */
export function behaveByWords({ images, config }: Program): Behaviour {
  const text = [...images, ...Object.values(config)].join(' ');
  if (images.some((image) => /\bmissing\b/.test(image))) return 'cannot-pull';
  return Object.entries(WORDS).find(([word]) => new RegExp(`\\b${word}\\b`).test(text))?.[1] ?? 'runs';
}

/** A Pod on one of the nodes. */
interface Resident {
  pod: KubeObject;
  node: string;
  life: Life;
  /** The status that was last sent, as JSON. */
  reported?: string;
}

/**
 * Does a scheduler's and a kubelet's part for a control plane that has neither, and runs no container. It writes each
 * Pod's status from the Pod's real images and config, and the real controllers do the rest.
 */
export class StandInNode {
  /** A Pod that is tried again counts again only if it ends another way. */
  readonly starts: Start[] = [];
  /** Asked once for each Pod, as it is scheduled. */
  luck: (pod: KubeObject) => Luck = () => ({});
  private readonly nodes = new Map<string, 'ready' | 'cordoned' | 'dead'>();
  private readonly residents = new Map<string | undefined, Resident>();
  private placed = 0;
  private readonly stopping = new AbortController();
  private readonly tended = new Set<string | undefined>();

  private constructor(
    private readonly cluster: LiveCluster,
    public behave: (program: Program) => Behaviour,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  static async start(runtime: Runtime, behave = behaveByWords): Promise<StandInNode> {
    const node = new StandInNode(runtime.member.live, behave);
    await node.add(NODE_NAME);
    const feed = new Feed(PODS, runtime, () => undefined);
    const remember = (pod: KubeObject): undefined => void node.tend(pod);
    feed.trackers.push(
      new Tracker({ resource: PODS, needsBody: true, remember, notice: () => undefined }, () => undefined),
    );
    void feed.run(node.stopping.signal);
    return node;
  }

  /** The Pods whose containers run, each as it started. */
  get running(): Start[] {
    const here = new Set(
      [...this.residents.values()].map(
        ({ pod: { metadata } }) => `${metadata.namespace ?? ''}/${metadata.name}`,
      ),
    );
    const last = new Map(this.starts.map((start) => [`${start.namespace}/${start.pod}`, start]));
    return [...last].flatMap(([id, start]) => (here.has(id) && start.outcome === 'runs' ? start : []));
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Another node. New Pods take turns among those that are ready. */
  async add(name: string): Promise<void> {
    const intent = { resource: NODES, summary: 'register the node' };
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    const outcome = await this.cluster.write({
      ...intent,
      verb: 'create',
      object: { ...placeholder('Node', { name }), status },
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
    this.nodes.set(name, 'ready');
  }

  /** A dead node reports nothing and ends no Pod, and its Pods are marked as Kubernetes' node controller would. */
  async set(name: string, state: 'ready' | 'cordoned' | 'dead'): Promise<void> {
    this.nodes.set(name, state);
    const conditions = [{ type: 'Ready', status: state === 'dead' ? 'Unknown' : 'True' }];
    await this.send(placeholder('Node', { name }), 'PATCH', '/status', { status: { conditions } });
    for (const resident of this.on(name)) {
      const { life, pod } = resident;
      if (life.lostAt && state !== 'dead') life.blip = [life.lostAt, Date.now()];
      life.lostAt = state === 'dead' ? (life.lostAt ?? Date.now()) : undefined;
      await (isTerminating(pod) ? this.tend(pod) : this.report(resident).catch(() => undefined));
    }
  }

  /** Cordons the node, and evicts all that a disruption budget lets go. */
  async drain(name: string): Promise<void> {
    await this.set(name, 'cordoned');
    await Promise.all(this.on(name).map(({ pod }) => this.evict(pod)));
  }

  async evict(pod: KubeObject): Promise<void> {
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: pod.metadata.name } };
    await this.send(pod, 'POST', '/eviction', eviction).catch(() => undefined);
  }

  /** A Pod fails its readiness probe for a while. Resolves when that has begun. */
  async blip({ metadata }: KubeObject, ms: number): Promise<void> {
    const resident = this.residents.get(metadata.uid);
    if (!resident) return;
    resident.life.blip = [Date.now(), Date.now() + ms];
    const report = (): Promise<void> => this.report(resident).catch(() => undefined);
    setTimeout(() => void report(), ms + 1).unref();
    await report();
  }

  private on(name: string): Resident[] {
    return [...this.residents.values()].filter(({ node }) => node === name);
  }

  private send(
    { kind, metadata }: KubeObject,
    method: string,
    subresource: string,
    body: object,
  ): Promise<unknown> {
    const headers = method === 'PATCH' ? { 'content-type': 'application/merge-patch+json' } : undefined;
    const path = pathOf(kind === NODES.kind ? NODES : PODS, metadata) + subresource;
    return this.cluster.transport.send({ method, path, headers, body, signal: this.stopping.signal });
  }

  /** A request fails when its Pod has gone meanwhile, and then there is nothing left to do. */
  private async tend(pod: KubeObject): Promise<void> {
    const { uid } = pod.metadata;
    const isNew = !this.tended.has(uid);
    this.tended.add(uid);
    const resident = this.residents.get(uid);
    if (resident) resident.pod = pod;
    if (isTerminating(pod)) {
      if (resident?.life.lostAt) return;
      this.tended.delete(uid);
      this.residents.delete(uid);
      await this.send(pod, 'DELETE', '', { gracePeriodSeconds: 0, preconditions: { uid } }).catch(
        () => undefined,
      );
    } else if (isNew) await this.run(pod).catch(() => undefined);
  }

  private pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.stopping.signal });
  }

  /** A DaemonSet's Pod names its node in its affinity. */
  private async schedule(pod: KubeObject): Promise<string> {
    const { name, uid } = pod.metadata;
    const terms = [
      'spec',
      'affinity',
      'nodeAffinity',
      'requiredDuringSchedulingIgnoredDuringExecution',
      'nodeSelectorTerms',
    ];
    const wanted = stringAt(pod, [...terms, 0, 'matchFields', 0, 'values', 0]);
    for (const since = Date.now(); ; await this.pause(RESTART_MS)) {
      const ready = [...this.nodes].flatMap(([node, state]) => (state === 'ready' ? node : []));
      const node = wanted ?? ready[this.placed++ % ready.length];
      if (node === undefined) {
        await this.send(pod, 'PATCH', '/status', {
          metadata: { uid },
          status: unschedulableSince(since),
        });
        continue;
      }
      await this.send(pod, 'POST', '/binding', {
        apiVersion: 'v1',
        kind: 'Binding',
        metadata: { name, uid },
        target: { name: node },
      });
      return node;
    }
  }

  private async report(resident: Resident): Promise<void> {
    const { pod, life, reported } = resident;
    const status = statusAt(pod, life, Date.now());
    resident.reported = JSON.stringify(status);
    if (resident.reported !== reported)
      await this.send(pod, 'PATCH', '/status', { metadata: { uid: pod.metadata.uid }, status });
  }

  private async run(pod: KubeObject): Promise<void> {
    const { uid } = pod.metadata;
    const node = stringAt(pod, ['spec', 'nodeName']) ?? (await this.schedule(pod));
    const life: Life = {
      ...this.luck(pod),
      scheduledAt: Date.now(),
      startedAt: Date.now(),
      beatMs: RESTART_MS,
    };
    const resident = { pod, node, life };
    this.residents.set(uid, resident);
    while (this.nodes.get(node) === 'dead') await this.pause(RESTART_MS);
    if (life.waitMs) await Promise.all([this.report(resident), this.pause(life.waitMs)]);
    await this.startContainers(resident);
    if (life.warmUpMs) await this.pause(life.warmUpMs + 1).then(() => this.report(resident));
  }

  /**
   * A container that cannot run is started again and again, each time with the config as it is then. One whose image has
   * the word `reloads` reads its config again as it runs.
   */
  private async startContainers(resident: Resident): Promise<void> {
    const { pod, life } = resident;
    const { name, namespace = '', uid } = pod.metadata;
    const images = imageReferences(pod).map(({ value }) => value);
    const reloads = images.some((image) => /\breloads\b/.test(image));
    for (; this.tended.has(uid); await this.pause(RESTART_MS)) {
      if (life.lostAt) continue;
      const config = await this.configOf(pod);
      const outcome = config ? this.behave({ images, config }) : 'no-config';
      const isNews = outcome !== life.outcome;
      if (isNews) Object.assign(life, { outcome, startedAt: Date.now() });
      await this.report(resident);
      if (isNews)
        this.starts.push({ namespace, pod: name, images, config: config ?? {}, outcome, at: Date.now() });
      if (hasEnded(pod, outcome) || (!reloads && (outcome === 'runs' || outcome === 'hangs'))) return;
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
