import { createHash } from 'node:crypto';
import { workload } from './objects.ts';

export const ARTIFACTS = 'artifacts.kube-ripple.dev';
export const PUBLISHED = 'dev.kube-ripple.artifact.published';

export const sha = (seed) => `sha256:${createHash('sha256').update(String(seed)).digest('hex')}`;

/** So many seconds into a fixed day in the past. */
export const at = (seconds) => new Date(Date.UTC(2025, 0, 1, 0, 0, seconds)).toISOString();

export function artifact(namespace, name, spec, annotations = undefined) {
  const metadata = { namespace, name, annotations };
  return {
    apiVersion: 'kube-ripple.dev/v1',
    kind: 'Artifact',
    metadata,
    spec: { type: 'docker/image', ...spec },
  };
}

/** A namespace and a repository that no other test has, and the Artifact `web` for them. */
export async function openShop(cluster, ripple, follow = undefined) {
  const namespace = await cluster.namespace('shop');
  const name = `registry.example.com/${namespace}/web`;
  if (follow) await cluster.create(artifact(namespace, 'web', { name, follow }));
  const shop = {
    namespace,
    name,
    image: (tag, build = tag) => `${name}:${tag}@${sha(build)}`,
    /** Answers once the Artifact's status is up to date. */
    push: (tag, seconds, build = tag) =>
      ripple.send(
        'bind',
        PUBLISHED,
        { type: 'docker/image', name, reference: shop.image(tag, build) },
        { 'ce-time': at(seconds) },
      ),
    status: async (which = 'web') => (await cluster.get(ARTIFACTS, namespace, which)).status,
    reference: async () => (await shop.status())?.reference,
    ready: async (which = 'web') => (await shop.status(which))?.conditions?.[0],
    deploy: (app = 'web', image = name, options = {}) =>
      cluster.create(workload('Deployment', namespace, app, { container: { image }, ...options })),
    running: async (app = 'web') =>
      (await cluster.get('deployments.apps', namespace, app)).spec.template.spec.containers[0].image,
    /** `kube-ripple ARGS -n NAMESPACE` */
    cli: (args) => cluster.cli(`${args} -n ${namespace}`),
  };
  return shop;
}

/** The data of the Pub/Sub event for a message on Artifact Registry's topic. */
export function gcrMessage(payload, publishTime) {
  return { message: { data: Buffer.from(JSON.stringify(payload)).toString('base64'), publishTime } };
}

export function distributionEvent({
  action = 'push',
  host = 'registry.example.com',
  timestamp = at(1),
  ...target
}) {
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  return {
    action,
    timestamp,
    target: { mediaType, repository: 'team/web', digest: sha(1), ...target },
    request: { host },
  };
}
