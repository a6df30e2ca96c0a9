import { sameContent } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { CURRENT } from '../../runtime/plan.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { currentVersion, type Family, heldAt } from '../../sources/versions/family.ts';
import { followsGap } from '../../sources/versions/numbering.ts';
import { asksForVersions, schemeFault } from '../../sources/versions/opt-in.ts';
import { parseVersionName, stemOf } from '../../sources/versions/scheme.ts';
import type { Version } from '../../sources/versions/version.ts';
import { kindOf } from '../../workloads/kinds.ts';
import { type LastBinding, readBinding, sourceId } from '../../workloads/marks.ts';
import type { ObjectReferences, Reference } from '../../workloads/references/references.ts';
import { behindIfMoving, type Choice, type Decision, keysReadBy, moves, ROLLED_BACK } from './decision.ts';

/** How one workload refers to one family. */
export interface Use {
  id: string;
  last: LastBinding;
  /** Fields with the source's name, or with a version that we put there. */
  fields: Reference[];
  /** Fields with a version that the author chose. */
  pins: Reference[];
  /** Only pull secrets name it: an earlier release bound those. */
  isOnlyPulledWith?: boolean;
}

export function useOf(workload: KubeObject, references: ObjectReferences, family: Family): Use | undefined {
  const { key, source, versions } = family;
  const like = source ?? versions[0]?.object;
  if (!like) return undefined;
  const stem = stemOf(key.name);
  const isVersion = (value: string): boolean =>
    value.startsWith(stem) && parseVersionName(value)?.stem === stem;
  const named = references.to(like, (value) => value === key.name || isVersion(value));
  if (named.length === 0) return undefined;
  const id = sourceId(like.kind, key.name);
  const last = readBinding(workload, id);
  const isOurs = ({ value }: Reference): boolean =>
    value === key.name || value === last.stamped || last.wasLastBound(value);
  // Running pods gain nothing from a new pull secret, and the next pull needs the live one. So it keeps its plain name.
  const isPulledWith = ({ path }: Reference): boolean =>
    kindOf(workload) !== undefined && path.includes('imagePullSecrets');
  const namesVersion = named.some((field) => isPulledWith(field) && field.value !== key.name);
  const all = namesVersion ? named : named.filter((field) => !isPulledWith(field));
  if (all.length === 0) return undefined;
  const [fields, pins] = [all.filter(isOurs), all.filter((field) => !isOurs(field))];
  return { id, last, fields, pins, isOnlyPulledWith: fields.every(isPulledWith) };
}

/** Why no version can be followed right now. */
function withoutCurrent({ key, source }: Family, kept: Version | undefined): Choice {
  if (!source)
    return {
      state: 'blocked',
      target: kept?.name,
      reason: 'SourceGone',
      message: 'its source is gone',
      fix: `create ${key.name} again`,
    };
  const pause = pauseOn(source);
  if (pause) return pause;
  if (schemeFault(source))
    return {
      state: 'blocked',
      reason: 'BadAnnotation',
      message: 'its source has a bad annotation',
      fix: sentence(schemeFault(source) ?? {}),
    };
  // A workload must not stay on a frozen version of a source that lives on.
  if (!asksForVersions(source)) return { ...CURRENT, target: key.name, forget: true };
  return { state: 'behind', reason: 'AwaitingVersion', message: 'the next version has not been made yet' };
}

function follow(family: Family, { last, fields }: Use, current: Version | undefined): Choice {
  const kept = family.versions.find(({ name }) => name === last.stamped);
  if (!current || pauseOn(family.source)) return withoutCurrent(family, kept);
  const keys = keysReadBy(fields);
  const readsTheSame = (version: Version | undefined): boolean =>
    (keys !== undefined || followsGap(current)) &&
    version !== undefined &&
    sameContent(version.object, current.object, keys);
  const nothingNew =
    last.sequence === current.sequence ||
    readsTheSame(family.versions.find(({ name }) => last.wasLastBound(name)));
  const canStay = last.stamped === undefined || kept !== undefined;
  if (last.rolledBack && nothingNew && canStay) return { ...ROLLED_BACK, target: kept?.name };
  const state = heldAt(family)
    ? ({ state: 'held', reason: 'Held', message: 'its source is held' } as const)
    : CURRENT;
  if (!kept || kept === current || !readsTheSame(kept))
    return { ...state, target: current.name, sequence: current.sequence };
  const sequence = last.rolledBack ? current.sequence : (last.sequence ?? current.sequence);
  return { message: 'the keys that it reads have not changed since', ...state, target: kept.name, sequence };
}

/** Under `reference`: which version a workload's fields should name. */
export function decideConfig(family: Family, use: Use, offered = currentVersion(family)): Decision {
  const { id, fields, pins } = use;
  const value = [...fields, ...pins][0]?.value ?? '';
  if (fields.length === 0) {
    return {
      id,
      fields,
      value,
      state: 'pinned',
      forget: true,
      reason: 'Pinned',
      message: 'its author named this version',
      fix: `name ${family.key.name} to follow it`,
    };
  }
  const decision = { id, fields, value, ...follow(family, use, offered) };
  const letsGo = use.isOnlyPulledWith && family.source && moves(decision);
  return behindIfMoving(
    letsGo ? { id, fields, value, ...CURRENT, target: family.key.name, forget: true } : decision,
  );
}
