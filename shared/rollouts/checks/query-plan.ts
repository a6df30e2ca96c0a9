import { timestamp } from '../../kube/objects/conditions.ts';
import { listed } from '../../kube/values/text.ts';
import type { QueryValues, Series } from './answers.ts';
import type { Reading } from './reading.ts';
import { type Check, describeLimits, VARIABLE } from './schema.ts';
import type { Subject } from './subjects-plan.ts';

/** Tells which part of a joined query a series answers. */
const PART = 'ripple_part';
/** Servers limit how deeply an expression nests, and VictoriaMetrics its length. */
const MOST_PARTS = 200;
const MOST_CHARACTERS = 16_000;

/** Names hold only letters, digits, `-` and `.`. A class needs no backslash, so it means the same within any quotes. */
export function anyOf(names: string[]): string {
  return [...new Set(names)]
    .map((name) => name.replace(/[^\w-]/g, (one) => (one === '.' ? '[.]' : '.')))
    .join('|');
}

export function filledIn(
  query: string,
  values: Record<'cluster' | 'namespace' | 'pods' | 'workloads', string[]>,
): string {
  const lists = new Map(Object.entries(values));
  return query.replace(VARIABLE, (whole, braced?: string, bare?: string) => {
    const list = lists.get(braced ?? bare ?? '');
    return list ? anyOf(list) : whole;
  });
}

/** Each part keeps its own meaning, so that one target's errors are never averaged with another's. */
export function joined(parts: string[]): string {
  // The line break ends a comment.
  return parts.map((part, index) => `label_replace((${part}\n), "${PART}", "${index}", "", "")`).join(' or ');
}

/** One request, and the targets that each of its parts is about. */
export interface Request {
  query: string;
  targets: string[][];
}

/** As few as will hold every target that has a ready new Pod. */
export function requestsFor(query: string, subjects: Subject[], hubName = ''): Request[] {
  const parts = new Map<string, string[]>();
  for (const { target, readers, pods } of subjects.filter((one) => one.pods.length > 0)) {
    const workloads = readers.map(({ object }) => object.metadata.name);
    const cluster = [target.member?.name ?? hubName];
    const part = filledIn(query, { cluster, namespace: [target.namespace.metadata.name], pods, workloads });
    parts.set(part, [...(parts.get(part) ?? []), target.name]);
  }
  const groups: string[][] = [];
  for (const part of parts.keys()) {
    const last = groups.at(-1);
    if (last && last.length < MOST_PARTS && joined([...last, part]).length <= MOST_CHARACTERS)
      last.push(part);
    else groups.push([part]);
  }
  return groups.map((group) => ({
    query: joined(group),
    targets: group.map((part) => parts.get(part) ?? []),
  }));
}

export function valuesByTarget({ targets }: Request, series: Series[]): [string, number[]][] {
  const values = targets.map((): number[] => []);
  for (const { labels, value } of series) values[Number(labels[PART])]?.push(value);
  return targets.flatMap((names, index) =>
    names.map((name): [string, number[]] => [name, values[index] ?? []]),
  );
}

const shown = (value: number): string => String(Number(value.toPrecision(4)));

/** Every series counts. A target that has no number yet is waited for, unless its batch has passed. */
export function readQuery(check: Check, { values, gap }: QueryValues, subjects: Subject[]): Reading[] {
  const { name, min = -Infinity, max = Infinity, noData } = check;
  const limits = describeLimits(check);
  const breaches = subjects.flatMap(({ target }): Reading[] => {
    const value = values.get(target.name)?.find((one) => one < min || one > max);
    if (value === undefined) return [];
    const describe = (since: number): string =>
      `${name} is ${shown(value)}, and must be ${limits} (since ${timestamp(since)})`;
    return [{ state: 'breached', target: target.name, describe }];
  });
  const batch = subjects
    .filter(({ isPast, pods }) => !isPast && pods.length > 0)
    .map(({ target }) => target.name);
  const lacking = batch.filter((target) => {
    const own = values.get(target);
    return !own || (noData === 'wait' && (own.length === 0 || own.some(Number.isNaN)));
  });
  if (lacking.length > 0) {
    const why = lacking.some((target) => values.get(target)?.length) ? 'gives NaN' : 'has no data';
    return [
      ...breaches,
      {
        state: 'unknown',
        describe: () => `the query ${name} ${why} for ${listed(lacking.sort())}${gap ? `: ${gap}` : ''}`,
      },
    ];
  }
  const numbers = [...values.values()].flat().filter((value) => !Number.isNaN(value));
  const nearest = numbers.sort((one, other) => one - other).at(check.max === undefined ? 0 : -1);
  const passed = nearest === undefined ? `${name} had no data` : `${name} was ${shown(nearest)} (${limits})`;
  return breaches.length > 0 ? breaches : [{ state: 'passed', describe: () => passed }];
}
