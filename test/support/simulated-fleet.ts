import { behaveByWords } from '../../infra/local/stand-in-node.ts';
import { statusAt, unschedulableSince } from '../../infra/local/stand-in-pod.ts';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { planRollout } from '../../shared/rollouts/plans/rollout.ts';
import { EMPTY_SPEC, rolloutSpecSchema } from '../../shared/sources/stages/spec.ts';
import { offerTo, stagingOf } from '../../shared/sources/stages/staging.ts';
import { replicasOf } from '../../shared/workloads/kinds.ts';

// A staged source over a few shops, on a simulated clock. The plan, the health rules and the Pods' statuses are the real
// ones. The Deployment controller, and the functions that carry a value to a workload, are a few lines each.

export const SECOND = 1000;
export const MINUTE = 60_000;
const STEP = 5 * SECOND;
const EVICTED_FROM_DEAD_NODE_AFTER = 5 * MINUTE;

const SOURCE = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace: 'hub', name: 'conf', annotations: { 'kube-ripple.dev/rollout': 'p' } },
};
const WITH_PROMETHEUS = { judgeByAlerts: true, prometheus: { delay: 2 * MINUTE } };
const POD_SPEC = { restartPolicy: 'Always', containers: [{ name: 'main', image: 'app:1' }] };

/** A namespace with one Deployment. A value is its own name, and its words say what it does to a Pod. */
export class Shop {
  replicas = 2;
  value = 'one';
  image = 'app:1';
  checksum = 0;
  /** `Paused` or `Held`. */
  aside;
  /** How many Pods there may be, and since when that has kept one from being made. */
  quota = Infinity;
  refusedAt;
  hasRoom = true;
  rolledAt;
  luck = () => ({});
  pods = [];
  made = 0;
  /** The member cluster that it is in, and since when that has not answered. */
  member;
  downSince;

  constructor(
    public name,
    readonly fleet,
  ) {}

  moveTo(name) {
    this.member = { name, labels: { 'kube-ripple.dev/cluster': name }, uid: name };
    this.name = `${name}/${this.name}`;
  }

  get revision() {
    return `${this.value}/${this.image}/${this.checksum}`;
  }

  isReady = (pod) => this.podObject(pod).status.containerStatuses?.[0].ready && !pod.life.lostAt;

  makePod() {
    const { value, image, revision, fleet } = this;
    this.pods.push({ name: `web-${this.made++}`, value, image, revision, createdAt: fleet.now });
  }

  /** A rolling update with Kubernetes' default surge and unavailability. */
  control() {
    const { now } = this.fleet;
    this.pods = this.pods.filter(({ life }) => !(life?.lostAt + EVICTED_FROM_DEAD_NODE_AFTER <= now));
    const isNew = (pod) => pod.revision === this.revision;
    const drop = (pod) => this.pods.splice(this.pods.indexOf(pod), 1);
    const unreadyFirst = (pods) => pods.toSorted((one, other) => this.isReady(one) - this.isReady(other));
    const fresh = this.pods.filter(isNew);
    if (fresh.length > this.replicas)
      unreadyFirst(fresh.toReversed())
        .slice(0, fresh.length - this.replicas)
        .forEach(drop);
    const least = this.replicas - Math.floor(this.replicas / 4);
    for (const pod of unreadyFirst(this.pods.filter((one) => !isNew(one)))) {
      const unready = this.pods.filter((one) => isNew(one) && !this.isReady(one)).length;
      if ((this.isReady(pod) ? this.pods.filter(this.isReady).length : this.pods.length - unready) > least)
        drop(pod);
    }
    const wantsOne = () =>
      this.pods.filter(isNew).length < this.replicas &&
      this.pods.length < this.replicas + Math.ceil(this.replicas / 4);
    while (wantsOne() && this.pods.length < this.quota) this.makePod();
    this.refusedAt = wantsOne() ? (this.refusedAt ?? now) : undefined;
    for (const pod of this.pods) this.tend(pod, now);
  }

  tend(pod, now) {
    if (!pod.life?.outcome) pod.seenAt = undefined;
    if (!pod.life && this.hasRoom)
      pod.life = { ...this.luck(), scheduledAt: now, startedAt: now, beatMs: 10 * SECOND };
    const { life } = pod;
    if (life && !life.outcome && !life.lostAt && now >= life.scheduledAt + (life.waitMs ?? 0))
      Object.assign(life, {
        outcome: behaveByWords({ images: [pod.image], config: { mode: pod.value } }),
        startedAt: now,
      });
  }

  podObject(pod) {
    if (pod.seenAt !== this.fleet.now) [pod.seenAt, pod.object] = [this.fleet.now, this.describe(pod)];
    return pod.object;
  }

  describe({ name, revision, createdAt, life }) {
    const pod = {
      metadata: { name, creationTimestamp: timestamp(createdAt), ownerReferences: [{ uid: revision }] },
      spec: { ...POD_SPEC, nodeName: life && 'node' },
    };
    return { ...pod, status: life ? statusAt(pod, life, this.fleet.now) : unschedulableSince(createdAt) };
  }

  deployment() {
    const { name: namespace, replicas, revision, rolledAt, refusedAt } = this;
    const refusal = refusedAt && {
      type: 'ReplicaFailure',
      status: 'True',
      reason: 'FailedCreate',
      message: 'exceeded quota: few',
      lastTransitionTime: timestamp(refusedAt),
    };
    const annotations = {
      'deployment.kubernetes.io/revision': revision,
      ...(rolledAt && { 'kube-ripple.dev/rolled-at': timestamp(rolledAt) }),
    };
    const template = {
      metadata: { annotations: { checksum: String(this.checksum) } },
      spec: { containers: [{ name: 'main', image: this.image }] },
    };
    return {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { namespace, name: 'web', uid: 'web', generation: 1, annotations },
      spec: { replicas, template },
      status: {
        observedGeneration: 1,
        replicas: this.pods.length,
        updatedReplicas: this.pods.filter((pod) => pod.revision === revision).length,
        availableReplicas: this.pods.filter(this.isReady).length,
        conditions: refusal ? [refusal] : [],
      },
    };
  }

  target({ stable, candidate }) {
    const object = this.deployment();
    const replicaSets = [...new Set([this.revision, ...this.pods.map(({ revision }) => revision)])].map(
      (uid) => ({
        metadata: {
          uid,
          annotations: { 'deployment.kubernetes.io/revision': uid },
          ownerReferences: [{ uid: 'web' }],
        },
      }),
    );
    const replicas = replicasOf(object, {
      pods: this.pods.map((pod) => this.podObject(pod)),
      replicaSets,
      now: this.fleet.now,
    });
    const holds = (value) => value?.version === this.value;
    const troubled = replicas.updated.filter(({ state }) => state !== 'ready' && state !== 'lost');
    // What `rollout` finds when it reads the nodes of a failing workload.
    const isOnDeadNode =
      troubled.length > 0 &&
      troubled.every(({ name }) => this.pods.find((pod) => pod.name === name).life?.lostAt);
    const reader = {
      object,
      ids: ['configmap/conf'],
      replicas,
      holds,
      isAffected: true,
      isBound: true,
      isOnStable: holds(stable),
      hasCandidate: holds(candidate),
      doubt: isOnDeadNode ? 'the node of its Pod is not ready' : undefined,
    };
    const namespace = { metadata: { name: this.name, labels: { name: this.name } } };
    return {
      name: this.name,
      member: this.member,
      namespace,
      readers: [reader],
      isWritten: true,
      isGated: true,
      holds,
      aside: this.aside,
    };
  }
}

export class SimulatedFleet {
  now = Date.parse('2030-01-01T12:00:00Z');
  spec = { ...EMPTY_SPEC, stable: { version: 'one' } };
  value = 'one';
  /** Until then none of our functions runs. */
  awayUntil = 0;
  lookAt = 0;
  step;
  /** Each `Phase Reason` that the rollout went through. */
  story = [];
  /** Gets the record before and after each write. */
  onWrite;
  monitor;
  shops;

  /** `prepare` sets each shop up, an hour before anything is edited. */
  constructor(
    readonly policy,
    count = 3,
    prepare = () => {},
  ) {
    this.shops = Array.from({ length: count }, (_, index) => new Shop(`shop-${index}`, this));
    this.shops.forEach(prepare);
    for (const shop of this.shops) shop.control();
    for (const wait of [30, 30]) {
      this.now += wait * MINUTE;
      for (const shop of this.shops) shop.control();
    }
  }

  get phase() {
    return `${this.step?.phase} ${this.step?.reason}`;
  }

  get values() {
    return this.shops.map(({ value }) => value);
  }

  get staging() {
    return stagingOf(SOURCE, { spec: this.spec }, { isCurrent: ({ version }) => version === this.value });
  }

  get members() {
    const names = this.shops.flatMap(({ member }) => member?.name ?? []);
    const absent = this.shops.flatMap(({ member, downSince: since }) =>
      since ? { ...member, fault: { reason: 'MemberUnreachable', message: 'no answer', since } } : [],
    );
    return names.length > 0 ? { fleet: names, chosen: names, uids: new Map(), absent } : undefined;
  }

  edit(value) {
    [this.value, this.lookAt] = [value, 0];
    return this;
  }

  approve(stage) {
    [this.spec, this.lookAt] = [
      { ...this.spec, approvals: [...this.spec.approvals, `${this.spec.run}/${stage}`] },
      0,
    ];
  }

  /** As the loop does: plans are carried out until the record stands still, and the last says when to look again. */
  look() {
    for (let round = 0; round < 20; round++) {
      const { spec, now } = this;
      const { writes, step, requeueAt } = planRollout({
        recordKey: {},
        record: { object: { metadata: { name: 'configmap-conf' } }, spec },
        source: SOURCE,
        staging: this.staging,
        latest: { version: this.value },
        earlier: [{ version: 'one' }],
        policy: { name: 'p', spec: this.policy },
        targets: this.shops.filter(({ downSince }) => !downSince).map((shop) => shop.target(spec)),
        members: this.members,
        hasAllTargets: true,
        settings: { grace: MINUTE, healthInterval: STEP, ...(this.monitor && WITH_PROMETHEUS) },
        answers: this.monitor?.answers(),
        now,
      });
      if (writes[0]?.desired.spec) {
        this.spec = rolloutSpecSchema.parse(JSON.parse(JSON.stringify(writes[0].desired.spec)));
        this.onWrite?.(spec, this.spec);
        continue;
      }
      [this.step, this.lookAt] = [step, requeueAt ?? Infinity];
      if (this.story.at(-1) !== this.phase) this.story.push(this.phase);
      return;
    }
    throw new Error('the record does not stand still');
  }

  tick() {
    this.now += STEP;
    this.monitor?.tick();
    if (this.now >= this.awayUntil) {
      if (this.now >= this.lookAt) this.look();
      const { staging } = this;
      for (const shop of this.shops.filter(({ aside, downSince }) => !aside && !downSince)) {
        const value = offerTo(staging, [shop.name]).value?.version ?? shop.value;
        if (value !== shop.value) [shop.value, shop.rolledAt] = [value, this.now];
      }
    }
    for (const shop of this.shops) shop.control();
  }

  run(ms, eachTick = () => {}) {
    for (const end = this.now + ms; this.now < end; this.tick()) eachTick();
    return this;
  }

  /** Throws, with the story so far, if that phase does not come within three hours. */
  until(phase, eachTick = () => {}) {
    const end = this.now + 180 * MINUTE;
    do {
      if (this.now > end)
        throw new Error(`no ${phase} after: ${this.story.slice(-8).join(', ')}; ${this.step?.message}`);
      eachTick();
      this.tick();
    } while (!this.phase.match(phase));
    return this;
  }
}
