import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { mutant } from './mutant.ts';
import { playReleaseHistory, WITH_ADMIT } from './release-history.ts';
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

describe('through releases and a failing admit, no new image starts with old config, and each verdict is true of the pods', () => {
  beforeAll(() => rig.run(1, WITH_ADMIT));

  test.each([
    [1, ['editBadly', 'evict', 'releaseBadly', 'evict', 'editBadly', 'releaseWell']],
    [2, ['admitDown', 'releaseWell', 'admitUp', 'editBadly', 'admitDown', 'evict', 'applyAgain', 'admitUp']],
    [3, undefined],
  ])('seed %d', async (seed, script) => {
    expect((await playReleaseHistory(rig, seed, script)).starts).toBeGreaterThan(0);
  });
});
