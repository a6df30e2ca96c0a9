import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import type { KeyChanges } from '../../../shared/kube/objects/history.ts';
import type { Key } from '../../../shared/kube/objects/key.ts';
import { ARTIFACTS } from '../../../shared/kube/objects/resources.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { printable } from '../../../shared/kube/values/text.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { familyKey, readFamily } from '../../../shared/sources/versions/observe.ts';
import { parseVersionName } from '../../../shared/sources/versions/scheme.ts';
import { sourceId } from '../../../shared/workloads/marks.ts';
import { APPS, HOLDABLE, type ObjectArgument } from '../object-argument.ts';
import { paint, print, remark } from '../terminal.ts';
import { contentDiff, keyHeading } from './content-diff.ts';
import { describeDeployed, withTimeline, type HistoryFlags } from './run-history.ts';
import type { PastChange } from './timeline.ts';
import { keyOfSource } from './workloads.ts';

export interface DiffFlags extends HistoryFlags {
  from?: number;
  to?: number;
}

/** Where in the history the two ends are. `from` is -1 before the first change. */
function chooseEnds(
  changes: PastChange[],
  { label }: ObjectArgument,
  flags: DiffFlags,
): { from: number; to: number } {
  const place = (flag: 'from' | 'to'): number | undefined => {
    const index = changes.findLastIndex(({ number }) => number === flags[flag]);
    if (flags[flag] === undefined) return undefined;
    if (index >= 0) return index;
    const numbers = [...new Set(changes.map(({ number }) => number))];
    throw new InputError(
      `--${flag}: ${label} has no change ${flags[flag]}`,
      `its history has ${numbers.join(', ')}`,
    );
  };
  const to = place('to') ?? changes.length - 1;
  const before = changes.slice(0, to).findLastIndex(({ number }) => number !== changes[to]?.number);
  return { from: place('from') ?? before, to };
}

/** Two versions of one ConfigMap or Secret. Where one cannot be read any more, the keys on record stand in. */
async function versionDiff(
  { cluster }: Context,
  key: Key,
  { from, to }: { from?: string; to?: string },
  recorded: KeyChanges[],
): Promise<string[]> {
  const [before, after] = await Promise.all(
    [from, to].map(async (name) => (name ? cluster.get({ ...key, name }).catch(unlessForbidden) : undefined)),
  );
  const header = [`--- ${from ?? '(before)'}`, `+++ ${to ?? key.name}`];
  // A workload that named the source itself read whatever that held then.
  if (after && (from === undefined || (before && from !== key.name)))
    return [...header, ...contentDiff(before, after)];
  remark(
    `The values of ${to ?? key.name} cannot be compared, since a version is gone, was never made or may not be read. Only the keys on record are shown.`,
  );
  return [
    ...header,
    ...[...new Set(recorded.flatMap(({ keys = [] }) => keys))].map((one) => keyHeading(one)),
  ];
}

const imageDiff = (from: string | undefined, to = ''): string[] => [...(from ? [`-${from}`] : []), `+${to}`];

/** A workload that named the source itself had the version that came before the one that it was first bound to. */
async function versionRead(
  context: Context,
  key: Key,
  from: string | undefined,
  to: string | undefined,
): Promise<string> {
  if (from !== undefined && from !== key.name) return from;
  const versions = (await readFamily(context, key).catch(unlessForbidden))?.versions ?? [];
  const { number = 0 } = parseVersionName(to ?? '') ?? {};
  return versions.find((version) => version.number === number - 1)?.name ?? key.name;
}

async function workloadDiff(
  context: Context,
  { key }: ObjectArgument,
  span: PastChange[],
  earlier: PastChange[],
): Promise<string[]> {
  const lines: string[] = [];
  for (const source of new Set(span.map((change) => change.source))) {
    const own = span.filter((change) => change.source === source);
    const [from, to] = [own[0]?.from ?? earlier.findLast((one) => one.source === source)?.to, own.at(-1)?.to];
    const config = keyOfSource(source, key.namespace);
    lines.push(
      `=== ${source ?? ''}`,
      ...(config
        ? await versionDiff(context, config, { from: await versionRead(context, config, from, to), to }, own)
        : imageDiff(from, to)),
    );
  }
  return lines;
}

async function appDiff(context: Context, span: PastChange[]): Promise<string[]> {
  const lines: string[] = [];
  for (const { number, objects = [], moreObjects } of span) {
    for (const object of objects) {
      const { kind, namespace, name, from } = object;
      const stem = parseVersionName(name)?.stem;
      const key = from && stem ? keyOfSource(sourceId(kind, stem), namespace) : undefined;
      lines.push(
        `=== ${number}: ${describeDeployed(object)}`,
        ...(key ? await versionDiff(context, key, { from, to: name }, [object]) : []),
      );
    }
    if (moreObjects) lines.push(`=== ${number}: and ${moreObjects} more`);
  }
  return lines;
}

async function diffLines(
  context: Context,
  target: ObjectArgument,
  changes: PastChange[],
  flags: DiffFlags,
): Promise<string[]> {
  const { from, to } = chooseEnds(changes, target, flags);
  const span = changes.slice(Math.min(from, to) + 1, Math.max(from, to) + 1);
  const [older, newer] = [changes[from], changes[to]];
  if (from === to) return [];
  if (target.resource === ARTIFACTS) return imageDiff(older?.to ?? newer?.from, newer?.to);
  if (HOLDABLE.includes(target.resource))
    return versionDiff(
      context,
      familyKey(context.config, target.key),
      { from: older?.to, to: newer?.to },
      span,
    );
  if (from > to) throw new InputError('--from must be before --to for a workload or an app', 'swap them');
  return target.resource === APPS
    ? appDiff(context, span)
    : workloadDiff(context, target, span, changes.slice(0, from + 1));
}

export function runDiff(words: string[], flags: DiffFlags): Promise<void> {
  return withTimeline(words, flags, async (context, target, { changes, notes }) => {
    if (changes.length === 0)
      throw new InputError([`${target.label} has no change on record.`, ...notes].join(' '));
    const lines = await diffLines(context, target, changes, flags);
    const colours: Record<string, typeof paint.bold> = {
      '+': paint.green,
      '-': paint.red,
      '@': paint.cyan,
      '=': paint.bold,
    };
    for (const line of lines)
      print((colours[line.charAt(0)] ?? String)(line.split('\t').map(printable).join('\t')));
    if (lines.length === 0) remark('No difference is on record.');
  });
}
