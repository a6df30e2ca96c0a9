// `npm run soak [-- COUNT [FIRST_SEED [staged]]]`: many random histories. Exits non-zero if one breaks a promise.
import { availableParallelism } from 'node:os';
import { playHistory, scriptOf } from './history.ts';
import { Rig } from './rig.ts';
import { playStagedHistory, STAGED_RIG, stagedScriptOf } from './rollout-history.ts';

/** A history waits for much of its time, on slow answers and late events. Each lane has a control plane of its own. */
const LANES = Math.min(availableParallelism() + 1, 8);
/** etcd gets slower as the revisions of the same few keys pile up. */
const HISTORIES_PER_RIG = 120;

// Exiting, unlike dying, ends the processes that we started.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
// Memory for time: the API server would otherwise spend much of it collecting garbage.
for (const [name, value] of Object.entries({ GOGC: '400', GOMAXPROCS: '1', ETCD_UNSAFE_NO_FSYNC: 'true' }))
  process.env[name] ??= value;

const [count = 1000, first = 1] = process.argv.slice(2).map(Number);
const isStaged = process.argv[4] === 'staged';
const [play, script] = isStaged ? [playStagedHistory, stagedScriptOf] : [playHistory, scriptOf];
const seeds = Array.from({ length: count }, (_, index) => first + index);
const totals = {};
const failed = [];
const startedAt = Date.now();
let done = 0;

/** False if it broke a promise. */
async function playOne(rig, seed) {
  try {
    for (const [name, number] of Object.entries(await play(rig, seed)))
      totals[name] = (totals[name] ?? 0) + number;
  } catch (error) {
    failed.push(seed);
    console.log(`seed ${seed} (${script(seed).join(', ')}): ${error.message}`);
  }
  if (++done % 25 === 0) console.error(`${done} of ${count}, ${failed.length} failed`);
  return !failed.includes(seed);
}

/** A history that fails may leave anything behind, so the next gets a new rig. */
async function lane() {
  while (seeds.length > 0) {
    const rig = await Rig.start(isStaged ? STAGED_RIG : { cachesReads: true });
    try {
      await rig.run(3);
      for (let played = 0; played < HISTORIES_PER_RIG && seeds.length > 0; played++)
        if (!(await playOne(rig, seeds.shift()))) break;
    } finally {
      await rig.stop();
    }
  }
}

await Promise.all(Array.from({ length: Math.min(LANES, Math.ceil(count / 40)) }, lane));
console.log(
  `${count} histories in ${Math.round((Date.now() - startedAt) / 1000)} s: ${JSON.stringify(totals)}`,
);
console.log(`${count - failed.length} passed, ${failed.length} failed`);
process.exitCode = failed.length > 0 ? 1 : 0;
