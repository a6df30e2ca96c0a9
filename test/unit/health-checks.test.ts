import { expect, test } from 'vitest';
import { nextHealthCheck } from '../../shared/rollouts/plans/step.ts';

test.each([
  ['one target, just after its step', 0, 1, 1000],
  ['one target, half a minute on', 30_000, 1, 6000],
  ['one target, minutes on', 300_000, 1, 10_000],
  ['80 targets, just after their step', 0, 80, 5000],
  ['1,000 targets, just after their step', 0, 1000, 10_000],
])('the next check of %s', (_, now, targets, wait) =>
  expect(
    nextHealthCheck({ settings: { healthInterval: 10_000 }, now }, new Date(0).toISOString(), targets),
  ).toBe(now + wait),
);
