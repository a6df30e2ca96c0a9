import { isDeepStrictEqual } from 'node:util';
import { isPlainObject, stringAt, stringsAt, valueAt } from '../values/fields.ts';
import type { KubeObject } from './kube-object.ts';
import { ARTIFACTS, REPLICATED_CONFIG_MAPS } from './resources.ts';

/** What a ConfigMap, a Secret or an Artifact holds. Empty maps are left out, as the API server leaves them out. */
export interface Content {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
  type?: string;
  /** Of an Artifact. */
  spec?: unknown;
}

/** With `keys`, only those entries. */
export function contentOf(object: KubeObject, keys?: readonly string[]): Content {
  if (object.kind === ARTIFACTS.kind) return { spec: object.spec };
  const content: Content = {};
  for (const field of ['data', 'binaryData'] as const) {
    const entries = Object.entries(stringsAt(object, [field])).filter(([key]) => keys?.includes(key) ?? true);
    if (entries.length > 0) content[field] = Object.fromEntries(entries);
  }
  if (object.kind === 'Secret') content.type = stringAt(object, ['type']) ?? 'Opaque';
  return content;
}

export function sameContent(one: KubeObject, other: KubeObject, keys?: readonly string[]): boolean {
  return isDeepStrictEqual(contentOf(one, keys), contentOf(other, keys));
}

/** `object` with exactly this data. Its type stays, since no patch can change that. */
export function withData(object: KubeObject, { data, binaryData, spec }: Content): KubeObject {
  if (spec) return { ...object, spec };
  const filled: KubeObject = { ...object, data, binaryData };
  if (!data) delete filled.data;
  if (!binaryData) delete filled.binaryData;
  return filled;
}

/** Also of a ReplicatedConfigMap, which holds it in `spec`. */
export function wholeContent(source: KubeObject): Content {
  if (source.kind !== REPLICATED_CONFIG_MAPS.kind) return contentOf(source);
  // The API server rewrites base64 in a ConfigMap, but not in a custom resource.
  const binary = Object.entries(stringsAt(source, ['spec', 'binaryData'])).map(
    ([key, value]) => [key, Buffer.from(value, 'base64').toString('base64')] as const,
  );
  return contentOf({
    ...source,
    data: stringsAt(source, ['spec', 'data']),
    binaryData: Object.fromEntries(binary),
  });
}

/** About how many characters a map of text holds. */
export function sizeOf(entries: unknown): number {
  return Object.entries(isPlainObject(entries) ? entries : {}).reduce(
    (sum, [key, value]) => sum + key.length + (typeof value === 'string' ? value.length : 0),
    0,
  );
}

/** Of an object or a Content. A ReplicatedConfigMap has it in `spec`. */
export const contentSize = (holder: object): number =>
  [['data'], ['binaryData'], ['spec', 'data'], ['spec', 'binaryData']].reduce(
    (sum, path) => sum + sizeOf(valueAt(holder, path)),
    0,
  );

/** Below this many characters, reading content again costs less than asking whether it has changed. */
const LARGE = 32 * 1024;

export const isLarge = (holder: object): boolean => contentSize(holder) >= LARGE;

export function hasContent(
  object: KubeObject,
  content: Content | undefined,
  keys: string[] | undefined,
): boolean {
  return content !== undefined && sameContent(object, withData(object, content), keys);
}
