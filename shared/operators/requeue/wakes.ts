import { formatKey } from '../../kube/objects/key.ts';
import { watchedId, type Watched } from '../owners/finder.ts';
import type { Watch } from '../watches/watches.ts';
import type { Hint } from './cause-plan.ts';
import type { Occasion } from './wake-plan.ts';

/** Every reason that one delivery gives to check one owner. */
export interface Wake extends Watched {
  /** All watches, since a chain of owners may lead through the kinds of others. */
  watches: Watch[];
  occasions: Set<Occasion>;
  hints: Map<string, Hint>;
  /** Set if an event said that the owner was deleted. */
  deletion?: { uid?: string };
}

const WEIGHT: Hint['verb'][] = ['compare', 'guess', 'update', 'delete'];

function addHint({ hints }: Wake, hint: Hint): void {
  const earlier = hints.get(formatKey(hint.key)) ?? hint;
  const paths = [...new Set([...(earlier.paths ?? []), ...(hint.paths ?? [])])];
  const weightier = WEIGHT.indexOf(earlier.verb) > WEIGHT.indexOf(hint.verb) ? earlier : hint;
  hints.set(formatKey(hint.key), { ...weightier, paths: paths.length > 0 ? paths : undefined });
}

/** Adds the reasons of `other`, which is about the same owner. */
export function mergeWake(wake: Wake, other: Wake): void {
  for (const occasion of other.occasions) wake.occasions.add(occasion);
  for (const hint of other.hints.values()) addHint(wake, hint);
  wake.deletion ??= other.deletion;
}

/** Gathers reasons by owner, so that a batch of changes makes one request for each. */
export class Wakes {
  private readonly byOwner = new Map<string, Wake>();

  constructor(private readonly watches: Watch[]) {}

  get all(): Wake[] {
    return [...this.byOwner.values()];
  }

  add(owner: Watched, occasion: Occasion): Wake {
    const { watch, key } = owner;
    const fresh: Wake = { watch, key, watches: this.watches, occasions: new Set(), hints: new Map() };
    const wake = this.byOwner.get(watchedId(owner)) ?? fresh;
    this.byOwner.set(watchedId(owner), wake);
    wake.occasions.add(occasion);
    return wake;
  }

  hint(owner: Watched, hint: Hint): void {
    addHint(this.add(owner, 'dependents'), hint);
  }
}
