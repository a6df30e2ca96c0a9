import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ensureTools } from '../../infra/local/tools.ts';
import { ANSIBLE } from '../../infra/local/toolsets.ts';
import { parseYaml } from '../../shared/kube/yaml/read.ts';
import { ROOT, scratchFolder } from '../support/commands.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

const EXAMPLE = join(ROOT, 'examples/app-service');
const read = (name) => readFileSync(join(EXAMPLE, name), 'utf8');
const cluster = useCluster({ crds: [parseYaml(read('crd.yaml'), 'crd.yaml')] });
const OWNERS = 'appservices.app.example.com';

async function operate(options) {
  const namespace = await cluster.namespace();
  const ansiblePlaybook = (await ensureTools(ANSIBLE))('ansible-playbook');
  const config = {
    ansiblePlaybook,
    namespaces: [namespace],
    stateNamespace: namespace,
    playbookArtifacts: scratchFolder(),
  };
  await cluster.apply(read('app-service.yaml'), '-n', namespace);
  const ripple = await Ripple.start(cluster.kubeconfig, { ...options, config });
  onTestFinished(() => ripple.stop('SIGTERM'));
  const get = (resource) => cluster.get(resource, namespace, 'storefront');
  await expect.poll(() => get('services')).toBeDefined();
  return { namespace, ripple, get };
}

const runLeases = (namespace) =>
  cluster.names('leases.coordination.k8s.io', namespace, 'kube-ripple.dev/lease=run');

test('the example runs as it is: dependents are put back, bind keeps out, and they go with their owner', async () => {
  const { namespace, ripple, get } = await operate({
    watches: join(EXAMPLE, 'watches.yaml'),
    env: { RIPPLE_TOKEN: '' },
  });
  const { apiVersion, kind, metadata } = await get(OWNERS);
  const reference = { apiVersion, kind, name: 'storefront', uid: metadata.uid };
  expect((await get('services')).metadata.ownerReferences).toEqual([reference]);
  expect((await get('deployments.apps')).metadata.ownerReferences).toEqual([reference]);

  await cluster.create({
    apiVersion: 'kube-ripple.dev/v1',
    kind: 'Artifact',
    metadata: { namespace, name: 'nginx' },
    spec: { type: 'docker/image', name: 'nginx', reference: 'nginx:1.28' },
  });
  await cluster.delete('services', namespace, 'storefront');
  await cluster.kubectl(`scale deployment storefront --replicas=7 -n ${namespace}`);
  await expect.poll(async () => (await get('services'))?.spec.ports[0].port).toBe(8080);
  await expect.poll(async () => (await get('deployments.apps')).spec.replicas).toBe(2);

  await expect.poll(() => ripple.logs.some(({ cause }) => cause?.reason === 'dependent')).toBe(true);

  await ripple.sweep('bind');
  expect(await cluster.list('replicasets.apps', namespace)).toHaveLength(1);
  expect(ripple.writes.filter((write) => write.includes('deployments'))).toEqual([]);
  expect((await get(OWNERS)).status).toBeUndefined();

  await cluster.delete(OWNERS, namespace, 'storefront');
  await expect
    .poll(() => Promise.all([get('services'), get('deployments.apps')]))
    .toEqual([undefined, undefined]);
});

test('with watchDependentResources: False a deleted Service stays away until the period', async () => {
  const watches = read('watches.yaml').replace('True', 'False').replace('5s', '1h');
  const { namespace, ripple, get } = await operate({ watches, cwd: EXAMPLE });
  await expect.poll(() => ripple.logs.some(({ run }) => run === 'succeeded')).toBe(true);
  await expect.poll(() => runLeases(namespace)).toEqual([]);

  await cluster.delete('services', namespace, 'storefront');
  await ripple.changed('requeue', 'services', { verb: 'delete', namespace, name: 'storefront' });
  expect(await get('services')).toBeUndefined();

  const annotations = { 'ansible.sdk.operatorframework.io/reconcile-period': '1s' };
  await cluster.patch(OWNERS, namespace, 'storefront', { metadata: { annotations } });
  await expect.poll(() => get('services')).toBeDefined();
  const reasons = ripple.logs.flatMap(({ cause }) => cause?.reason ?? []);
  expect(reasons).toEqual(['owner']);
});
