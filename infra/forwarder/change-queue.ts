import type { Change } from '../../shared/events/change.ts';
import { BATCH_BYTES, BATCH_SIZE } from '../../shared/events/limits.ts';
import { formatKey } from '../../shared/kube/objects/key.ts';

function coalesce(earlier: Change, later: Change): Change {
  // If one of the two does not know its paths, the sum is not known either.
  const paths = earlier.paths && later.paths && [...new Set([...earlier.paths, ...later.paths])];
  const module = earlier.module === later.module ? later.module : undefined;
  return { ...earlier, ...later, module, previous: earlier.previous ?? later.previous, paths };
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

  /** The oldest, as many as make one batch. */
  take(): Change[] {
    const taken: Change[] = [];
    let bytes = 0;
    for (const [id, change] of this.changes) {
      bytes += JSON.stringify(change).length;
      if (taken.length === BATCH_SIZE || (taken.length > 0 && bytes > BATCH_BYTES)) break;
      this.changes.delete(id);
      taken.push(change);
    }
    return taken;
  }

  clear(): void {
    this.changes.clear();
  }
}
