import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { REGIONS, useMembers } from '../support/members.ts';
import { Ripple } from '../support/ripple.ts';
import { seeded } from './random.ts';

const world = useMembers({ sweepInterval: '10s' });
const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 2) }, (_, index) => index + 1);

test.each(SEEDS)(
  'while members freeze, vanish and return and the hub is killed, a bad edit reaches one namespace, no copy is lost, and all catch up: seed %d',
  async (seed) => {
    const random = seeded(`members ${seed}`);
    const rig = await world.start({ policy: {}, shops: 2 });
    const uids = () =>
      Promise.all(
        rig.places.map(
          async ({ cluster, namespace }) =>
            (await cluster.get('configmaps', namespace, 'conf'))?.metadata.uid,
        ),
      );
    const before = await uids();
    const upset = async () => {
      if (random.chance(0.8))
        return world.wires[random.pick(REGIONS)].set(random.pick(['frozen', 'cut', 'open', 'open', 'open']));
      await world.ripple.stop();
      world.ripple = await Ripple.start(world.hub.kubeconfig, { config: world.config });
    };
    const edits = ['a', 'b', 'c', 'd'].map((name) => (random.chance(0.5) ? `crash ${name}` : name));
    for (const mode of [...edits, 'last']) {
      await rig.edit(mode);
      for (let step = 0; step < 3; step++) await sleep(random.next() * 2500).then(upset);
    }
    for (const wire of Object.values(world.wires)) wire.set('open');
    await expect.poll(rig.phase, { timeout: 180_000 }).toBe('Complete Complete');
    expect(await rig.settled()).toMatchObject({ code: 0 });
    expect([rig.startsWith('last').length, await uids()]).toEqual([4, before]);
    expect(rig.starts().filter((start) => start.includes('crash') && !start.startsWith('eu/0'))).toEqual([]);
    const { history } = (await rig.record()).spec;
    const rejected = history.filter(({ result }) => result === 'RolledBack');
    expect(rejected.filter(({ message }) => !message.includes('CrashLoopBackOff'))).toEqual([]);
  },
  400_000,
);
