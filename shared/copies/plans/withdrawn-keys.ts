import { isDeepStrictEqual } from 'node:util';
import { type Content, contentOf, hasContent } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, REPLICATE_KEYS } from '../../kube/objects/metadata.ts';
import { digest } from '../../kube/values/digest.ts';
import { parseKeyList } from '../../sources/keys.ts';
import type { Source } from '../../sources/source.ts';
import type { Value } from '../../sources/stages/spec.ts';
import { type Offer, versionOfValue } from '../../sources/stages/staging.ts';
import { HAD_KEYS } from '../marks.ts';

// While a shorter `replicate-keys` is being rolled out, the stable value still has the keys that were taken off the list.

/** The stable value without those keys; undefined if there are none. With no key left, its list is one that nothing fits. */
function narrowed({ object, versions }: Source, stable: Value): Value | undefined {
  const offered = annotation(object, REPLICATE_KEYS);
  const version = versionOfValue(versions, stable);
  if (offered === undefined || offered === stable.keys || !version) return undefined;
  const { data, binaryData } = contentOf(version.object);
  const before =
    stable.keys === undefined
      ? Object.keys({ ...data, ...binaryData }).map((key) => [key, key])
      : [...parseKeyList(stable.keys)];
  const still = new Set(parseKeyList(offered).values());
  const left = before.filter(([, from = '']) => still.has(from));
  return left.length === before.length
    ? undefined
    : { ...stable, keys: left.map(([to = '', from = '']) => `${from}=${to}`).join() };
}

/**
 * What of the offered content a namespace may have: a key that is no longer offered stays only with those who had it.
 * `hadKeys` lets a rollback give it back to them. Only somebody who may read the source's versions could forge it.
 */
export function withoutWithdrawnKeys(
  source: Source,
  offer: Offer & { content?: Content },
  holder: KubeObject | undefined,
): { content?: Content; hadKeys?: string } {
  const stable = source.locate?.(source.staging?.spec.stable);
  const short = stable && !source.hold && narrowed(source, stable);
  if (!short) return { content: offer.content };
  const [whole, rest] = [source.contentOf(stable), source.contentOf(short)];
  const keysOf = (content?: Content): string[] => Object.keys({ ...content?.data, ...content?.binaryData });
  const withdrawn = keysOf(whole).filter((key) => !keysOf(rest).includes(key));
  const proof = digest(
    [versionOfValue(source.versions, stable)?.object.metadata.uid, holder?.metadata.namespace],
    32,
  );
  const hadThem = holder && (annotation(holder, HAD_KEYS) === proof || hasContent(holder, whole, withdrawn));
  const isStable = isDeepStrictEqual(offer.content, whole);
  if (hadThem) return { content: offer.content, hadKeys: isStable ? undefined : proof };
  return { content: isStable ? rest : offer.content };
}
