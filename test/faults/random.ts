import { createHash } from 'node:crypto';

/** The same seed gives the same draws. */
export function seeded(seed) {
  let draws = 0;
  const next = () => createHash('md5').update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    next,
    chance: (probability) => next() < probability,
    pick: (items) => items[Math.floor(next() * items.length)],
  };
}
