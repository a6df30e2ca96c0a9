import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Ripple } from '../support/ripple.ts';
import { useCluster } from '../support/world.ts';
import { ACTIONS } from './actions.ts';
import { checkEveryMoment } from './invariants.ts';
import { Journal } from './journal.ts';
import { checkModel } from './model.ts';
import { seeded } from './random.ts';
import { createNamespaces, fill } from './shop.ts';

// The real forwarder, with its timer off: only events and the sweeps at start and after a gap can mend things.
const cluster = useCluster({ controllers: false });
const start = () => Ripple.start(cluster.kubeconfig, { config: { sweepInterval: 0 } });
const random = seeded('kills');
let ripple: Ripple;
let journal: Journal;
let model;
let step = 0;

beforeAll(async () => {
  await createNamespaces(cluster);
  journal = await Journal.start(cluster);
  model = await fill(cluster);
  ripple = await start();
});
afterAll(() => {
  journal?.stop();
  return ripple?.stop();
});

async function edit(times = 1) {
  for (let time = 0; time < times; time++) {
    await ACTIONS[random.pick(['editA', 'editB', 'editLogin', 'editCompany'])]({
      cluster,
      model,
      random,
      step: ++step,
    });
  }
}

/** Keeps editing until the product is seen in the middle of its work. */
async function untilBusy() {
  for (const before = ripple.writes.length; ripple.writes.length < before + 5; await sleep(10)) await edit();
}

const converged = () =>
  expect.poll(() => checkModel(cluster, model).then(() => 'as the model says')).toBe('as the model says');

test('SIGKILL of the whole product under load loses no change and breaks no promise', async () => {
  for (let kill = 0; kill < 3; kill++) {
    await untilBusy();
    await ripple.stop('SIGKILL');
    await edit(3);
    ripple = await start();
  }
  await converged();
  await ripple.stop('SIGTERM');
  checkEveryMoment(await journal.take());
  ripple = await start();
});

test('a restart of the API server under load loses no change', async () => {
  await untilBusy();
  await cluster.plane.stopApiServer();
  await cluster.plane.startApiServer();
  await edit(4);
  await converged();
  expect(ripple.daemon.child.exitCode).toBeNull();
});
