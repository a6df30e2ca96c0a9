import { playUnrulyHistories } from './unruly-history.ts';

// `npm run soak:verdicts [-- COUNT [FIRST_SEED]]`: how often a verdict is wrong, on a simulated clock.

const [count = 1000, first = 1] = process.argv.slice(2).map(Number);
const startedAt = Date.now();
const { totals, broken } = playUnrulyHistories(count, first);
for (const line of broken) console.log(line);
console.log(
  `${count} histories in ${Math.round((Date.now() - startedAt) / 1000)} s: ${JSON.stringify(totals)}`,
);
console.log(`good changes rejected: ${totals.goodRejected} of ${totals.good}`);
console.log(
  `bad changes that went beyond the first target that could show them: ${totals.badSpread} of ${totals.bad}`,
);
process.exitCode = broken.length > 0 ? 1 : 0;
