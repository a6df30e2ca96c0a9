import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { mutant } from './mutant.ts';
import { Rig } from './rig.ts';
import { playStagedHistory, STAGED_RIG } from './rollout-history.ts';

let rig: Rig;
beforeAll(async () => void (rig = await Rig.start(STAGED_RIG)));
afterAll(() => rig?.stop());

vi.setConfig({ testTimeout: 600_000 });

describe('under faults and mishaps, no target gets a value unadmitted, no batch is early, no good value is rejected, and no rejected value returns', () => {
  beforeAll(() => rig.run(3));

  test.each([1, 2, 3])('seed %d', async (seed) => {
    expect((await playStagedHistory(rig, seed)).delivered).toBeGreaterThan(0);
  });
});

test('the harness can fail: without the gate, a target gets a value unadmitted', async () => {
  await rig.run(3, { cli: await mutant({ 'shared/sources/stages/staging.ts': 'no-gate' }) });
  await expect(playStagedHistory(rig, 0, ['editBadly', 'wait', 'wait', 'wait'])).rejects.toThrow(
    'unadmitted',
  );
});
