import { afterEach, expect, test, vi } from 'vitest';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { DEPLOYMENTS, SECRETS } from '../../shared/kube/objects/resources.ts';
import { KeyTimers, Timers } from '../../shared/runtime/delivery/timers.ts';
import { Debouncer } from '../../shared/runtime/loop/debounce.ts';
import { deployment } from '../support/objects.ts';

afterEach(() => void vi.useRealTimers());

test('a key has one timer however often it is asked for, and the earliest time wins', () => {
  vi.useFakeTimers();
  const fired = [];
  const timers = new KeyTimers(new Timers(), 100, ({ name }) => fired.push([name, Date.now() - start]));
  const start = Date.now();
  for (const afterMs of [30_000, 31_000, 5000, 45_000])
    timers.set({ key: keyOf(SECRETS, { name: 'a' }), at: start + afterMs });
  expect(vi.getTimerCount()).toBe(1);
  vi.advanceTimersByTime(60_000);
  expect(fired).toEqual([['a', 5000]]);
});

/** How often a workload rolls in 30 s of edits, when instances take turns to look every `everyMs`. */
function rollouts({ everyMs, instances = 1, provisional = false, edited = String }) {
  const debouncers = Array.from({ length: instances }, () => new Debouncer(1000));
  let count = 0;
  for (let now = 0, look = 0; now <= 32_000; now += everyMs, look++) {
    const settle = { planned: edited(now), epoch: String(count), provisional };
    const write = { verb: 'patch', resource: DEPLOYMENTS, object: deployment('shop', 'web'), settle };
    if (debouncers[look % instances].dueTimes('shop', [write], now)[0] === 0) count++;
  }
  return count;
}

test.each([
  ['on an idle machine', { everyMs: 100 }, 6],
  ['on four instances', { everyMs: 100, instances: 4 }, 6],
  ['on a machine so busy that versions lag', { everyMs: 250, provisional: true }, 6],
  [
    'never, for a version that stands still behind its source',
    { everyMs: 100, provisional: true, edited: () => '' },
    0,
  ],
])('config that never stops changing rolls about every five settle periods: %s', (_, scene, expected) => {
  expect(rollouts(scene)).toBe(expected);
});
