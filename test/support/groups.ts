// Config and an image that are released together, to two workloads beside them or to two shops.
import { artifact, ARTIFACTS } from './artifacts.ts';
import { configMap, deployment } from './objects.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from './rollouts.ts';

export const GROUP = 'kube-ripple.dev/rollout-group';
const IMAGE = 'example.com/web';

export async function startGroup(
  cluster,
  {
    isCopied = false,
    policy = {},
    isGrouped = true,
    optsInLast = false,
    options = {},
    withFlags = false,
  } = {},
) {
  const hub = await cluster.namespace('hub');
  const places = isCopied ? [`${hub}-0`, `${hub}-1`] : [hub];
  const consent = { 'kube-ripple.dev/accept-from': hub, 'kube-ripple.dev/accept-images-from': hub };
  for (const name of isCopied ? places : [])
    await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, annotations: consent } });
  await cluster.create(rolloutPolicy(hub, { stages: [{ name: 'all', batches: [1] }], ...policy }));
  const marks = {
    [ROLLOUT]: hub,
    ...(isGrouped && { [GROUP]: 'web' }),
    ...(isCopied && { 'kube-ripple.dev/replicate-to': `${hub}-*` }),
  };
  const first = optsInLast ? { ...marks, [ROLLOUT]: undefined, [GROUP]: undefined } : marks;
  const configs = { conf: { mode: '1' }, ...(withFlags && { flags: { flag: '1' } }) };
  const names = Object.keys(configs);
  for (const name of names) await cluster.create(configMap(hub, name, configs[name], first));
  await cluster.create(artifact(hub, 'web', { name: IMAGE, reference: `${IMAGE}:1` }, first));
  const settled = () => cluster.cli(`status -n ${hub} --wait --healthy --timeout 2m`);
  await settled();
  const workloads = isCopied ? places.map((place) => [place, 'web']) : ['a', 'b'].map((name) => [hub, name]);
  for (const [place, name] of workloads)
    await cluster.create(deployment(place, name, names, { ...options, container: { image: `${IMAGE}:1` } }));
  await settled();
  if (optsInLast) {
    for (const name of names)
      await cluster.patch('configmaps', hub, name, { metadata: { annotations: marks } });
    await cluster.patch(ARTIFACTS, hub, 'web', { metadata: { annotations: marks } });
    await settled();
  }
  const record = () => cluster.get(RECORDS, hub, 'group-web');
  const starts = () => cluster.node.starts.filter(({ namespace }) => places.includes(namespace));
  const setConfig = (mode) => cluster.patch('configmaps', hub, 'conf', { data: { mode } });
  const setImage = (tag) => cluster.patch(ARTIFACTS, hub, 'web', { spec: { reference: `${IMAGE}:${tag}` } });
  return {
    hub,
    places,
    workloads,
    record,
    settled,
    setConfig,
    setImage,
    release: async (mode, tag = mode) => void (await setConfig(mode), await setImage(tag)),
    annotate: (resource, name, annotations) =>
      cluster.patch(resource, hub, name, { metadata: { annotations } }),
    remove: () =>
      Promise.all([
        ...names.map((name) => cluster.delete('configmaps', hub, name)),
        cluster.delete(ARTIFACTS, hub, 'web'),
      ]),
    /** `config+tag` of every Pod that has started. */
    pairs: () =>
      starts()
        .filter(({ config }) => config.mode)
        .map(({ config, images }) => `${config.mode}+${images[0].split(':')[1]}`),
    /** What each workload's template has now. */
    running: () =>
      Promise.all(
        workloads.map(async ([place, name]) => {
          const { image, envFrom } = (await cluster.get('deployments.apps', place, name)).spec.template.spec
            .containers[0];
          return `${(await cluster.get('configmaps', place, envFrom[0].configMapRef.name)).data.mode}+${image.split(':')[1]}`;
        }),
      ),
    async phase() {
      const { metadata, status } = (await record()) ?? {};
      return status?.observedGeneration === metadata?.generation
        ? `${status?.phase} ${status?.reason}`
        : undefined;
    },
  };
}
