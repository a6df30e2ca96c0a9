import type { Report, Task } from '../../runtime/loop/task.ts';
import { watchedId } from '../owners/finder.ts';
import { wakeOwner } from './wake.ts';
import { mergeWake, type Wake } from './wakes.ts';

interface QueuedWake {
  wake: Wake;
  started: boolean;
  /** Resolves once its causes are in the record; their request may still be to come. */
  decided: Promise<void>;
  report: Promise<Report>;
}

/**
 * Invocations on one instance queue for an owner's Lease, and those that wait share one run and its outcome. That only
 * saves lost races: correctness rests on the guarded writes.
 */
export class OwnerQueue {
  private readonly latest = new Map<string, QueuedWake>();

  taskFor(wake: Wake): Task {
    const id = watchedId(wake);
    return {
      id,
      run: (context) => {
        const earlier = this.latest.get(id);
        if (earlier && !earlier.started) {
          mergeWake(earlier.wake, wake);
          return earlier.report;
        }
        let release = (): void => undefined;
        const decided = new Promise<void>((resolve) => (release = resolve));
        const report = (earlier?.decided ?? Promise.resolve()).then(() => {
          queued.started = true;
          return wakeOwner(context, wake, release).finally(release);
        });
        const queued: QueuedWake = { wake, started: false, decided, report };
        this.latest.set(id, queued);
        void decided.then(() => this.latest.get(id) === queued && this.latest.delete(id));
        return report;
      },
    };
  }
}
