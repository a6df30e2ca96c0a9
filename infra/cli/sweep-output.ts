import { describeObject } from '../../shared/kube/objects/kube-object.ts';
import { counted, printable } from '../../shared/kube/values/text.ts';
import type { SweepResult } from './sweep-cluster.ts';
import { paint, print } from './terminal.ts';

/** An outage fails every object alike, and a screenful says as much as thousands. */
const FAILURES_SHOWN = 20;

export interface SweepSetting {
  dryRun: boolean;
  /** Undefined for the whole cluster. */
  namespace?: string;
}

/** A problem holds its whole object, which may be a Secret: only the name is given out. */
export function sweepDocument({ written, problems, failures }: SweepResult, setting: SweepSetting): object {
  return {
    ...setting,
    writes: written,
    problems: problems.map(({ object: { apiVersion, kind, metadata }, function: name, reason, message }) => ({
      function: name,
      reason,
      message,
      object: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name },
    })),
    failures,
  };
}

/** A source that many namespaces refuse has one cause and one fix, so it gets one line. */
function problemLines(problems: SweepResult['problems']): string[] {
  const lines = new Map<string, { line: string; count: number }>();
  for (const { object, reason, message } of problems) {
    const id = describeObject(object) + (reason === 'NotAccepted' ? '' : message);
    const { line = `${describeObject(object)}: ${message}`, count = 0 } = lines.get(id) ?? {};
    lines.set(id, { line, count: count + 1 });
  }
  return [...lines.values()].map(({ line, count }) =>
    count > 1 ? `${line} (and ${counted(count - 1, 'more namespace')}; -o json names them)` : line,
  );
}

export function printSweep({ written, problems, failures }: SweepResult, setting: SweepSetting): void {
  const { dryRun, namespace } = setting;
  for (const { write, summary } of written)
    print(`${dryRun ? 'would ' : ''}${printable(write)}${paint.dim(`: ${printable(summary)}`)}`);
  for (const line of problemLines(problems)) print(`${paint.yellow('problem')} ${printable(line)}`);
  for (const failure of failures.slice(0, FAILURES_SHOWN))
    print(`${paint.red('failed')} ${failure.function}: ${printable(failure.message)}`);
  const totals = [
    written.length > 0 ? `${counted(written.length, 'write')}${dryRun ? ' to make' : ''}` : 'no writes',
    ...(problems.length > 0 ? [counted(problems.length, 'problem')] : []),
    ...(failures.length > 0 ? [`${counted(failures.length, 'failure')} (run it again)`] : []),
  ];
  const where = namespace === undefined ? 'all namespaces' : `namespace ${printable(namespace)}`;
  print(paint.bold(`${dryRun ? 'Dry run of' : 'Swept'} ${where}: ${totals.join(', ')}.`));
}
