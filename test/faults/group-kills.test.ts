import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startGroup } from '../support/groups.ts';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';
import { seeded } from './random.ts';

const cluster = useCluster({ node: true });

test('no Pod starts with a pair that nobody released, though functions race and are killed', async () => {
  const random = seeded('group kills');
  const config = { healthInterval: '200ms', groupSettle: '1s', sweepInterval: '5s' };
  const startAlone = (name) => Ripple.start(cluster.kubeconfig, { config, args: [`--functions=${name}`] });
  const names = ['replicate,rollout', 'version', 'bind', 'bind,rollout'];
  const ripples = await Promise.all(names.map(startAlone));
  onTestFinished(() => Promise.all(ripples.map((ripple) => ripple.stop())));
  const rigs = await Promise.all([true, false].map((isCopied) => startGroup(cluster, { isCopied })));
  const releases = [
    ['2', '2'],
    ['crash', '3'],
    ['4', '4'],
    ['5', '4'],
    ['5', '6'],
  ];
  for (const [mode, tag] of releases) {
    await Promise.all(rigs.map((rig) => rig.release(mode, tag)));
    for (let kills = 0; kills < 3; kills++) {
      await sleep(random.next() * 2000);
      const at = Math.floor(random.next() * names.length);
      await ripples[at].stop();
      ripples[at] = await startAlone(names[at]);
    }
  }
  const released = ['1+1', ...releases.map((pair) => pair.join('+'))];
  for (const rig of rigs) {
    await expect.poll(rig.running).toEqual(['5+6', '5+6']);
    expect(rig.pairs().filter((pair) => !released.includes(pair))).toEqual([]);
  }
}, 300_000);
