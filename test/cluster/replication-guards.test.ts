import { once } from 'node:events';
import { createServer } from 'node:https';
import { generate } from 'selfsigned';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { configMap, encoded, secret } from '../support/objects.ts';
import {
  ACCEPT,
  KEYS,
  LABELS,
  MATCHING,
  RCM,
  replicatedConfigMap,
  replicationOn,
  TO,
  withLabels,
} from '../support/replication.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

// No forwarder and no controllers: each test says which events arrive, and every request is the product's.
const cluster = useCluster({ controllers: false });
const { hubAnd, dataOf, problemsOf, warningsOf, annotate } = replicationOn(cluster);
const A = { a: '1' };
const B = { a: '2' };
let proxy;
let ripple;

beforeAll(async () => {
  proxy = await ApiProxy.start(cluster);
  ripple = await Ripple.start(proxy.kubeconfig, { forward: false });
});
afterAll(async () => {
  await ripple?.stop();
  proxy?.stop();
});

/** Delivers one event, which must succeed, and returns the requests that it cost. */
async function deliver(resource, namespace, name, verb = 'update') {
  proxy.calls = [];
  expect((await ripple.changed('replicate', resource, { namespace, name, verb })).status).toBeLessThan(300);
  return proxy.calls;
}
const sweep = (namespace = undefined) => ripple.sweep('replicate', { namespace });

describe('tenants', () => {
  test('nothing on a source gets it into a namespace that did not agree', async () => {
    const [hub, other] = [await cluster.namespace('hub'), await cluster.namespace('other')];
    await annotate('namespaces', hub, { [ACCEPT]: '*' });
    await cluster.create(configMap(other, 'egress', B, { 'kube-ripple.dev/adopt-from': hub }));
    const claims = {
      [TO]: other,
      [ACCEPT]: '*',
      'kube-ripple.dev/copy': `ReplicatedConfigMap/egress in ${other}`,
    };
    await cluster.create(
      withLabels(configMap(hub, 'egress', A, claims), { 'kube-ripple.dev/copy-from': 'ReplicatedConfigMap' }),
    );
    await sweep();
    expect(await dataOf('configmaps', other, 'egress')()).toEqual(B);
    expect(await problemsOf('configmaps', hub, 'egress')()).toContain(`${other}: NotAccepted`);
    expect(await warningsOf(hub, 'egress')()).toEqual([expect.stringContaining(`add that to ${ACCEPT}`)]);
    await annotate('namespaces', hub, { [ACCEPT]: null });
  });

  test("nothing on a receiver's object gets data out of a source that does not target it", async () => {
    const [hub, shop, cloner, asker, forger] = await hubAnd(4);
    await cluster.create(secret(hub, 'login', A, { [TO]: shop }));
    await sweep(hub);
    const { labels, annotations } = (await cluster.get('secrets', shop, 'login')).metadata;
    const clone = await cluster.create(withLabels(secret(cloner, 'login', B, annotations), labels));
    const asks = {
      'kube-ripple.dev/adopt-from': hub,
      'replicator.v1.mittwald.de/replicate-from': `${hub}/login`,
      'reflector.v1.k8s.emberstack.com/reflects': `${hub}/login`,
    };
    const asking = await cluster.create(withLabels(secret(asker, 'login', B, asks), labels));
    await cluster.create(secret(forger, 'login', B, { 'kube-ripple.dev/copy': `${hub}/login in ${forger}` }));
    await sweep();
    expect(await cluster.get('secrets', cloner, 'login')).toEqual(clone);
    expect(await cluster.get('secrets', asker, 'login')).toEqual(asking);
    expect(await cluster.get('secrets', forger, 'login')).toBeUndefined();
  });

  test('a copy is never a source', async () => {
    const [hub, shop, third] = await hubAnd(2);
    await annotate('namespaces', third, { [ACCEPT]: shop });
    await cluster.create(secret(hub, 'login', A, { [TO]: shop }));
    await sweep(hub);
    await annotate('secrets', shop, 'login', { [TO]: third });
    await sweep(shop);
    expect(await cluster.get('secrets', third, 'login')).toBeUndefined();
    expect(await warningsOf(shop, 'login')()).toEqual([expect.stringContaining('a copy is never a source')]);
  });

  test.each([
    ['token', 'kubernetes.io/service-account-token'],
    ['bootstrap', 'bootstrap.kubernetes.io/token'],
    ['release', 'helm.sh/release.v1'],
    ['sh.helm.release.v1.web.v1', 'Opaque'],
    ['login-ver-9', 'Opaque'],
    ['login-v009', 'Opaque'],
  ])('the Secret %s of type %s is refused', async (name, type) => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create({
      ...secret(hub, name, A, { [TO]: shop, 'kubernetes.io/service-account.name': 'x' }),
      type,
    });
    await deliver('secrets', hub, name);
    expect(await cluster.names('secrets', shop)).toEqual([]);
    expect(await problemsOf('secrets', hub, name)()).toContain('not replicated');
  });

  test('what deploy made is not overwritten, even if it asks', async () => {
    const [hub, shop] = await hubAnd(1);
    const made = withLabels(configMap(shop, 'conf', B, { 'kube-ripple.dev/adopt-from': hub }), {
      'kube-ripple.dev/app': 'web',
    });
    await cluster.create(made);
    await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
    await sweep(hub);
    expect(await dataOf('configmaps', shop, 'conf')()).toEqual(B);
  });
});

describe('bad input', () => {
  test.each([
    [TO, 'team-[a'],
    [TO, 'team-.*'],
    [MATCHING, 'tier in (web'],
    [MATCHING, ' '],
    [KEYS, 'a=b=c'],
    [KEYS, 'missing'],
    [LABELS, 'a b'],
  ])('%s: "%s" gives one Warning and leaves the copies as they are', async (name, value) => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
    await deliver('configmaps', hub, 'conf');
    const before = await cluster.get('configmaps', shop, 'conf');
    await cluster.patch('configmaps', hub, 'conf', { data: B, metadata: { annotations: { [name]: value } } });
    await deliver('configmaps', hub, 'conf');
    await deliver('configmaps', shop, 'conf');
    expect(await cluster.get('configmaps', shop, 'conf')).toEqual(before);
    expect(await warningsOf(hub, 'conf')()).toEqual([
      expect.stringContaining(`InvalidReplication: ${name}: `),
    ]);

    await annotate('configmaps', hub, 'conf', { [name]: null, [TO]: shop });
    await deliver('configmaps', hub, 'conf');
    expect(await dataOf('configmaps', shop, 'conf')()).toEqual(B);
    expect(await problemsOf('configmaps', hub, 'conf')()).toBeUndefined();
  });

  test('a malformed consent gives one Warning on the Namespace and leaves its copies as they are', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
    await sweep(hub);
    await annotate('namespaces', shop, { [ACCEPT]: `${hub};other` });
    await cluster.patch('configmaps', hub, 'conf', { data: B });
    await sweep(hub);
    await sweep(shop);
    expect(await dataOf('configmaps', shop, 'conf')()).toEqual(A);
    expect(await warningsOf('default', shop)()).toEqual([
      expect.stringContaining(`InvalidConsent: ${ACCEPT}: `),
    ]);
  });
});

/** A webhook on loopback that rejects Secrets in one namespace, quoting them, in other words each time. */
async function rejectSecretsIn(namespace) {
  const altNames = [{ type: 7, ip: '127.0.0.1' }];
  const pems = await generate([{ name: 'commonName', value: 'webhook' }], {
    keySize: 2048,
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames }],
  });
  const server = createServer({ key: pems.private, cert: pems.cert }, async (request, response) => {
    const {
      apiVersion,
      kind,
      request: asked,
    } = JSON.parse(Buffer.concat(await request.toArray()).toString());
    const status = { message: `${asked.uid}: no ${JSON.stringify(asked.object.data)}` };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion, kind, response: { uid: asked.uid, allowed: false, status } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const webhook = {
    name: 'strict.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(pems.cert) },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
  };
  const metadata = { name: namespace };
  await cluster.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata,
    webhooks: [webhook],
  });
  const probe = () => cluster.create(secret(namespace, `probe-${Date.now()}`)).catch(String);
  await expect.poll(probe).toContain('denied');
}

test('a terminating namespace, a full quota and a rejecting webhook hold up no other target', async () => {
  const [hub, first, leaving, full, strict, last] = await hubAnd(5);
  await cluster.delete('namespaces', leaving);
  const hard = { secrets: '0' };
  await cluster.create({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { namespace: full, name: 'none' },
    spec: { hard },
  });
  await cluster.patch('resourcequotas', full, 'none/status', { status: { hard, used: hard } });
  await expect
    .poll(() => cluster.create(secret(full, `probe-${Date.now()}`)).catch(String))
    .toContain('quota');
  await rejectSecretsIn(strict);
  const values = { password: 'do-not-show' };
  await cluster.create(secret(hub, 'login', values, { [MATCHING]: `hub=${hub}` }));

  await deliver('secrets', hub, 'login');
  for (const one of [first, last]) expect(await dataOf('secrets', one, 'login')()).toEqual(encoded(values));
  const problems = await problemsOf('secrets', hub, 'login')();
  expect(problems.split('\n')).toEqual([
    expect.stringMatching(`^${full}: Rejected: .*exceeded quota: none`),
    expect.stringMatching(`^${strict}: Rejected: .*strict.example.com`),
  ]);
  const told = JSON.stringify([problems, ripple.logs, await cluster.list('events', hub)]);
  expect(told).not.toMatch(new RegExp(`do-not-show|${encoded(values).password}`));
  const again = await ripple.changed('replicate', 'secrets', { namespace: hub, name: 'login' });
  expect(again.body.revisits).toMatchObject([{ key: { namespace: hub, name: 'login' } }]);

  await cluster.delete('resourcequotas', full, 'none');
  await cluster.delete('validatingwebhookconfigurations.admissionregistration.k8s.io', strict);
  await expect.poll(() => sweep(hub).then(problemsOf('secrets', hub, 'login'))).toBeUndefined();
});

describe('lost events and failures', () => {
  test('a sweep repairs a missed edit and a missed withdrawal, and the next one writes nothing', async () => {
    const [hub, shop] = await hubAnd(1);
    for (const name of ['edited', 'withdrawn']) await cluster.create(configMap(hub, name, A, { [TO]: shop }));
    await sweep();
    await cluster.patch('configmaps', hub, 'edited', { data: B });
    await cluster.patch('configmaps', hub, 'withdrawn', { metadata: { labels: null, annotations: null } });
    await sweep();
    expect(await cluster.list('configmaps', shop)).toMatchObject([{ metadata: { name: 'edited' }, data: B }]);
    proxy.calls = [];
    await sweep();
    expect(proxy.writes.map(({ path }) => path)).toEqual([]);
  });

  test('a source that is deleted and made again within grace keeps its copies, annotated at first or not', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create({ ...secret(hub, 'cert', A, { [TO]: shop }), immutable: true });
    await deliver('secrets', hub, 'cert', 'create');
    const { uid, annotations } = (await cluster.get('secrets', shop, 'cert')).metadata;
    await cluster.delete('secrets', hub, 'cert');
    await deliver('secrets', hub, 'cert', 'delete');
    await cluster.create({ ...secret(hub, 'cert', B), immutable: true });
    await sweep(hub);
    expect((await cluster.get('secrets', shop, 'cert')).metadata.annotations).toHaveProperty([
      'kube-ripple.dev/orphaned-at',
    ]);
    await annotate('secrets', hub, 'cert', { [TO]: shop });
    await deliver('secrets', hub, 'cert');
    const copy = await cluster.get('secrets', shop, 'cert');
    expect(copy).toMatchObject({ data: encoded(B), metadata: { uid } });
    expect(Object.keys(copy.metadata.annotations)).toEqual(Object.keys(annotations));
  });

  test('a source that cannot be read is not taken for gone', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
    await sweep(hub);
    proxy.calls = [];
    proxy.intercept = ({ path }) => (path.endsWith(`${hub}/configmaps/conf`) ? 500 : undefined);
    onTestFinished(() => (proxy.intercept = undefined));
    expect((await ripple.changed('replicate', 'configmaps', { namespace: shop, name: 'conf' })).status).toBe(
      500,
    );
    expect(proxy.writes).toEqual([]);
  });

  test.each([0, 1, 2, 3])(
    'an invocation that is cut off after %i writes is finished by the next',
    async (allowed) => {
      const [hub, ...shops] = await hubAnd(2);
      const refusing = await cluster.namespace('refusing', { labels: { hub } });
      await cluster.create(configMap(hub, 'conf', A, { [MATCHING]: `hub=${hub}` }));
      let writes = 0;
      proxy.intercept = ({ method }) =>
        (writes += method === 'GET' ? 0 : 1) > allowed ? 'reset' : undefined;
      const cut = await ripple.changed('replicate', 'configmaps', { namespace: hub, name: 'conf' });
      proxy.intercept = undefined;
      expect(cut.status).toBe(500);
      await deliver('configmaps', hub, 'conf');
      for (const shop of shops) expect(await dataOf('configmaps', shop, 'conf')()).toEqual(A);
      expect(await problemsOf('configmaps', hub, 'conf')()).toMatch(
        new RegExp(`^${refusing}: NotAccepted: [^\n]+$`),
      );
    },
  );

  test('invocations that race with edits leave every copy, and the status, on the last edit', async () => {
    const [hub, ...shops] = await hubAnd(6);
    await cluster.create(replicatedConfigMap(hub, { namespaceSelector: { matchLabels: { hub } } }));
    const untilDone = async (resource, change) => {
      while ((await ripple.changed('replicate', resource, change)).status >= 300);
    };
    const racing = [];
    for (const [edit, shop] of shops.entries()) {
      await cluster.patch(RCM, hub, { spec: { data: { edit: String(edit) } } });
      racing.push(untilDone(RCM, { name: hub }), untilDone('namespaces', { name: shop }));
    }
    await Promise.all(racing);
    for (const shop of shops) expect(await dataOf('configmaps', shop, hub)()).toEqual({ edit: '5' });
    expect((await cluster.get(RCM, hub)).status).toMatchObject({ namespaces: shops, observedGeneration: 7 });
  });
});

test('an event on one copy or one Namespace reads and writes that namespace alone, however many there are', async () => {
  const costs = [];
  for (const count of [2, 40]) {
    const [hub, shop] = await hubAnd(count);
    await cluster.create(configMap(hub, 'conf', A, { [MATCHING]: `hub=${hub}` }));
    await cluster.create(replicatedConfigMap(hub, { data: A, namespaceSelector: { matchLabels: { hub } } }));
    await sweep();
    await cluster.patch('configmaps', shop, 'conf', { data: B });
    const repair = await deliver('configmaps', shop, 'conf');
    const late = await cluster.namespace('late', { labels: { hub }, annotations: { [ACCEPT]: hub } });
    const arrival = await deliver('namespaces', undefined, late, 'create');
    expect(await dataOf('configmaps', shop, 'conf')()).toEqual(A);
    expect(await cluster.names('configmaps', late)).toEqual(['conf', hub]);
    expect(proxy.writes).toHaveLength(3);
    // The only cluster-wide lists are those of the sources.
    const wide = [...repair, ...arrival].filter(({ path }) => /^\/api\/v1\/\w+$/.test(path));
    expect(wide.filter(({ url }) => !url.includes('replication-source'))).toEqual([]);
    costs.push([repair.length, arrival.length]);
  }
  expect(costs[1]).toEqual(costs[0]);
});

test('a fan-out does not come back as events', async () => {
  const [hub, ...shops] = await hubAnd(8);
  const forwarding = await Ripple.start(proxy.kubeconfig, { config: { logLevel: 'debug' } });
  onTestFinished(() => forwarding.stop());
  await expect
    .poll(() => forwarding.logs.some((line) => line.function === 'replicate' && line.sweep === 'done'))
    .toBe(true);
  proxy.calls = [];
  await cluster.create(configMap(hub, 'echo', A, { [MATCHING]: `hub=${hub}` }));
  for (const shop of shops) await expect.poll(dataOf('configmaps', shop, 'echo')).toEqual(A);
  await cluster.patch('configmaps', hub, 'echo', { data: B });
  for (const shop of shops) await expect.poll(dataOf('configmaps', shop, 'echo')).toEqual(B);
  // Events come in order, so once this source is served, any echo would have been too.
  await cluster.create(configMap(hub, 'after', A, { [TO]: shops[0] }));
  await expect.poll(dataOf('configmaps', shops[0], 'after')).toEqual(A);
  const copyReads = proxy.calls.filter(
    ({ method, path }) => method === 'GET' && /-to-\w+\/configmaps\/echo$/.test(path),
  );
  expect(copyReads.map(({ path }) => path)).toEqual([]);
});
