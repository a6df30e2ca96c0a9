// A hub and two member clusters, each on a control plane of its own.
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { start as startInstalled } from './feeds/least-privilege.ts';
import { configMap, deployment } from './objects.ts';
import { Ripple } from './ripple.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from './rollouts.ts';
import { TestCluster } from './test-cluster.ts';
import { Wire } from './wire.ts';

export const TO_CLUSTERS = 'kube-ripple.dev/replicate-to-clusters';
export const REGIONS = ['eu', 'us'];
export const BY_REGION = REGIONS.map((region) => ({
  name: region,
  clusterSelector: { matchLabels: { region } },
  batches: [1],
}));

/** Each member has joined through a wire that a test can cut. `config` may be a function. With `asInstalled`, each function runs alone, with its role. */
export function useMembers(config = {}, { asInstalled = false } = {}) {
  const world = {
    members: {},
    wires: {},
    join: (name, flags = [], member = name) =>
      world.hub.cli([
        'join',
        name,
        `--member-kubeconfig=${world.members[member].kubeconfig}`,
        `--server=${world.wires[member].url}`,
        ...flags,
      ]),
    /** `Ready`, `Unreachable` and so on, by name. */
    async states() {
      const { clusters } = JSON.parse((await world.hub.cli('clusters -o json')).stdout);
      return Object.fromEntries(clusters.map(({ name, state }) => [name, state]));
    },
    start: (options) => startSource(world, options),
  };
  let installed;
  beforeAll(async () => {
    for (const name of REGIONS) {
      world.members[name] = await TestCluster.start({ install: false, node: true });
      world.wires[name] = await Wire.to(world.members[name].plane.server);
    }
    world.config = {
      healthInterval: '200ms',
      groupSettle: '1s',
      ...(typeof config === 'function' ? await config() : config),
    };
    if (asInstalled) installed = await startInstalled({ controllers: false }, { config: world.config });
    world.hub = installed?.cluster ?? (await TestCluster.start({ controllers: false }));
    world.ripple = installed?.ripple ?? (await Ripple.start(world.hub.kubeconfig, { config: world.config }));
    for (const name of REGIONS)
      expect(await world.join(name, [`--labels=env=prod,region=${name}`])).toMatchObject({ code: 0 });
  }, 300_000);
  afterAll(async () => {
    if (!installed) await world.ripple?.stop();
    for (const wire of Object.values(world.wires)) wire.stop();
    await Promise.all([installed ?? world.hub, ...Object.values(world.members)].map((one) => one?.stop()));
  });
  return world;
}

/** A source in the hub, and in each member `shops` namespaces with a Deployment that reads it. Resolves when all are healthy. */
async function startSource(
  world,
  { policy, shops = 1, annotations = {}, workloads, members = REGIONS } = {},
) {
  const { hub } = world;
  const home = await hub.namespace('platform');
  const names = Array.from({ length: shops }, (_, index) => `${home}-${index}`);
  const places = members.flatMap((member) =>
    names.map((namespace) => ({ member, namespace, cluster: world.members[member] })),
  );
  const consent = {
    'kube-ripple.dev/accept-from': `hub/${home}`,
    'kube-ripple.dev/accept-images-from': `hub/${home}`,
  };
  for (const { cluster, namespace } of places)
    await cluster.create({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: namespace, annotations: consent },
    });
  if (policy) await hub.create(rolloutPolicy(home, { stages: BY_REGION, ...policy }));
  const marks = {
    'kube-ripple.dev/replicate-to': `${home}-*`,
    [TO_CLUSTERS]: 'env=prod',
    ...(policy ? { [ROLLOUT]: home } : { 'kapp.k14s.io/versioned': '' }),
    ...annotations,
  };
  await hub.create(configMap(home, 'conf', { mode: 'one' }, marks));
  const each = (read) => Promise.all(places.map(read));
  const rig = {
    home,
    names,
    places,
    marks,
    edit: (mode) => hub.patch('configmaps', home, 'conf', { data: { mode } }),
    command: (verb, flags = '') => hub.cli(`${verb} configmap/conf -n ${home} ${flags}`.trim()),
    record: () => hub.get(RECORDS, home, 'configmap-conf'),
    async phase() {
      const { metadata, status } = (await rig.record()) ?? {};
      return status?.observedGeneration === metadata?.generation
        ? `${status?.phase} ${status?.reason}`
        : undefined;
    },
    copies: () =>
      each(async ({ cluster, namespace }) => (await cluster.get('configmaps', namespace, 'conf'))?.data.mode),
    /** The modes that Pods have started with, as `eu/0 one`. */
    starts: () =>
      places.flatMap(({ member, namespace, cluster }) =>
        cluster.node.starts
          .filter((start) => start.namespace === namespace)
          .map(({ config }) => `${member}/${namespace.split('-').at(-1)} ${config.mode}`),
      ),
    startsWith: (mode) => [
      ...new Set(rig.starts().flatMap((start) => (start.endsWith(` ${mode}`) ? start.split(' ')[0] : []))),
    ],
    settled: () => rig.command('status', '--wait --healthy --timeout 2m'),
  };
  // Else each later sweep would serve it, and a waiting rollout would be read five times a second.
  onTestFinished(async () => {
    for (const wire of Object.values(world.wires)) wire.set('open');
    await hub.delete('configmaps', home, 'conf').catch(() => {});
    await each(({ cluster, namespace }) => cluster.delete('namespaces', namespace).catch(() => {}));
  });
  await expect.poll(rig.copies).toEqual(places.map(() => 'one'));
  for (const { cluster, namespace, member } of places)
    await cluster.create(workloads?.(namespace, member) ?? deployment(namespace, 'web', ['conf']));
  // Nothing tells the hub of a new workload there.
  await world.ripple.sweep('replicate');
  expect(await rig.settled()).toMatchObject({ code: 0 });
  return rig;
}
