import type { Change } from '../../shared/events/change.ts';
import { formatKey } from '../../shared/objects/key.ts';

function coalesce(earlier: Change, later: Change): Change {
  // If one of the two does not know its paths, the sum is not known either.
  const paths = earlier.paths && later.paths && [...new Set([...earlier.paths, ...later.paths])];
  return { ...earlier, ...later, previous: earlier.previous ?? later.previous, paths };
}

/** Changes in the order of arrival. Those of one object become one, with nothing lost that is not live. */
export class ChangeQueue {
  private readonly changes = new Map<string, Change>();

  get size(): number {
    return this.changes.size;
  }

  add(change: Change): void {
    // A deletion, and an earlier object of the same name, have owners that cannot be read again.
    const id = `${change.verb} ${formatKey(change)} ${change.uid ?? ''}`;
    const earlier = this.changes.get(id);
    this.changes.set(id, earlier ? coalesce(earlier, change) : change);
  }

  take(most: number): Change[] {
    const taken: Change[] = [];
    for (const [id, change] of this.changes) {
      this.changes.delete(id);
      if (taken.push(change) === most) break;
    }
    return taken;
  }

  clear(): void {
    this.changes.clear();
  }
}
