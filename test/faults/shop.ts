import { pathOf } from '../../shared/kube/client/requests.ts';
import { parseResource } from '../../shared/kube/objects/key.ts';
import { configMap, deployment, secret, workload } from '../support/objects.ts';

// The small cluster that every fault test plays on: two sources in `hub`, copied to the namespaces labelled
// `tier=web`, versioned there and read by workloads.

export const SHOPS = ['red', 'blue', 'green'];
export const IMAGE = 'registry.example.com/web';
/** Every Secret value starts with this, so that a leak is easy to find. */
export const SECRET_MARK = 'hunter2-';
export const RESOURCES = [
  'configmaps',
  'secrets',
  'deployments.apps',
  'artifacts.kube-ripple.dev',
  'stagedrollouts.kube-ripple.dev',
  'replicatedconfigmaps.repl.k8s.isenberg.us',
];
/** An annotation on whatever a restore creates: which restore that was. */
export const BACKUP = 'example.com/backup';
export const RCM = RESOURCES.at(-1);

const shared = { 'kube-ripple.dev/replicate-to-matching': 'tier=web' };

export const conf = (data) =>
  configMap('hub', 'conf', data, {
    ...shared,
    'kapp.k14s.io/versioned': '',
    'kapp.k14s.io/num-versions': '1',
  });

export const login = (password) =>
  secret(
    'hub',
    'login',
    { password: SECRET_MARK + password },
    {
      ...shared,
      'strategy.spinnaker.io/versioned': 'true',
      'strategy.spinnaker.io/max-version-history': '1',
    },
  );

export const web = () =>
  deployment('red', 'web', [], {
    container: {
      image: `${IMAGE}:1.0.0`,
      envFrom: [{ configMapRef: { name: 'conf' } }, { secretRef: { name: 'login' } }],
    },
  });

export const mailer = () =>
  workload('Deployment', 'blue', 'mailer', {
    container: { env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'conf', key: 'a' } } }] },
  });

/** Somebody else's object, under a name that a source wants. */
export function foreign(namespace) {
  const object = configMap(namespace, 'conf', { a: 'mine', b: 'mine' });
  return { ...object, metadata: { ...object.metadata, labels: { foreign: 'yes' } } };
}

export async function createNamespaces(cluster) {
  for (const name of ['hub', ...SHOPS]) {
    await cluster.create({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name, annotations: { 'kube-ripple.dev/accept-from': 'hub' } },
    });
  }
}

export async function deleteAll(cluster, name, namespace) {
  const path = pathOf(await cluster.live.resolve(parseResource(name)), { namespace });
  await cluster.live.transport.send({ method: 'DELETE', path });
}

export async function empty(cluster) {
  const emptyOne = async (name) => {
    const listed = await cluster.live.listMetadata(parseResource(name));
    const places = new Set(listed.map(({ metadata }) => metadata.namespace));
    await Promise.all(
      [...places].map((place) => place?.startsWith('kube-') || deleteAll(cluster, name, place)),
    );
  };
  await Promise.all([...RESOURCES, 'events'].map(emptyOne));
  // Else the next history would go on with higher numbers.
  const metadata = { annotations: { 'kube-ripple.dev/numbered': null } };
  await Promise.all(['hub', ...SHOPS].map((name) => cluster.patch('namespaces', name, { metadata })));
}

/** Returns the model of what was made. */
export async function fill(cluster) {
  const spec = { name: IMAGE, follow: { semver: '^1' } };
  await Promise.all([
    ...SHOPS.map((name) =>
      cluster.patch('namespaces', name, {
        metadata: { labels: { tier: 'web', 'rcm-sync': name === 'red' ? 'true' : null } },
      }),
    ),
    ...[
      conf({ a: 'a0', b: 'b0' }),
      login('0'),
      web(),
      mailer(),
      foreign('green'),
      {
        apiVersion: 'kube-ripple.dev/v1',
        kind: 'Artifact',
        metadata: { namespace: 'red', name: 'web' },
        spec,
      },
      {
        apiVersion: 'repl.k8s.isenberg.us/v1',
        kind: 'ReplicatedConfigMap',
        metadata: { name: 'company' },
        spec: { data: { motto: '0' } },
      },
    ].map((object) => cluster.create(object)),
  ]);
  return {
    conf: { a: 'a0', b: 'b0' },
    login: '0',
    motto: '0',
    targets: new Set(SHOPS),
    synced: new Set(['red']),
    taken: new Set(['green']),
    pushed: [],
    /** The parts whose content may have gone away and come back. */
    returned: new Set(),
    /** The shops in which we may have had cause to delete a copy. */
    mayLose: new Set(),
    /** Those in which a webhook makes copies immutable, so that they must be made again. */
    frozen: new Set(),
  };
}

export const imageOf = (minor) => `${IMAGE}:1.${minor}.0@sha256:${String(minor).padStart(64, '0')}`;

export function push(minor) {
  const data = { type: 'docker/image', name: IMAGE, reference: imageOf(minor) };
  return (ripple) =>
    ripple.send('bind', 'dev.kube-ripple.artifact.published', data, { 'ce-time': new Date().toISOString() });
}
