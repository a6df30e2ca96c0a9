import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Lanes, StalledError } from '../../shared/kube/client/http/lanes.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const failsAfter =
  (ms, error = new Error('hung')) =>
  () =>
    new Promise((_, reject) => setTimeout(reject, ms, error));
const answers = async (limitMs) => ({ limitMs });

async function stalled() {
  const lanes = new Lanes(2, ({ message }) => message === 'hung');
  lanes.run('slow', failsAfter(10_000)).catch(() => {});
  await vi.advanceTimersByTimeAsync(10_000);
  return lanes;
}

test('a lane that has hung gets one short trial at a time, and other lanes notice nothing', async () => {
  const lanes = await stalled();
  expect(lanes.slow).toEqual(['slow']);
  const trial = vi.fn(failsAfter(2000));
  lanes.run('slow', trial).catch(() => {});
  expect(trial).toHaveBeenCalledWith(2000);
  await expect(lanes.run('slow', answers)).rejects.toThrow(StalledError);
  expect(await lanes.run('other', answers)).toEqual({ limitMs: undefined });
});

test('one answer ends a stall', async () => {
  const lanes = await stalled();
  await lanes.run('slow', answers);
  expect([lanes.slow, await lanes.run('slow', answers)]).toEqual([[], { limitMs: undefined }]);
});

test('a receiver that is slow but works gets its full time again', async () => {
  const lanes = await stalled();
  await vi.advanceTimersByTimeAsync(30_000);
  expect(await lanes.run('slow', answers)).toEqual({ limitMs: undefined });
});

test.each([
  ['a quick failure', failsAfter(100)],
  ['a refusal that took long', failsAfter(10_000, new Error('refused'))],
])('%s stalls nothing', async (_, work) => {
  const lanes = new Lanes(2, ({ message }) => message === 'hung');
  lanes.run('one', work).catch(() => {});
  await vi.advanceTimersByTimeAsync(10_000);
  expect(lanes.slow).toEqual([]);
});

test('a full lane lets the next in when one has been answered', async () => {
  const lanes = new Lanes(1, () => true);
  const next = vi.fn(answers);
  const both = Promise.all([
    lanes.run('one', () => new Promise((resolve) => setTimeout(resolve, 100))),
    lanes.run('one', next),
  ]);
  expect(next).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(100);
  await both;
  expect(next).toHaveBeenCalledWith(undefined);
});

test('a free place wakes one of those that wait, in their order', async () => {
  const lanes = new Lanes(2, () => true);
  const waits = vi.spyOn(globalThis, 'setTimeout');
  const order = [];
  const indexes = [...Array(100).keys()];
  await Promise.all(indexes.map((index) => lanes.run('one', async () => order.push(index))));
  expect(order).toEqual(indexes);
  expect(waits.mock.calls.length).toBeLessThan(200);
  waits.mockRestore();
});
