import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { exec, ROOT, scratchFolder, succeed } from '../support/commands.ts';

const isMissing = spawnSync('spin', ['-V']).status !== 0;
if (isMissing)
  console.warn(
    'spin is not installed, so the rollout protocol is not model-checked. On Debian: apt-get install spin gcc',
  );

/** What an exhaustive search of the model finds. */
async function verify([edits, rollouts, replicates, weather], ...more) {
  const defines = [
    `-DEDITS=${edits}`,
    `-DROLLOUTS=${rollouts}`,
    `-DREPLICATES=${replicates}`,
    `-DWEATHER=${weather}`,
    ...more,
  ];
  const cwd = scratchFolder();
  await succeed('spin', [...defines, '-a', join(ROOT, 'test/model/rollout.pml')], { cwd });
  await succeed('cc', ['-O1', '-DSAFETY', '-w', '-o', 'pan', 'pan.c'], { cwd });
  return (await exec('./pan', ['-m100000', '-w23'], { cwd })).stdout;
}

describe.skipIf(isMissing && !process.env.CI)('the protocol of a staged rollout', () => {
  // All at their highest make too many states to search.
  test.each([
    [3, 1, 1, 0],
    [2, 2, 1, 0],
    [2, 1, 2, 0],
    [2, 1, 1, 1],
    [1, 1, 1, 2],
  ])('keeps its promises with %i edits, %i of rollout, %i of replicate and %i mishaps', async (...bounds) => {
    const report = await verify(bounds);
    expect(report).toContain('errors: 0');
    expect(report).not.toMatch(/Search not completed|max search depth too small/);
  });

  test('breaks them without the resourceVersion guard', async () => {
    expect(await verify([2, 2, 1, 0], '-DUNGUARDED')).toContain('assertion violated');
  });

  test.each([
    ['if it completes on the lack of evidence', '-DCREDULOUS', '(s!=2)'],
    ['if it blames a value without a cause', '-DHASTY', '(c==2)'],
  ])('breaks them %s', async (_, flaw, promise) => {
    expect(await verify([1, 1, 1, 2], flaw)).toContain(`assertion violated ${promise}`);
  });
});
