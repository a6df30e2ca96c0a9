import { expect, test } from 'vitest';
import { configMap, openCrd } from '../support/objects.ts';
import { ownedBy, service, useSink } from '../support/sink.ts';
import { useWorld } from '../support/world.ts';

const sink = useSink();
const { cluster } = useWorld(async () => ({
  crds: ['AppService', 'Loner'].map((kind) => openCrd('app.example.com', kind, { version: 'v1alpha1' })),
  watches: `
- version: v1alpha1
  group: app.example.com
  kind: AppService
  sink: ${await sink.start()}
  manageStatus: False
  watchDependentResources: True
- version: v1alpha1
  group: app.example.com
  kind: Loner
  sink: ${sink.url}
  watchDependentResources: False
`,
}));

async function createOwner(kind, namespace) {
  const metadata = { namespace, name: 'web' };
  const owner = await cluster.create({
    apiVersion: 'app.example.com/v1alpha1',
    kind,
    metadata,
    spec: { size: 1 },
  });
  await expect.poll(() => sink.causesFor(owner)).toContain('create owner');
  return owner;
}

test('changing or deleting a dependent delivers reconcile.requested for its owner', async () => {
  const namespace = await cluster.namespace();
  const owner = await createOwner('AppService', namespace);
  await cluster.create(ownedBy(owner, service(namespace, 'web')));

  await cluster.patch('services', namespace, 'web', { spec: { ports: [{ port: 81 }] } });
  await expect.poll(() => sink.causesFor(owner)).toContain('update Service web');
  await cluster.delete('services', namespace, 'web');
  await expect.poll(() => sink.causesFor(owner)).toContain('delete Service web');

  const request = sink.requestsFor(owner).at(-1);
  expect(request.headers['ce-type']).toBe('dev.kube-ripple.reconcile.requested');
  expect(request.headers.authorization).toBeUndefined();
  const { apiVersion, kind, metadata } = owner;
  expect(request.owner).toEqual({ apiVersion, kind, namespace, name: 'web', uid: metadata.uid });
  expect(request.cause.dependent).toEqual({ apiVersion: 'v1', kind: 'Service', namespace, name: 'web' });
});

test('with watchDependentResources: False a dependent wakes nobody, but the owner still does', async () => {
  const namespace = await cluster.namespace();
  const [loner, witness] = [
    await createOwner('Loner', namespace),
    await createOwner('AppService', namespace),
  ];
  const shared = ownedBy(loner, configMap(namespace, 'shared', { a: '1' }));
  shared.metadata.ownerReferences.push(...ownedBy(witness, shared).metadata.ownerReferences);
  await cluster.create(shared);

  await cluster.patch('configmaps', namespace, 'shared', { data: { a: '2' } });
  await expect.poll(() => sink.causesFor(witness)).toContain('update ConfigMap shared');
  await cluster.delete('configmaps', namespace, 'shared');
  await expect.poll(() => sink.causesFor(witness)).toContain('delete ConfigMap shared');

  await cluster.patch('loners.app.example.com', namespace, 'web', { spec: { size: 2 } });
  await expect.poll(() => sink.causesFor(loner)).toContain('update owner');
  await cluster.delete('loners.app.example.com', namespace, 'web');
  await expect.poll(() => sink.causesFor(loner)).toContain('delete owner');
  expect(new Set(sink.causesFor(loner))).toEqual(new Set(['create owner', 'update owner', 'delete owner']));
});
