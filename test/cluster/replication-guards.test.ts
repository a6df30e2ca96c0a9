import { describe, expect, test } from 'vitest';
import { configMap, secret } from '../support/objects.ts';
import { useProxiedReplicate } from '../support/proxied-replicate.ts';
import { ACCEPT, KEYS, LABELS, MATCHING, replicationOn, TO, withLabels } from '../support/replication.ts';

const { cluster, deliver, sweep } = useProxiedReplicate();
const { hubAnd, dataOf, problemsOf, warningsOf, annotate } = replicationOn(cluster);
const A = { a: '1' };
const B = { a: '2' };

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
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace: hub, name: 'x' },
    });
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
