import { sameContent } from '../../kube/objects/content.ts';
import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { isRestored } from '../../kube/objects/restore.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { type Family, heldAt } from './family.ts';
import { followsGap } from './numbering.ts';
import { retentionOf, schemeOf } from './opt-in.ts';
import { KAPP_VERSIONED } from './scheme.ts';
import { RELEASED_SEQUENCE, type Version } from './version.ts';

/** When it appeared, if it comes from a backup. What belongs with it may be still to come. */
export function restoredAt(object: KubeObject): number {
  return (isRestored(object) && Date.parse(object.metadata.creationTimestamp ?? '')) || 0;
}

/** The superseded versions beyond the number to keep, each with what is left of its grace. */
export function surplusVersions(
  family: Family,
  now: number,
  graceMs: number,
): { version: Version; waitMs: number }[] {
  const { source, versions } = family;
  const scheme = schemeOf(source);
  const keep = source && scheme ? retentionOf(source, scheme).keep : 0;
  // The highest number stays with its source, so that no name is ever given to other content.
  const numbers = versions.filter((version) => version.scheme === scheme).map(({ number }) => number);
  const isHighest = (version: Version): boolean =>
    version.scheme === scheme && numbers.every((number) => number <= version.number);
  // However slow a restore is, what names a restored version may be still to come, until the source is edited again.
  const hasMovedOn = versions.some((version) => !isRestored(version.object) && !followsGap(version));
  return versions
    .slice(keep)
    .filter((version) => !isHighest(version) && (hasMovedOn || !isRestored(version.object)))
    .flatMap((version) =>
      version.supersededAt === undefined
        ? []
        : {
            version,
            waitMs: Math.max(0, Math.max(version.supersededAt, restoredAt(version.object)) + graceMs - now),
          },
    );
}

/** A version as `rollback` sees it, whether `version` or `deploy` made it. */
export interface Release {
  name: string;
  number: number;
}

/** A family's versions in the order that edits made them current, the newest first. Holds do not change it. */
export function historyOf({ source, versions }: Family): Version[] {
  const scheme = schemeOf(source);
  const place = ({ object, number, sequence }: Version): number =>
    scheme?.reusesVersions ? Number(annotation(object, RELEASED_SEQUENCE)) || sequence : number;
  return versions
    .filter((version) => version.scheme === scheme)
    .sort((one, other) => place(other) - place(one));
}

/** Number `to` of the history, or else `previous`. Throws an InputError that lists the choices. */
export function chooseRelease<One extends Release>(
  what: string,
  history: One[],
  previous: One | undefined,
  to?: number,
): One {
  const chosen = to === undefined ? previous : history.find(({ number }) => number === to);
  if (chosen) return chosen;
  const kept = history.map(({ number }) => number).sort((one, other) => other - one);
  throw new InputError(
    `${what} has no ${to === undefined ? 'earlier version' : `version ${to}`}; its versions are: ${kept.join(', ') || 'none'}`,
  );
}

/** The version to roll back to. During a hold it is one step further back, and never the content that was left. */
export function versionToHold(family: Family, source: KubeObject, to?: number): Version {
  const what = describeObject(source);
  const scheme = schemeOf(source);
  if (!scheme) throw new InputError(`${what} is not versioned here; annotate it with ${KAPP_VERSIONED}=""`);
  const history = historyOf(family);
  const held = history.findIndex(({ name }) => name === heldAt(family));
  const earlier = history
    .slice(held + 1)
    .find(({ object }) => !scheme.reusesVersions || !sameContent(object, source));
  const [newest, ...older] = family.versions;
  const previous = older.find(
    ({ object }) => !newest || !followsGap(newest) || !sameContent(object, newest.object),
  );
  return chooseRelease(what, history, held < 0 ? previous : earlier, to);
}
