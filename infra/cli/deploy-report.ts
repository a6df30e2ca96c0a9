import { diffOf } from '../../shared/deploy/diff.ts';
import { summaryOf, type DeployRequest } from '../../shared/deploy/request.ts';
import { isWrite, type Step } from '../../shared/deploy/step.ts';
import { describeObject } from '../../shared/kube/objects/kube-object.ts';
import { printable } from '../../shared/kube/values/text.ts';
import type { paletteFor } from '../../shared/runtime/log.ts';
import { alignedLines } from './table.ts';

type Palette = ReturnType<typeof paletteFor>;

function diffLines(step: Step, { bold, green, red }: Palette): string[] {
  const earlier = step.action === 'create' && step.before ? `, against ${step.before.metadata.name}` : '';
  const lines = diffOf(step).map((line) => {
    const colour = { '+': green, '-': red }[line.charAt(0)] ?? String;
    return colour(printable(line));
  });
  return [bold(printable(`@@ ${step.action} ${describeObject(step.object)}${earlier} @@`)), ...lines, ''];
}

function tableLines(steps: Step[], { bold, dim, green, red, yellow }: Palette): string[] {
  const header = ['ACTION', 'NAMESPACE', 'KIND', 'NAME', steps.some(({ note }) => note) ? 'NOTE' : ''];
  const rows = steps.map(({ action, note = '', object: { kind, metadata } }) => [
    action,
    metadata.namespace ?? '(cluster)',
    kind,
    metadata.name,
    note,
  ]);
  const [title = '', ...lines] = alignedLines([header, ...rows]);
  const colours: Record<string, typeof dim> = { create: green, update: yellow, replace: red, delete: red };
  return [bold(title), ...lines.map((line, index) => (colours[rows[index]?.[0] ?? ''] ?? dim)(line)), ''];
}

/** Tells each change in how an object stands, once. */
export function progressTeller(tell: (line: string) => void): NonNullable<DeployRequest['onProgress']> {
  const told = new Map<string, string>();
  const start = Date.now();
  return ({ id, object }, { state, message }) => {
    const line = `${(state === 'unblocking' ? 'waiting' : state).padEnd(7)}  ${describeObject(object)}: ${message}`;
    if (told.get(id) !== line) tell(`${`${Math.round((Date.now() - start) / 1000)}s`.padStart(4)}  ${line}`);
    told.set(id, line);
  };
}

/** What a person reads before saying yes. */
export function describeSteps(steps: Step[], withDiff: boolean, palette: Palette): string {
  const listed = steps.filter(({ action }) => action !== 'unchanged');
  const writes = steps.filter(isWrite);
  return [
    ...(withDiff ? writes.flatMap((step) => diffLines(step, palette)) : []),
    ...(listed.length > 0 ? tableLines(listed, palette) : []),
    writes.length > 0 ? summaryOf(steps) : `No changes (${steps.length - listed.length} unchanged)`,
  ].join('\n');
}
