// A family may have hundreds of versions of a megabyte each, and a plan reads the content of few.
import type { Cluster } from '../../kube/client/cluster.ts';
import { contentOf, sizeOf, withData } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { type Family, versionsAmong } from './family.ts';
import { SALT, type Version } from './version.ts';

/** How much content one list of versions keeps. Of the rest it keeps digests. */
const KEPT_CHARACTERS = 2 * 1024 * 1024;
/** No real content has this key, so a stand-in equals none. */
const DIGEST_KEY = '';

const digestOf = (object: KubeObject): string => digest(contentOf(object), 64);
const standsInFor = ({ object }: Version): string | undefined => stringAt(object, ['data', DIGEST_KEY]);

export const hasOwnContent = (version: Version): boolean => standsInFor(version) === undefined;

/** How a record knows a version. Stored format: a Secret's version with no salt is known by its name alone. */
export function fingerprintOf(version: Version): string | undefined {
  const salt = annotation(version.object, SALT);
  if (version.object.kind === SECRETS.kind && !salt) return undefined;
  return digest([salt, standsInFor(version) ?? digestOf(version.object)], 32);
}

/** The versions among these objects, in bounded memory. Pass them through `withContents` before a plan sees them. */
export async function versionsIn(
  objects: AsyncIterable<KubeObject> | KubeObject[],
  isWanted: (version: Version) => boolean,
): Promise<Version[]> {
  const kept: KubeObject[] = [];
  let size = 0;
  for await (const object of objects) {
    if (!versionsAmong([object]).some(isWanted)) continue;
    size += sizeOf(object.data) + sizeOf(object.binaryData);
    kept.push(
      size <= KEPT_CHARACTERS ? object : withData(object, { data: { [DIGEST_KEY]: digestOf(object) } }),
    );
  }
  return versionsAmong(kept);
}

/** With the content of the newest version, of those that equal the source, and of those that are needed. */
export async function withContents(
  cluster: Cluster,
  family: Family,
  isNeeded: (name: string) => boolean = () => false,
): Promise<Family> {
  const { key, source, versions } = family;
  if (!versions.some(standsInFor)) return family;
  const ofSource = source && digestOf(source);
  const filled = versions.map(async (version, index) => {
    const { name, object } = version;
    const wanted = standsInFor(version);
    if (wanted === undefined || (wanted !== ofSource && index > 0 && !isNeeded(name))) return version;
    const whole = wanted === ofSource ? source : await cluster.get({ ...key, name });
    if (!whole || digestOf(whole) !== wanted) throw new Error(`${name} went while it was being read`);
    return { ...version, object: withData(object, contentOf(whole)) };
  });
  return { ...family, versions: await Promise.all(filled) };
}
