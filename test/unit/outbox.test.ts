import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Outbox } from '../../infra/forwarder/outbox.ts';
import { SWEEP } from '../../shared/events/event.ts';
import { createLog } from '../../shared/runtime/log.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
const change = (name, rest = {}) => ({ verb: 'update', group: '', resource: 'secrets', name, ...rest });
const refuse = () => Promise.reject(new Error('answered 500'));
const slowly = (ms) => () => new Promise((resolve) => setTimeout(resolve, ms, {}));

/** `sent` has the names in each delivery; `answer(names, signal)` decides how it ends. */
function open(answer = async () => ({}), options = {}) {
  const rig = { answer, sent: [], data: [], logs: [] };
  const send = (events, signal) => {
    const names = events.map(({ type, data }) => (type === SWEEP ? `sweep${data.after ?? ''}` : data.name));
    rig.sent.push(names);
    rig.data.push(...events.map(({ data }) => data));
    return rig.answer(names, signal);
  };
  const log = createLog({ logLevel: 'info', logFormat: 'json' }, (line) => rig.logs.push(line));
  const defaults = { parallelDeliveries: 1, queueLimit: 5000, timeoutMs: 60_000 };
  return Object.assign(rig, { outbox: new Outbox({ destination: { send }, log, ...defaults, ...options }) });
}

test('an idle outbox sends at once; what comes meanwhile is coalesced by key into large batches', async () => {
  const { outbox, sent } = open(slowly(100));
  outbox.add(change('first'));
  await pass(0);
  expect(sent).toEqual([['first']]);
  for (let index = 0; index < 2000; index++) outbox.add(change(`copy-${index % 1000}`));
  await pass(1000);
  expect(sent.map(({ length }) => length)).toEqual([1, 500, 500]);
});

test('coalescing keeps what cannot be read again', async () => {
  const { outbox, data } = open();
  const previous = { annotations: { owner: 'first' } };
  outbox.add(change('a', { uid: '1', paths: ['data'], previous }));
  outbox.add(change('a', { uid: '1', paths: ['type'], previous: { annotations: { owner: 'second' } } }));
  for (const uid of ['1', '2']) outbox.add(change('a', { uid, verb: 'delete' }));
  await pass();
  expect(data).toMatchObject([
    { paths: ['data', 'type'], previous },
    { verb: 'delete', uid: '1' },
    { verb: 'delete', uid: '2' },
  ]);
});

test('a change that keeps failing backs off, delays no other, and ends as a sweep', async () => {
  const { outbox, sent } = open((names) => (names.includes('bad') ? refuse() : Promise.resolve({})));
  outbox.add(change('bad'));
  await pass(10_000);
  expect(sent.length).toBeLessThan(10);
  outbox.add(change('good'));
  await pass(0);
  expect(sent.at(-1)).toEqual(['good']);
  await pass(120_000);
  expect([sent.at(-1), outbox.idle, outbox.dropped]).toEqual([['sweep'], true, 1]);
});

test('in an outage retries gather and log little; afterwards every change arrives and the fault clears', async () => {
  const rig = open(refuse);
  for (let index = 0; index < 300; index++) {
    rig.outbox.add(change(`c${index}`));
    await pass(10);
  }
  expect(rig.outbox.deliverer.fault).toBe('answered 500');
  expect(rig.sent.length).toBeLessThan(450);
  expect(rig.logs.length).toBeLessThan(10);
  rig.answer = async () => ({});
  rig.sent.length = 0;
  await pass(30_000);
  expect(new Set(rig.sent.flat()).size).toBe(300);
  expect(rig.outbox.deliverer.fault).toBeUndefined();
});

test('a stream of fresh changes does not starve a retry', async () => {
  const rig = open(refuse);
  rig.outbox.add(change('once'));
  await pass(0);
  rig.answer = slowly(50);
  for (let index = 0; index < 50; index++) {
    rig.outbox.add(change(`c${index}`));
    await pass(10);
  }
  expect(rig.sent.flat().filter((name) => name === 'once')).toHaveLength(2);
});

test('the queue is bounded, retries included, and a sweep replaces the overflow', async () => {
  const rig = open(refuse, { queueLimit: 10 });
  for (let index = 0; index < 40; index++) {
    rig.outbox.add(change(`c${index}`));
    await pass(1);
    expect(rig.outbox.size).toBeLessThanOrEqual(10);
  }
  rig.answer = async () => ({});
  rig.sent.length = 0;
  await pass(60_000);
  expect(rig.sent.filter(([name]) => name === 'sweep')).toHaveLength(1);
});

test('a delivery that is never answered is given up and made again', async () => {
  const rig = open(
    (_, signal) => new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason))),
  );
  rig.outbox.add(change('a'));
  await pass(61_000);
  expect(rig.sent).toEqual([['a'], ['a']]);
});

test('a sweep goes on slice by slice, retries the slice that failed, and runs again if asked meanwhile', async () => {
  const answers = [async () => ({ resumeAfter: '-m' }), refuse];
  const { outbox, sent } = open(() => (answers.shift() ?? slowly(10))());
  for (let times = 0; times < 3; times++) outbox.sweeper.request();
  await pass(1000);
  expect(sent.flat()).toEqual(['sweep', 'sweep-m', 'sweep-m', 'sweep']);
});

test('a revisit comes once and on time, however far off', async () => {
  const revisit = (name, afterMs) => ({ key: change(name), afterMs });
  const revisits = [revisit('soon', 5000), revisit('soon', 5000), revisit('next-year', 3e10)];
  const { outbox, sent } = open(async ([name]) => (name === 'a' ? { revisits } : {}));
  outbox.add(change('a'));
  await pass(4900);
  expect(sent).toEqual([['a']]);
  await pass(60_000);
  expect(sent).toEqual([['a'], ['soon']]);
});

test('draining tries what is backing off once more, and leaves no timer to hold the process', async () => {
  const { outbox, sent } = open(refuse);
  outbox.add(change('a'));
  await pass(10_000);
  sent.length = 0;
  outbox.drain();
  await pass(0);
  expect([sent, outbox.idle, vi.getTimerCount()]).toEqual([[['a']], true, 0]);
});

test('a delivery that hangs, and each retry of it, holds up no other change', async () => {
  const hangs = () => slowly(10_000)().then(refuse);
  const { outbox, sent } = open((names) => (names.includes('hangs') ? hangs() : Promise.resolve({})));
  outbox.add(change('hangs'));
  await pass(500);
  for (let index = 0; index < 300; index++) {
    outbox.add(change(`c${index}`));
    await pass(0);
    expect(sent.at(-1)).toEqual([`c${index}`]);
    await pass(100);
  }
  expect(sent.filter(([name]) => name === 'hangs').length).toBeGreaterThan(2);
});

test('a batch is bounded in bytes', async () => {
  const { outbox, sent } = open();
  for (let index = 0; index < 10; index++)
    outbox.add(change(`c${index}`, { labels: { large: 'x'.repeat(60_000) } }));
  await pass(10);
  expect(sent.map(({ length }) => length)).toEqual([4, 4, 2]);
});
