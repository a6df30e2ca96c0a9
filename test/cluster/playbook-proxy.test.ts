import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../functions/catalog.ts';
import { startProxy } from '../../shared/operators/proxy/proxy.ts';
import { createRuntime, withContext } from '../../shared/runtime/context.ts';
import { scratchFile, scratchFolder, succeed } from '../support/commands.ts';
import { configMap, openCrd, secret } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({
  controllers: false,
  crds: [openCrd('shop.io', 'Till'), openCrd('shop.io', 'Chain', { scope: 'Cluster' })],
});
const APPLY = { 'content-type': 'application/apply-patch+yaml' };

async function proxied({ kind = 'Till', flags = {} } = {}) {
  const home = await cluster.namespace('home');
  const metadata = kind === 'Till' ? { namespace: home, name: 'main' } : { name: home };
  const owner = await cluster.create({ apiVersion: 'shop.io/v1', kind, metadata });
  const runtime = createRuntime(loadConfig({ env: {}, flags }), { kubeconfig: cluster.kubeconfig });
  const proxy = await withContext(runtime, (context) => startProxy(context, owner));
  onTestFinished(() => proxy.stop());
  const { clusters, users } = JSON.parse(proxy.kubeconfig);
  async function call(method, path, body = undefined, headers = {}) {
    const response = await fetch(new URL(clusters[0].cluster.server).origin + path, {
      method,
      headers: {
        authorization: `Bearer ${users[0].user.token}`,
        'content-type': 'application/json',
        ...headers,
      },
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    });
    return { ...(await response.json()), code: response.status };
  }
  const reference = { apiVersion: 'shop.io/v1', kind, name: metadata.name, uid: owner.metadata.uid };
  return { home, proxy, call, reference, maps: `/api/v1/namespaces/${home}/configmaps` };
}

test("a dependent gets an ownerReference in its owner's namespace, and annotations anywhere else", async () => {
  const { home, call, reference, maps } = await proxied();
  const near = await call('POST', maps, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { generateName: 'a-' },
  });
  expect([near.metadata.ownerReferences, near.metadata.annotations]).toEqual([[reference], undefined]);

  const made = await call('POST', '/api/v1/namespaces', { metadata: { name: `${home}-away` } });
  const far = await call('POST', `/api/v1/namespaces/${home}-away/configmaps`, configMap(undefined, 'a'));
  for (const { metadata } of [made, far]) {
    expect(metadata.ownerReferences).toBeUndefined();
    expect(metadata.annotations).toEqual({
      'operator-sdk/primary-resource': `${home}/main`,
      'operator-sdk/primary-resource-type': 'Till.shop.io',
    });
  }
});

test('a cluster-scoped owner is an ownerReference everywhere, and never twice', async () => {
  const { call, reference, maps } = await proxied({ kind: 'Chain' });
  for (const metadata of [{ name: 'bare' }, { name: 'marked', ownerReferences: [reference] }])
    expect((await call('POST', maps, { metadata })).metadata.ownerReferences).toEqual([reference]);
});

test("server-side apply marks what it creates, keeps the mark, and adopts nobody else's object", async () => {
  const { home, call, reference, maps } = await proxied();
  const apply = (name, data) =>
    call(
      'PATCH',
      `${maps}/${name}?fieldManager=play&force=true`,
      stringify(configMap(home, name, data)),
      APPLY,
    );
  expect((await apply('ours', { a: '1' })).metadata.ownerReferences).toEqual([reference]);
  expect(await apply('ours', { a: '2' })).toMatchObject({
    data: { a: '2' },
    metadata: { ownerReferences: [reference] },
  });
  expect((await call('PUT', `${maps}/ours`, configMap(home, 'ours'))).metadata.ownerReferences).toEqual([
    reference,
  ]);

  await cluster.create(configMap(home, 'theirs'));
  const theirs = await apply('theirs', { a: '1' });
  expect([theirs.data, theirs.metadata.ownerReferences]).toEqual([{ a: '1' }, undefined]);
});

test("kubectl works with the run's kubeconfig, in the owner's namespace", async () => {
  const { home, proxy, reference } = await proxied();
  const flags = [
    `--kubeconfig=${scratchFile('kubeconfig', proxy.kubeconfig)}`,
    `--cache-dir=${scratchFolder()}`,
  ];
  const input = JSON.stringify(configMap(undefined, 'applied'));
  await succeed(cluster.plane.tools('kubectl'), [...flags, 'apply', '-f', '-'], { input });
  expect((await cluster.get('configmaps', home, 'applied')).metadata.ownerReferences).toEqual([reference]);
});

test('reviews, subresources and errors pass as they are', async () => {
  const { home, call, maps } = await proxied();
  const spec = { resourceAttributes: { verb: 'get', resource: 'pods' } };
  expect(
    (await call('POST', '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', { spec })).status.allowed,
  ).toBe(true);
  const merge = { 'content-type': 'application/merge-patch+json' };
  const till = await call(
    'PATCH',
    `/apis/shop.io/v1/namespaces/${home}/tills/main/status`,
    { status: { a: 1 } },
    merge,
  );
  expect([till.status, till.metadata.ownerReferences]).toEqual([{ a: 1 }, undefined]);
  expect(await call('GET', `${maps}/absent`)).toMatchObject({ code: 404, reason: 'NotFound' });
});

test("the proxy wants the run's token, keeps to the settings, and makes nothing that it cannot mark", async () => {
  const { home, call, maps } = await proxied({ flags: { namespaces: ['home-*'], secrets: false } });
  expect((await call('GET', maps, undefined, { authorization: 'Bearer other' })).code).toBe(401);
  expect(
    await call('POST', '/api/v1/namespaces/default/configmaps', configMap('default', 'a')),
  ).toMatchObject({
    code: 403,
    message: 'kube-ripple: the namespaces setting leaves out default',
  });
  expect((await call('GET', `/api/v1/namespaces/${home}/secrets`)).code).toBe(403);
  expect(
    (await call('POST', maps, 'k8s', { 'content-type': 'application/vnd.kubernetes.protobuf' })).code,
  ).toBe(415);
});

test('the values of Secrets that a run reads or writes are cut out of what it says', async () => {
  const { home, proxy, call } = await proxied();
  await cluster.create(secret(home, 'read', { pin: 'was-read' }));
  await call('GET', `/api/v1/namespaces/${home}/secrets`);
  await call('POST', `/api/v1/namespaces/${home}/secrets`, {
    metadata: { name: 'Bad Name' },
    stringData: { pin: 'was-sent' },
  });
  expect(proxy.secrets.redact(`was-read ${btoa('was-read')} was-sent kept`)).toBe(
    '[secret] [secret] [secret] kept',
  );
});
