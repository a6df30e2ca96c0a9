import { expect, test } from 'vitest';
import { artifact, ARTIFACTS, openShop } from '../support/artifacts.ts';
import { configMap, workload } from '../support/objects.ts';
import { useWorld } from '../support/world.ts';

const { cluster } = useWorld();

const NGINX = 'gcr.io/my-images/nginx';
const FIRST = `${NGINX}@sha256:0cce25b9a55`;
const SECOND = `${NGINX}@sha256:7be1f04d3c2`;

test("a Deployment's image and ConfigMap are bound as Spinnaker binds them, short digest and all", async () => {
  const { namespace, status } = await openShop(cluster);
  const volumes = [{ name: 'settings', configMap: { name: 'configmap' } }];
  await cluster.create(
    configMap(namespace, 'configmap', { workers: '1' }, { 'strategy.spinnaker.io/versioned': 'true' }),
  );
  await expect.poll(() => cluster.names('configmaps', namespace)).toContain('configmap-v000');
  await cluster.patch('configmaps', namespace, 'configmap', { data: { workers: '2' } });
  await cluster.apply([
    workload('Deployment', namespace, 'nginx-deployment', { container: { image: NGINX }, pod: { volumes } }),
    artifact(namespace, 'nginx', { name: NGINX, reference: FIRST }),
  ]);
  const bound = { containers: [{ image: FIRST }], volumes: [{ configMap: { name: 'configmap-v001' } }] };
  const pods = async (resource) =>
    (await cluster.list(resource, namespace)).map(({ spec }) => spec.template.spec);
  await expect.poll(() => pods('deployments.apps')).toMatchObject([bound]);
  await expect
    .poll(async () => (await pods('replicasets.apps')).map(({ containers }) => containers[0].image))
    .toContain(FIRST);
  await expect
    .poll(() => status('nginx'))
    .toMatchObject({
      reference: FIRST,
      workloads: ['Deployment/nginx-deployment'],
      conditions: [{ type: 'Ready', status: 'True', reason: 'Pinned' }],
    });
});

test('a new pin rolls out, a rollback takes it back, and what a pause held up follows its end', async () => {
  const shop = await openShop(cluster);
  const pin = (reference) => cluster.patch(ARTIFACTS, shop.namespace, 'web', { spec: { reference } });
  await cluster.create(artifact(shop.namespace, 'web', { name: NGINX, reference: FIRST }));
  await shop.deploy('web', NGINX);
  await expect.poll(shop.running).toBe(FIRST);
  await pin(SECOND);
  await expect.poll(shop.running).toBe(SECOND);
  await shop.cli('rollback artifact/web');
  await expect.poll(shop.running).toBe(FIRST);

  await cluster.cli('pause --all');
  await shop.cli('resume artifact/web');
  expect((await cluster.cli('resume --all')).stdout).toBe('kube-ripple resumed\n');
  await expect.poll(shop.running).toBe(SECOND);
});
