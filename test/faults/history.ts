import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ACTIONS } from './actions.ts';
import { INSTALLATIONS } from './installations.ts';
import { checkDeletions, checkEveryMoment, checkNoLeak } from './invariants.ts';
import { MISHAPS } from './mishaps.ts';
import { checkModel } from './model.ts';
import { Post } from './post.ts';
import { seeded } from './random.ts';
import { empty, fill } from './shop.ts';

const FAULT_RATE = 0.04;
const HANG_RATE = 0.0003;
const DROP_RATE = 0.6;

/** Each of two instances gives a write up after a dozen tries, and an action leads to a few different writes. */
const MOST_REWRITTEN_PER_ACTION = 80;

const MOVES = { ...ACTIONS, ...MISHAPS, ...INSTALLATIONS };
/** Edits are the commonest thing that users do. */
const DECK = [...Object.keys(MOVES), 'editA', 'editB', 'push'];

/** What the proxy does to one request. */
export function randomFault(chaos, counts, { method }) {
  if (chaos.chance(HANG_RATE)) return (counts.faults++, 'hang');
  if (chaos.chance(FAULT_RATE))
    return (counts.faults++, chaos.pick([429, 500, 'reset', 'lose-answer', method === 'GET' ? 503 : 409]));
}

export function scriptOf(seed) {
  const random = seeded(`script ${seed}`);
  return Array.from({ length: 8 }, () => random.pick(DECK));
}

/**
 * Plays one history under faults, sweeps once, and throws if a promise was broken. The seed fixes what users do;
 * which request meets which fault also depends on timing.
 */
export async function playHistory(rig, seed, script = scriptOf(seed)) {
  const { cluster, proxy, journal, instances } = rig;
  await empty(cluster);
  await journal.take();
  for (const instance of instances) instance.logs = [];
  const model = await fill(cluster);
  await instances[0].sweep();

  const chaos = seeded(`chaos ${seed}`);
  const post = new Post(instances, chaos, DROP_RATE);
  const traps = new Map();
  const counts = { faults: 0, rewritten: 0 };
  let [webhook, rewrittenBefore, isEndless] = [undefined, 0, false];
  proxy.calls = [];
  const intercept = async (call) => {
    const trap = call.method === 'GET' ? undefined : traps.get(call.path);
    if (trap && traps.delete(call.path)) await trap();
    const body = isEndless ? undefined : webhook?.(call);
    if (body)
      [call.body, isEndless] = [body, ++counts.rewritten - rewrittenBefore > MOST_REWRITTEN_PER_ACTION];
    return randomFault(chaos, counts, call);
  };
  const whileQuiet = async (work) => {
    await post.drain();
    proxy.intercept = undefined;
    await work((...args) => post.instances[0].sweep(...args));
    [proxy.intercept, post.open] = [intercept, true];
  };
  const hands = {
    cluster,
    proxy,
    model,
    random: seeded(`user ${seed}`),
    exclusively: pLimit(1),
    command: (send) => post.deliver(send),
    beforeWrite: (path, trap) => traps.set(path, trap),
    templates: () =>
      journal.entries
        .filter(({ object }) => object.kind === 'Deployment' && object.metadata.name === 'web')
        .map(({ object }) => object.spec.template),
    whileQuiet,
    // The instance that makes the last sweep never meets the webhook, as if its back-off were over by then.
    mutate: (rewrite) => whileQuiet(() => ([webhook, post.instances] = [rewrite, instances.slice(1)])),
    catchUp: (namespace) => post.instances[0].sweep(undefined, { namespace }).catch(() => {}),
  };

  proxy.intercept = intercept;
  // An answer that is slow on its way is a stale read by the time that it is used.
  proxy.onAnswered = () => (chaos.chance(0.1) ? sleep(chaos.next() * 40) : undefined);
  journal.onEntry = (entry) => post.change(entry);
  try {
    for (const [index, action] of script.entries()) {
      const [name, ...choices] = [action].flat();
      rewrittenBefore = counts.rewritten;
      await MOVES[name]({ ...hands, step: index + 1 }, ...choices);
      await sleep(chaos.next() * 40);
    }
  } finally {
    await post.drain();
    proxy.intercept = proxy.onAnswered = journal.onEntry = undefined;
  }

  assert.ok(!isEndless, 'a webhook made us write without end');
  await rig.sweep();
  checkDeletions(proxy.calls, model);
  const entries = await journal.take();
  checkEveryMoment(entries);
  checkNoLeak(entries, [await cluster.list('events'), instances.map(({ logs }) => logs)]);
  await checkModel(cluster, model);
  await rig.checkSweepIsSilent();
  return { ...post.counts, ...counts, states: entries.length };
}
