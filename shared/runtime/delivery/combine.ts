import { mergeReports, type Task } from '../loop/task.ts';
import type { Controller, RippleFunction } from '../module.ts';
import { concerning } from './follow.ts';

/** Runs the first, the second, and the first again if the second wrote. So one sweep settles both. */
function inTurn(first: Task, second: Task): Task {
  return {
    id: first.id,
    async run(context) {
      const reports = [await first.run(context), await second.run(context)];
      return mergeReports(reports[1]?.written.length ? [...reports, await first.run(context)] : reports);
    },
  };
}

function combineControllers(first: Controller, second: Controller): Controller {
  const both = [first, second];
  return {
    predicates: () => both.flatMap((part) => part.predicates()),
    parallelDeliveries: Math.max(first.parallelDeliveries, second.parallelDeliveries),
    async tasksFor(context, changes) {
      const tasks = both.map(async (part) =>
        part.tasksFor(context, await concerning(context, part, changes)),
      );
      return (await Promise.all(tasks)).flat();
    },
    async sweep(context, namespace) {
      const byId = new Map<string, Task>();
      for (const task of (await Promise.all(both.map((part) => part.sweep(context, namespace)))).flat()) {
        const earlier = byId.get(task.id);
        byId.set(task.id, earlier ? inTurn(earlier, task) : task);
      }
      return [...byId.values()];
    },
  };
}

/** Two Modules served as one function. In a sweep, their tasks of one id take turns. */
export function combine(first: RippleFunction, second: RippleFunction): RippleFunction {
  if ('answer' in first || 'answer' in second) throw new Error('a webhook cannot share its function');
  const [one, other] = [first.controller, second.controller];
  const commands = [first.commands ?? [], second.commands ?? []].flat();
  return {
    commands: commands.length > 0 ? commands : undefined,
    controller: one && other ? combineControllers(one, other) : (one ?? other),
  };
}
