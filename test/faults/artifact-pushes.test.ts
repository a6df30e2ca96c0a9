import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ApiProxy } from '../support/api-proxy.ts';
import { artifact, at, openShop, PUBLISHED } from '../support/artifacts.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ controllers: false });
let proxy;
let ripple;

const start = (config = {}) => Ripple.start(proxy.kubeconfig, { forward: false, config });
const open = (through = ripple) => openShop(cluster, through, { tag: 'main' });
const isStatusPatch = ({ method, path }) => method === 'PATCH' && path.endsWith('/artifacts/web/status');
const publish = (through, reference, seconds) =>
  through.send('bind', PUBLISHED, { type: 'docker/image', reference }, { 'ce-time': at(seconds) });

beforeAll(async () => {
  proxy = await ApiProxy.start(cluster);
  ripple = await start();
});
afterEach(() => void (proxy.intercept = proxy.onAnswered = undefined));
afterAll(async () => {
  await ripple?.stop();
  proxy?.stop();
});

test('pushes that race end at the newest, and the history never steps back', async () => {
  const shop = await open();
  const builds = [7, 2, 11, 5, 12, 1, 9, 3, 10, 4, 8, 6, 12, 2];
  await Promise.all(
    builds.map((build) => expect.poll(async () => (await shop.push('main', build, build)).status).toBe(200)),
  );
  const { reference, history, pushes } = await shop.status();
  expect(reference).toBe(shop.image('main', 12));
  expect(pushes).toHaveLength(12);
  const ranks = history.map((entry) => pushes.findIndex((push) => push.reference === entry.reference));
  expect(ranks).toEqual([...new Set(ranks)].sort((one, other) => one - other));
});

test('after a crash between noting a push and acting on it, a sweep finishes the work', async () => {
  const doomed = await start();
  const shop = await open(doomed);
  proxy.onAnswered = (call) => isStatusPatch(call) && doomed.stop();
  await expect(shop.push('main', 1)).rejects.toThrow();
  proxy.onAnswered = undefined;
  expect(await shop.status()).toEqual({ pushes: [expect.objectContaining({ tag: 'main' })] });
  await ripple.sweep('bind', { namespace: shop.namespace });
  expect(await shop.status()).toMatchObject({ reference: shop.image('main'), sequence: 1 });
});

test('a write whose answer is lost counts once', async () => {
  const shop = await open();
  let patches = 0;
  proxy.intercept = (call) => (isStatusPatch(call) && ++patches % 2 === 1 ? 'lose-answer' : undefined);
  await expect.poll(async () => (await shop.push('main', 1)).status).toBe(200);
  expect(patches).toBeGreaterThan(1);
  expect(await shop.status()).toMatchObject({ sequence: 1, history: [{ reference: shop.image('main') }] });
});

test('one namespace that fails does not keep a push from the others, and the push is asked for again', async () => {
  const shop = await open();
  const other = await openShop(cluster, ripple);
  await cluster.create(artifact(other.namespace, 'web', { name: shop.name, follow: { tag: 'main' } }));
  proxy.intercept = (call) => (isStatusPatch(call) && call.path.includes(shop.namespace) ? 503 : undefined);
  expect((await shop.push('main', 1)).status).toBe(500);
  expect([await shop.reference(), await other.reference()]).toEqual([undefined, shop.image('main')]);
  proxy.intercept = undefined;
  expect((await shop.push('main', 1)).status).toBe(200);
  expect(await shop.reference()).toBe(shop.image('main'));
});

test('a push writes nothing in a dry run, or outside the allowed namespaces', async () => {
  const shop = await open();
  const [dry, confined] = await Promise.all([start({ dryRun: true }), start({ namespaces: ['elsewhere'] })]);
  onTestFinished(() => Promise.all([dry.stop(), confined.stop()]));
  expect((await publish(dry, shop.image('main'), 1)).body.followedBy).toEqual([`${shop.namespace}/web`]);
  await expect.poll(() => dry.logs.some(({ message }) => /^would .*: now registry/.test(message))).toBe(true);
  expect((await publish(confined, shop.image('main'), 1)).body.followedBy).toEqual([]);
  expect(await shop.status()).toBeUndefined();
});
