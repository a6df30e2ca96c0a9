// What `kube-ripple history` reads. Each record rides on a write that is made anyway. The format is stored.
import * as z from 'zod';
import { listAt, type Path } from '../values/fields.ts';
import { parseJson } from '../values/text.ts';
import type { Content } from './content.ts';
import { owningSteps } from './field-owners.ts';
import type { KubeObject } from './kube-object.ts';
import { annotation, type Entries } from './metadata.ts';

/** On a version and on a workload: its last changes as JSON, the newest first. */
export const HISTORY = 'kube-ripple.dev/history';
export const KEPT_CHANGES = 20;
/** Annotations travel with every list and watch, and a Deployment's are copied to each of its ReplicaSets. */
const MOST_BYTES = 4096;
const KEYS_NAMED = 10;
const LONGEST_AUTHOR = 128;

export const keyChangesSchema = z.object({
  /** `+added`, `~changed`, `-removed`. Never a value. */
  keys: z.array(z.string()).optional(),
  moreKeys: z.int().optional(),
});
export type KeyChanges = z.infer<typeof keyChangesSchema>;

const historyEntrySchema = keyChangesSchema.extend({
  /** Rises with each change. The sources that moved in one patch of a workload share theirs. */
  n: z.int(),
  at: z.string(),
  by: z.string().optional(),
  /** On a workload: see `sourceId`. */
  source: z.string().optional(),
  from: z.string().optional(),
  /** A version or an image. A restart for config without versions has none. */
  to: z.string().optional(),
  cause: z.enum(['rollback', 'resume', 'restart']).optional(),
});
export type HistoryEntry = z.infer<typeof historyEntrySchema>;

/** Whatever cannot be read is left out: history must never stop a write. */
export function historyOn(object: KubeObject | undefined): HistoryEntry[] {
  const written = parseJson((object && annotation(object, HISTORY)) ?? '');
  return listAt(written, []).flatMap((item) => historyEntrySchema.safeParse(item).data ?? []);
}

/** The annotation for these records, with as many of the newest as fit. */
export function historyAnnotation(records: HistoryEntry[]): Entries {
  const kept = records.slice(0, KEPT_CHANGES);
  while (kept.length > 1 && JSON.stringify(kept).length > MOST_BYTES) kept.pop();
  return { [HISTORY]: JSON.stringify(kept) };
}

/** Every key that differs, marked as in `KeyChanges`. */
export function differingKeys(before: Content | undefined, after: Content | undefined): string[] {
  const entries = (content: Content = {}): Map<string, string> =>
    new Map([
      ...Object.entries(content.data ?? {}).map(([key, value]) => [key, `text ${value}`] as const),
      ...Object.entries(content.binaryData ?? {}),
    ]);
  const [old, fresh] = [entries(before), entries(after)];
  return [...new Set([...old.keys(), ...fresh.keys()])]
    .filter((key) => old.get(key) !== fresh.get(key))
    .sort()
    .map((key) => (old.has(key) ? (fresh.has(key) ? '~' : '-') : '+') + key);
}

export function keyChanges(before: Content | undefined, after: Content | undefined): KeyChanges {
  const keys = differingKeys(before, after);
  return {
    ...(keys.length > 0 && { keys: keys.slice(0, KEYS_NAMED) }),
    ...(keys.length > KEYS_NAMED && { moreKeys: keys.length - KEYS_NAMED }),
  };
}

/** `~a, +b and 3 more` */
export function describeKeys({ keys = [], moreKeys }: KeyChanges): string {
  return keys.join(', ') + (moreKeys ? ` and ${moreKeys} more` : '');
}

/** Somebody's write. `at` is in epoch milliseconds. */
export interface Authorship {
  by: string;
  at: number;
}

export function authorName(name: string | undefined): string | undefined {
  return name?.slice(0, LONGEST_AUTHOR) || undefined;
}

/** The last to write among the managers of these fields. The API server keeps its time to the second. */
export function lastAuthor(object: KubeObject, paths: Path[]): Authorship | undefined {
  return (object.metadata.managedFields ?? [])

    .filter(({ fieldsV1 }) => paths.some((path) => owningSteps(fieldsV1, object, path)))
    .map(({ manager = '', time = '' }) => ({ by: manager, at: Date.parse(time) || 0 }))
    .sort((one, other) => one.at - other.at)
    .at(-1);
}

/** The fields of a ConfigMap or Secret that hold these marked keys. */
export function keyFields(keys: string[]): Path[] {
  return keys.flatMap((key) => [
    ['data', key.slice(1)],
    ['binaryData', key.slice(1)],
  ]);
}
