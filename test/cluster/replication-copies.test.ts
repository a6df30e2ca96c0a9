import { describe, expect, test } from 'vitest';
import { released } from '../../shared/copies/marks.ts';
import { configMap, encoded, secret } from '../support/objects.ts';
import { KEYS, LABELS, replicationOn, TO, withLabels } from '../support/replication.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ controllers: false, config: { trustedSources: ['platform-*'] } });
const sweep = (namespace) => ripple.sweep('replicate', { namespace });
const { hubAnd, dataOf, problemsOf, warningsOf, annotate } = replicationOn(cluster);
const A = { a: '1' };
const B = { a: '2' };

describe('what a copy holds', () => {
  test('just the CA of a TLS Secret, under another key, in an Opaque copy', async () => {
    const [hub, shop] = await hubAnd(1);
    const values = { 'ca.crt': 'ca', 'tls.crt': 'cert', 'tls.key': 'private' };
    await cluster.create({
      ...secret(hub, 'tls', values, { [TO]: shop, [KEYS]: 'ca.crt=root.pem' }),
      type: 'kubernetes.io/tls',
    });
    await expect.poll(dataOf('secrets', shop, 'tls')).toEqual(encoded({ 'root.pem': 'ca' }));
    expect((await cluster.get('secrets', shop, 'tls')).type).toBe('Opaque');

    await annotate('secrets', hub, 'tls', { [KEYS]: null });
    await expect
      .poll(() => cluster.get('secrets', shop, 'tls'))
      .toMatchObject({ type: 'kubernetes.io/tls', data: encoded(values) });
  });

  test('only allowed labels, and nothing by which a GitOps tool would prune it', async () => {
    const [hub, shop] = await hubAnd(1);
    const annotations = {
      [TO]: shop,
      [LABELS]: '*',
      'argocd.argoproj.io/tracking-id': 'x',
      'meta.helm.sh/release-name': 'x',
    };
    const labels = {
      role: 'repo-login',
      'app.kubernetes.io/instance': 'x',
      'kustomize.toolkit.fluxcd.io/name': 'x',
      'kube-ripple.dev/app': 'x',
    };
    await cluster.apply(withLabels(secret(hub, 'repo', A, annotations), labels));
    const metadata = async () => released(await cluster.get('secrets', shop, 'repo')).metadata;
    await sweep(hub);
    expect((await metadata()).labels).toEqual({ role: 'repo-login' });
    expect((await metadata()).annotations).toEqual({});

    await cluster.patch('secrets', shop, 'repo', {
      metadata: { labels: { team: 'web' }, annotations: { 'kube-ripple.dev/hold': '1' } },
    });
    await annotate('secrets', hub, 'repo', { [LABELS]: null });
    await expect.poll(async () => (await metadata()).labels).toEqual({ team: 'web' });
    expect((await metadata()).annotations).toEqual({ 'kube-ripple.dev/hold': '1' });
  });

  test('empty values and keys that JavaScript objects treat specially', async () => {
    const [hub, shop] = await hubAnd(1);
    const values = JSON.parse('{"empty": "", "__proto__": "p", "constructor": "c"}');
    await cluster.create(secret(hub, 'odd', A, { [TO]: shop }));
    await sweep(hub);
    await cluster.patch('secrets', hub, 'odd', { data: { ...encoded(values), a: null } });
    await sweep(hub);
    expect(Object.entries(await dataOf('secrets', shop, 'odd')())).toEqual(
      Object.entries(encoded(values)).sort(),
    );
  });
});

describe('repair', () => {
  test.each([
    ['its data is cleared', { data: null }],
    ['its labels are cleared too', { data: B, metadata: { labels: null } }],
    ['its annotations are cleared too', { data: B, metadata: { annotations: null } }],
  ])('a copy is restored when %s', async (_, patch) => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
    await expect.poll(dataOf('configmaps', shop, 'conf')).toEqual(A);
    await cluster.patch('configmaps', shop, 'conf', patch);
    await expect.poll(dataOf('configmaps', shop, 'conf')).toEqual(A);
  });

  test('a writer that keeps changing a copy is named on the source, and left alone for a while', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
    for (let round = 0; round <= 10; round++) {
      await expect.poll(dataOf('configmaps', shop, 'conf')).toEqual(A);
      await expect.poll(() => cluster.events(shop, 'conf')).toHaveLength(round);
      await cluster.patch('configmaps', shop, 'conf', { data: B });
    }
    await expect
      .poll(warningsOf(hub, 'conf'))
      .toEqual([expect.stringMatching(/^Conflict: .*test keeps changing/)]);
    expect(await dataOf('configmaps', shop, 'conf')()).toEqual(B);
  });

  test('a copy that was made immutable is replaced, with a warning', async () => {
    const [hub, shop] = await hubAnd(1);
    await cluster.create(configMap(hub, 'conf', A, { [TO]: shop }));
    await sweep(hub);
    await cluster.patch('configmaps', shop, 'conf', { immutable: true });
    await cluster.patch('configmaps', hub, 'conf', { data: B });
    await expect.poll(dataOf('configmaps', shop, 'conf')).toEqual(B);
    await expect.poll(warningsOf(hub, 'conf')).toEqual([expect.stringMatching(/^CopyReplaced: .*immutable/)]);
  });
});

describe('a taken name', () => {
  test('is never touched, and is adopted only if its owner asks', async () => {
    const [hub, shop] = await hubAnd(1);
    const foreign = await cluster.create(secret(shop, 'api-key', B));
    await cluster.create(secret(hub, 'api-key', A, { [TO]: shop }));
    await expect.poll(problemsOf('secrets', hub, 'api-key')).toContain(`${shop}: Conflict`);
    await expect
      .poll(warningsOf(hub, 'api-key'))
      .toEqual([expect.stringContaining(`Conflict: in ${shop}: the name is taken`)]);
    expect(await cluster.get('secrets', shop, 'api-key')).toEqual(foreign);

    await annotate('secrets', shop, 'api-key', { 'kube-ripple.dev/adopt-from': hub });
    await expect.poll(problemsOf('secrets', hub, 'api-key')).toBeUndefined();
    expect(await cluster.get('secrets', shop, 'api-key')).toMatchObject({
      data: encoded(A),
      metadata: { uid: foreign.metadata.uid },
    });
  });

  test('stays with the first source; the second is told, and gets it when the first lets go', async () => {
    const [first, shop] = await hubAnd(1);
    const second = await cluster.namespace('platform');
    await cluster.create(configMap(first, 'conf', A, { [TO]: shop }));
    await sweep(first);
    await cluster.create(configMap(second, 'conf', B, { [TO]: shop }));
    await expect.poll(problemsOf('configmaps', second, 'conf')).toContain('the copy of another source');
    expect(await dataOf('configmaps', shop, 'conf')()).toEqual(A);
    await annotate('configmaps', first, 'conf', { [TO]: null });
    await expect.poll(dataOf('configmaps', shop, 'conf')).toEqual(B);
    await expect.poll(problemsOf('configmaps', second, 'conf')).toBeUndefined();
  });
});
