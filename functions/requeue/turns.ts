import { watchedId } from '../../shared/ownership/owner-finder.ts';
import type { Report } from '../../shared/runtime/report.ts';
import type { Task } from '../../shared/runtime/task.ts';
import { wakeOwner } from './wake.ts';
import { absorb, type Wake } from './wakes.ts';

interface Turn {
  wake: Wake;
  started: boolean;
  /** Resolves once its causes are in the record; their request may still be to come. */
  decided: Promise<void>;
  report: Promise<Report>;
}

/**
 * Invocations on one instance take turns at an owner's record, and those that wait share the next turn and its
 * outcome. It only saves lost races: correctness rests on the guarded writes.
 */
export class Turns {
  private readonly latest = new Map<string, Turn>();

  taskFor(wake: Wake): Task {
    const id = watchedId(wake);
    return {
      id,
      run: (context) => {
        const earlier = this.latest.get(id);
        if (earlier && !earlier.started) {
          absorb(earlier.wake, wake);
          return earlier.report;
        }
        let release = (): void => undefined;
        const decided = new Promise<void>((resolve) => (release = resolve));
        const report = (earlier?.decided ?? Promise.resolve()).then(() => {
          turn.started = true;
          return wakeOwner(context, wake, release).finally(release);
        });
        const turn: Turn = { wake, started: false, decided, report };
        this.latest.set(id, turn);
        void decided.then(() => this.latest.get(id) === turn && this.latest.delete(id));
        return report;
      },
    };
  }
}
