// Large ConfigMaps that we write carry a digest of their content, so that `status` reads each content once. Secrets
// carry none, since labels are exported to people who may not read them.
import { isDeepStrictEqual } from 'node:util';
import { digest } from '../values/digest.ts';
import { type Content, contentOf, hasContent, isLarge } from './content.ts';
import { contentOwners, FIELD_MANAGER } from './field-owners.ts';
import type { KubeObject } from './kube-object.ts';
import { label } from './metadata.ts';
import { CONFIG_MAPS } from './resources.ts';

export const CONTENT_DIGEST = 'kube-ripple.dev/content-digest';

/** A plan gives one content to many copies, or two in the middle of a rollout. Comparing is far cheaper than hashing. */
let recent: { content: Content; digest: string }[] = [];

function digestOf(content: Content): string {
  const known = recent.find((one) => isDeepStrictEqual(one.content, content));
  if (known) return known.digest;
  const made = digest({ data: content.data, binaryData: content.binaryData }, 32);
  recent = [{ content, digest: made }, ...recent].slice(0, 2);
  return made;
}

/** The label's value for a write that gives `object` this content. It causes no write of its own, unless it is wrong. */
export function digestLabel(object: KubeObject, content: Content): string | undefined {
  if (object.kind !== CONFIG_MAPS.kind || !isLarge(content)) return undefined;
  const [had, wanted] = [label(object, CONTENT_DIGEST), digestOf(content)];
  const wasWritten = had?.startsWith(wanted) === true;
  if (hasContent(object, content, undefined)) return wasWritten ? had : undefined;
  // What a webhook changes in our write counts as ours, so the label must say that it is not to be believed.
  return wasWritten ? `${wanted}.altered` : wanted;
}

export const matchesDigest = (whole: KubeObject): boolean =>
  label(whole, CONTENT_DIGEST) === digestOf(contentOf(whole));

/** Equal for objects whose metadata shows equal content; undefined if it shows nothing. */
export function contentId(object: KubeObject): string | undefined {
  const [owner, ...others] = contentOwners(object);
  const written = label(object, CONTENT_DIGEST);
  const isOursAlone = owner?.entry.manager === FIELD_MANAGER && others.length === 0;
  return written && isOursAlone ? digest([written, owner.fields], 32) : undefined;
}
