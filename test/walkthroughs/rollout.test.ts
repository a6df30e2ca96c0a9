import { expect, test } from 'vitest';
import { fleet } from '../support/rollouts.ts';
import { useWorld } from '../support/world.ts';

const { cluster } = useWorld({ node: true, config: { healthInterval: '200ms' } });

test('a bad edit reaches one namespace and is taken back, and a good one reaches all', async () => {
  const { shops, edit, phase, copies, startsWith, settled } = await fleet(cluster, {
    count: 2,
    copiesFirst: true,
  });
  await expect.poll(copies).toEqual(['one', 'one']);
  expect((await settled()).code).toBe(0);
  await edit({ mode: 'crash' });
  await expect.poll(phase).toBe('RolledBack CrashLoopBackOff');
  await expect.poll(copies).toEqual(['one', 'one']);
  await edit({ mode: 'two' });
  await expect.poll(phase).toBe('Complete Complete');
  expect([startsWith('crash'), startsWith('two').sort()]).toEqual([[shops[0]], shops]);
});
