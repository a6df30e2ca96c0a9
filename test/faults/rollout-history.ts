import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { isReady } from '../../shared/workloads/health.ts';
import { healthOf } from '../../shared/workloads/kinds.ts';
import { readRunning } from '../../shared/workloads/running.ts';
import { configOf } from '../support/bindings.ts';
import { fillQuota, fleet, RECORDS } from '../support/rollouts.ts';
import { randomFault } from './history.ts';
import { Post } from './post.ts';
import { seeded } from './random.ts';

const CHAIN = ['version', 'rollout', 'replicate', 'version', 'bind'];

export const STAGED_RIG = {
  cluster: { node: true },
  journal: { resources: ['configmaps', RECORDS, 'pods'], awaited: ['configmaps', RECORDS] },
};

const ignoringAbsence = (request) => request.catch((error) => error.status === 404 || Promise.reject(error));

const USERS = {
  editWell: ({ edit }, { step }) => edit({ mode: `good ${step}` }),
  editBadly: ({ edit }, { step }) => edit({ mode: `crash ${step}` }),
  applySameBadEdit: ({ edit }) => edit({ mode: 'crash again' }),
  revert: ({ edit }) => edit({ mode: 'one' }),
  deleteCopy: ({ shops }, { cluster, random }) =>
    ignoringAbsence(cluster.delete('configmaps', random.pick(shops), 'conf')),
  /** Time passes, and with it a few timers. */
  async wait(_, { catchUp, random }) {
    for (let rounds = random.pick([1, 2, 4]); rounds > 0; rounds--) await catchUp().catch(() => {});
  },
};

const SPARE_NODE = 'spare';
const scale = (cluster, shop, replicas) =>
  cluster.patch('deployments.apps', shop, 'web', { spec: { replicas } });
const mark = (cluster, shop, annotations) =>
  ignoringAbsence(cluster.patch('configmaps', shop, 'conf', { metadata: { annotations } }));

/** Each befalls one shop, and may return what ends it. Those that do may leave the shop with nothing to show. */
const MISHAPS = {
  autoscale: async (cluster, shop, random) => void (await scale(cluster, shop, random.pick([1, 2, 3]))),
  async scaleAway(cluster, shop) {
    await scale(cluster, shop, 0);
    return () => scale(cluster, shop, 1);
  },
  async evict(cluster, shop) {
    for (const pod of (await cluster.list('pods', shop)).slice(0, 1)) await cluster.node.evict(pod);
  },
  async flap(cluster, shop) {
    for (const pod of (await cluster.list('pods', shop)).slice(0, 1)) await cluster.node.blip(pod, 1500);
  },
  async drain(cluster) {
    await cluster.node.drain(SPARE_NODE);
    await cluster.node.set(SPARE_NODE, 'ready');
  },
  async killNode(cluster) {
    await cluster.node.set(SPARE_NODE, 'dead');
    return () => cluster.node.set(SPARE_NODE, 'ready');
  },
  async fillQuota(cluster, shop) {
    await fillQuota(cluster, shop);
    return async () => {
      await ignoringAbsence(cluster.delete('resourcequotas', shop, 'few'));
      // A ReplicaSet that was refused backs off for minutes, unless it changes.
      await cluster.kubectl(`annotate replicasets --all --overwrite nudged=${Date.now()} -n ${shop}`);
    };
  },
  async pause(cluster, shop) {
    const label = (value) =>
      cluster.patch('namespaces', shop, { metadata: { labels: { 'kube-ripple.dev/paused': value } } });
    await label('true');
    return () => label(null);
  },
  async hold(cluster, shop) {
    const [version] = configOf(await cluster.get('deployments.apps', shop, 'web'));
    await mark(cluster, shop, { 'kube-ripple.dev/hold': version });
    return () => mark(cluster, shop, { 'kube-ripple.dev/hold': null, 'kube-ripple.dev/kept': null });
  },
  restart: async (cluster, shop) =>
    void (await cluster.kubectl(`rollout restart deployment/web -n ${shop}`).catch(() => {})),
  async releaseBadly(cluster, shop) {
    const setImage = (tag) =>
      cluster.kubectl(`set image deployment/web main=example.com/app:${tag} -n ${shop}`);
    await setImage('crash');
    return () => setImage('1');
  },
};

const LUCK = [{}, {}, { warmUpMs: 700 }, { waitMs: 700, hiccup: 'pull' }, { waitMs: 700, hiccup: 'cache' }];

/** Nothing wakes `rollout` but its events and a `wait`, so during a mishap it is away. */
export function stagedScriptOf(seed) {
  const random = seeded(`staged ${seed}`);
  const mishap = () => random.pick(Object.keys(MISHAPS));
  return Array.from({ length: 4 }, () => [
    random.pick(Object.keys(USERS).slice(0, -1)),
    mishap(),
    'wait',
  ]).flat();
}

/** The promises of a staged rollout, against each state that the cluster went through. `excused` shops need not vouch. */
function checkStages(entries, hub, excused) {
  const modes = new Map();
  const [stable, rejected, admitted, healthy] = [new Set(), new Set(), new Set(), new Set()];
  let before = { admitted: [] };
  for (const { verb, object } of entries.filter((entry) => entry.object.metadata.namespace.startsWith(hub))) {
    const { namespace, name } = object.metadata;
    if (verb === 'delete') continue;
    if (object.kind === 'ConfigMap') {
      const { mode } = object.data;
      modes.set(`${namespace}/${name}`, mode);
      if (name === 'conf' && namespace !== hub)
        assert.ok(
          stable.has(mode) || admitted.has(`${mode} ${namespace}`),
          `${namespace} got "${mode}" unadmitted`,
        );
    } else if (object.kind === 'Pod') {
      if (isReady(object))
        healthy.add(
          `${modes.get(`${namespace}/${object.spec.containers[0].envFrom[0].configMapRef.name}`)} ${namespace}`,
        );
    } else {
      const { spec } = object;
      const modeOf = (value) => value && modes.get(`${hub}/${value.version}`);
      const [candidate, now] = [modeOf(spec.candidate), modeOf(spec.stable)];
      const goesOn =
        candidate === modeOf(before.candidate)
          ? spec.admitted.length > before.admitted.length
          : now === modeOf(before.candidate);
      for (const shop of goesOn ? before.admitted.filter((name) => !excused.has(name)) : [])
        assert.ok(
          healthy.has(`${modeOf(before.candidate)} ${shop}`),
          `it went on before ${shop} was healthy on "${modeOf(before.candidate)}"`,
        );
      assert.ok(!rejected.has(candidate) && !rejected.has(now), 'a rejected value returned');
      stable.add(now);
      for (const value of spec.rejected) rejected.add(modeOf(value));
      assert.ok(
        [...rejected].every((mode) => mode.includes('crash')),
        'a good edit was rejected',
      );
      for (const shop of spec.admitted) admitted.add(`${candidate} ${shop}`);
      before = spec;
    }
  }
  const tried = [...new Set([...admitted].map((one) => one.replace(/ \S+$/, '')))];
  const bad = tried.filter((mode) => mode.includes('crash')).length;
  return { stable: [...stable], good: tried.length - bad, bad };
}

/** Plays edits of a staged source under faults, with real controllers and the stand-in node. Throws if a promise was broken. */
export async function playStagedHistory(rig, seed, script = stagedScriptOf(seed)) {
  const { cluster, proxy, journal, instances } = rig;
  const staged = await fleet(cluster, { policy: { stages: [{ name: 'all', batches: [1, 2] }] } });
  const { hub, shops } = staged;
  const modeOf = async (name) => (await cluster.get('configmaps', hub, name)).data.mode;
  if (!(await cluster.get('nodes', SPARE_NODE))) await cluster.node.add(SPARE_NODE);

  async function catchUp() {
    for (const to of CHAIN) {
      const places = to === 'rollout' || to === 'replicate' ? [hub] : [hub, ...shops];
      const answers = await Promise.all(
        places.map((namespace) => instances[0].changed(to, 'configmaps', { namespace, name: 'conf' })),
      );
      assert.ok(answers.every(({ status }) => status < 300));
    }
  }
  async function comeToRest() {
    const giveUpAt = Date.now() + 90_000;
    const checkTime = async () => {
      if (Date.now() > giveUpAt) assert.fail(`it sticks: ${(await staged.record())?.status?.message}`);
    };
    do {
      await checkTime();
      await sleep(100);
      await catchUp();
      // A bad edit that cannot be told from a neighbour's is not rejected, so its author takes it back.
      const { spec } = (await staged.record()) ?? {};
      if (spec?.halted && (await modeOf('conf')).includes('crash'))
        await staged.edit({ mode: await modeOf(spec.stable.version) });
    } while (!/^(Complete|RolledBack)/.test(await staged.phase()));
    await catchUp();
    for (const shop of shops)
      while (
        healthOf(await cluster.get('deployments.apps', shop, 'web'), await readRunning(cluster.live, shop))
          .state !== 'healthy'
      )
        await checkTime().then(() => sleep(50));
  }
  await comeToRest();
  const [chaos, random, counts] = [seeded(`chaos ${seed}`), seeded(`user ${seed}`), { faults: 0 }];
  const post = new Post(instances, chaos, 0.6);
  proxy.intercept = (call) => randomFault(chaos, counts, call);
  proxy.onAnswered = () => (chaos.chance(0.1) ? sleep(chaos.next() * 40) : undefined);
  journal.onEntry = (entry) =>
    entry.name !== 'pods' && post.change(entry, ['replicate', 'version', 'rollout', 'bind']);
  const [endings, excused, luck] = [[], new Set(), seeded(`luck ${seed}`)];
  async function befall(mishap) {
    const shop = random.pick([shops[0], ...shops]);
    const end = await mishap(cluster, shop, random);
    if (!end) return;
    endings.push(end);
    for (const name of mishap === MISHAPS.killNode ? shops : [shop]) excused.add(name);
  }
  cluster.node.luck = () => luck.pick(LUCK);
  try {
    for (const [step, action] of script.entries())
      await (USERS[action]?.(staged, { cluster, random, step, catchUp }) ?? befall(MISHAPS[action]));
  } finally {
    for (const end of endings) await end();
    cluster.node.luck = () => ({});
    await post.drain();
    proxy.intercept = proxy.onAnswered = journal.onEntry = undefined;
  }
  const entries = await journal.take();
  checkStages(entries, hub, excused);
  await comeToRest();
  const { stable, ...tried } = checkStages([...entries, ...(await journal.take())], hub, excused);
  assert.deepEqual(
    stable.filter((mode) => mode?.includes('crash')),
    [],
    'a bad edit became stable',
  );
  const { data } = await cluster.get('configmaps', hub, (await staged.record()).spec.stable.version);
  assert.deepEqual(
    await staged.copies(),
    shops.map(() => data.mode),
  );
  const { mode } = (await cluster.get('configmaps', hub, 'conf')).data;
  if (!mode.includes('crash')) assert.equal(data.mode, mode, 'a good edit did not arrive');
  return { ...post.counts, ...counts, ...tried, states: entries.length };
}
