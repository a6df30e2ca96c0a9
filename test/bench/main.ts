// `npm run bench [-- NAME...]`: each figure against its baseline from the same run. Exits non-zero on a missed target.
import { cpus, totalmem } from 'node:os';
import { admitLatency } from './admit.ts';
import { coldStart } from './cold-start.ts';
import {
  chain,
  crowdedNamespace,
  inUse,
  leaderElection,
  neighbours,
  newApps,
  references,
  statusOfAll,
  waves,
} from './cost.ts';
import { tenThousandNamespaces, thousandCopies } from './fan-out.ts';
import { hangs, largeObjects } from './isolation.ts';
import { latency } from './latency.ts';
import { manyMembers } from './members.ts';
import { rollbackTime, stagedCost, watching } from './rollout.ts';
import { unrelatedSecrets } from './unrelated-secrets.ts';

const BENCHMARKS = {
  'fan-out': thousandCopies,
  latency,
  'cold-start': coldStart,
  secrets: unrelatedSecrets,
  scale: tenThousandNamespaces,
  rollback: rollbackTime,
  staged: stagedCost,
  watching,
  members: manyMembers,
  status: statusOfAll,
  'new-apps': newApps,
  crowd: crowdedNamespace,
  chain,
  neighbours,
  'in-use': inUse,
  waves,
  leader: leaderElection,
  references,
  large: largeObjects,
  hangs,
  admit: admitLatency,
};

// Exiting, unlike dying, ends the processes that we started.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
if (!names.every((name) => name in BENCHMARKS))
  throw new Error(`the benchmarks are ${Object.keys(BENCHMARKS).join(', ')}`);

console.log(
  `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.version}`,
);
const rows = [];
for (const name of names) {
  console.error(`Measuring ${name}...`);
  const measured = await BENCHMARKS[name]();
  console.table(measured);
  rows.push(...measured);
}
process.exitCode = rows.every(({ met }) => met) ? 0 : 1;
