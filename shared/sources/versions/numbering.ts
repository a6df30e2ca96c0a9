import type { Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { isRestored } from '../../kube/objects/restore.ts';
import { digest } from '../../kube/values/digest.ts';
import { parseList } from '../../kube/values/text.ts';
import type { Family } from './family.ts';
import { parseVersionName, type Scheme, stemOf } from './scheme.ts';
import type { Version } from './version.ts';

// Versions can be deleted, and come back from a backup at any time. So the numbers that a source may have used are
// noted on the source and on its Namespace, a hundred at a time, which spares an edit two more writes.

/** On a source, the suffix of its highest reserved name: `-ver-100`. On a Namespace, a list with a digest before each. */
export const NUMBERED = 'kube-ripple.dev/numbered';
const BLOCK = 100;
/** The next block is reserved this many numbers early, since the note is written after the version. */
const LEAD = 10;
const SUFFIX = /^-v(er-)?\d{1,8}$/;
const ID_LENGTH = 8;
/** Every list of Namespaces carries these. */
const MOST_SOURCES = 500;

const idOfSource = ({ resource, name }: Key): string => digest([resource, name], ID_LENGTH);
const entriesOn = (namespace: KubeObject): string[] => parseList(annotation(namespace, NUMBERED) ?? '');

function isBelow(noted: string | undefined, suffix: string): boolean {
  const [had, wanted] = [noted ?? '', suffix].map((one) =>
    SUFFIX.test(one) ? parseVersionName(`a${one}`) : undefined,
  );
  return wanted !== undefined && (had?.scheme !== wanted.scheme || had.number < wanted.number);
}

function notedFor(key: Key, namespace: KubeObject | undefined): string | undefined {
  const id = idOfSource(key);
  return (
    namespace &&
    entriesOn(namespace)
      .find((entry) => entry.startsWith(id))
      ?.slice(ID_LENGTH)
  );
}

/** Names that are at least as high as any that the source has given out. */
export function reservedNames({ key, source }: Family, namespace: KubeObject | undefined): string[] {
  return [source && annotation(source, NUMBERED), notedFor(key, namespace)].flatMap((suffix = '') =>
    SUFFIX.test(suffix) ? stemOf(key.name) + suffix : [],
  );
}

/** Whether the versions that are there show the highest number that was given out. */
export function showsHighest(versions: Version[], scheme: Scheme): boolean {
  const [highest] = versions
    .filter((one) => one.scheme === scheme)
    .sort((one, other) => other.number - one.number);
  return (
    highest !== undefined && !isRestored(highest.object) && versions.some(({ supersededAt }) => !supersededAt)
  );
}

/** It may be the first after a loss or a restore. Then it is no sign of an edit, and versions before it may be still to come. */
export function followsGap({ number }: Version): boolean {
  return number > BLOCK && number % BLOCK === 1;
}

export function reservationFor({ scheme, number }: Version): string {
  return scheme.suffix((Math.floor((number + LEAD) / BLOCK) + 1) * BLOCK);
}

export function reservingOnSource(source: KubeObject, suffix: string): KubeObject {
  return isBelow(annotation(source, NUMBERED), suffix)
    ? withMetadata(source, { annotations: { [NUMBERED]: suffix } })
    : source;
}

/** In a full list, only a new version takes the oldest entry's place. Else sweeps would write for ever. */
export function reservingOnNamespace(
  namespace: KubeObject,
  key: Key,
  suffix: string,
  isNew: boolean,
): KubeObject {
  const id = idOfSource(key);
  const others = entriesOn(namespace).filter((entry) => !entry.startsWith(id));
  if (!isBelow(notedFor(key, namespace), suffix) || (others.length >= MOST_SOURCES && !isNew))
    return namespace;
  return withMetadata(namespace, {
    annotations: { [NUMBERED]: [...others, id + suffix].slice(-MOST_SOURCES).join() },
  });
}
