import { expect, test } from 'vitest';
import { isReady } from '../../shared/workloads/health.ts';
import { useStagedWorld } from '../support/staged-world.ts';

const { cluster, ripple, start } = useStagedWorld({ healthInterval: '1s' });

test('in 50 namespaces a bad edit starts bad pods in one and is taken back, and a good edit reaches all in order', async () => {
  const { shops, edit, phase, copies, startsWith, command } = await start({
    count: 50,
    policy: { stages: [{ name: 'canary', batches: [1, '10%', '100%'] }] },
  });
  const before = ripple.writes.length;
  await edit({ mode: 'crash' });
  const waited = await command('status', '--wait');
  expect(waited).toMatchObject({
    code: 4,
    stderr: expect.stringContaining(`was rolled back: conf-ver-2 failed in ${shops[0]}: CrashLoopBackOff`),
  });
  // The command reads the Pods itself, so it may know before the record says so.
  await expect.poll(phase).toBe('RolledBack CrashLoopBackOff');
  expect([startsWith('crash'), new Set(await copies())]).toEqual([[shops[0]], new Set(['one'])]);
  expect(
    ripple.writes.slice(before).filter((write) => shops.slice(1).some((shop) => write.includes(shop))),
  ).toEqual([]);
  await expect.poll(async () => (await cluster.list('pods', shops[0])).map(isReady)).toEqual([true]);

  await edit({ mode: 'two' });
  expect((await command('status', '--wait --healthy')).code).toBe(0);
  const order = startsWith('two');
  expect([order[0], order.slice(1, 5).sort(), order.slice(5).sort()]).toEqual([
    shops[0],
    shops.slice(1, 5),
    shops.slice(5),
  ]);
  expect(
    await cluster.kubectl(`wait --for=condition=Complete sro/configmap-conf -n ${shops[0].slice(0, -4)}`),
  ).toContain('met');
});
