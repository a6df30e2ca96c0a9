import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { isPaused, withMetadata, type Entries } from '../../kube/objects/metadata.ts';
import { patchIfChanged, type Patch } from '../../kube/objects/write.ts';
import { setAt } from '../../kube/values/fields.ts';
import { heldAt, type Family } from '../../sources/versions/family.ts';
import { deployedBy } from '../../sources/versions/opt-in.ts';
import type { Version } from '../../sources/versions/version.ts';
import { sameTemplate } from '../../workloads/kinds.ts';
import {
  BOUND_LABEL,
  CHANGE_CAUSE,
  isMarkName,
  labelFor,
  RESTARTED_FOR,
  templateAnnotationPath,
} from '../../workloads/marks.ts';
import { ObjectReferences, type Reference } from '../../workloads/references/references.ts';
import { useOf } from '../decisions/config.ts';
import { keysReadBy, type BindingInputs, type Decision } from '../decisions/decision.ts';
import { modeOf } from '../mode.ts';
import { BIND_MANAGER, handedBack } from '../plans/hand-back.ts';
import { usersCause } from '../plans/history.ts';
import { rewrite } from '../plans/rewrite.ts';
import type { Referrer } from '../scope.ts';

/** The fields of one object that name one version. */
export interface Frozen {
  family: Family;
  id: string;
  name: string;
  /** Undefined if it has been deleted. */
  version?: Version;
  fields: Reference[];
  keys?: string[];
  /** Why it is on this version on purpose, if it is. */
  pinnedBy?: string;
  /** Why it is left there, if it is. */
  stays?: string;
}

export interface Unbinding extends Referrer {
  frozen: Frozen[];
  rolls: boolean;
  write?: Patch;
}

/** Whoever else writes a pin would only write it again. */
function otherAuthor(object: KubeObject): string | undefined {
  const { by } = modeOf(object, { compat: [] });
  return by === 'owner' ? 'its owner' : deployedBy(object);
}

function frozenOn(
  object: KubeObject,
  references: ObjectReferences,
  family: Family,
  keepPinned: boolean,
): Frozen[] {
  const use = useOf(object, references, family);
  if (!use) return [];
  const versionNamed = (name: string): Version | undefined =>
    family.versions.find((one) => one.name === name);
  // A name that only looks like a version's is somebody else's object.
  const all = [...use.fields, ...use.pins.filter(({ value }) => versionNamed(value))];
  const names = new Set(all.map(({ value }) => value).filter((value) => value !== family.key.name));
  return [...names].map((name) => {
    const isPin = use.pins.some(({ value }) => value === name);
    const causes = {
      pinned: isPin,
      'rolled back': use.last.rolledBack,
      held: heldAt(family) !== undefined,
      paused: isPaused(object) || isPaused(family.source),
    };
    const pinnedBy = Object.entries(causes).find(([, applies]) => applies)?.[0];
    const author = isPin ? otherAuthor(object) : undefined;
    const kept = keepPinned && pinnedBy ? `it is ${pinnedBy}` : undefined;
    // With the plain-named fields too, so that a list which has both names ends up with one.
    const fields = all.filter(({ value }) => value === name || value === family.key.name);
    const stays = author ? `${author} names it` : kept;
    return {
      family,
      id: use.id,
      name,
      version: versionNamed(name),
      fields,
      keys: keysReadBy(fields),
      pinnedBy,
      stays,
    };
  });
}

function decisionsFor(leaving: Frozen[]): Decision[] {
  return [...new Map(leaving.map(({ id, family }) => [id, family.key.name]))].map(([id, target]) => {
    const fields = new Set(leaving.flatMap((one) => (one.id === id ? one.fields : [])));
    return {
      id,
      target,
      fields: [...fields],
      value: target,
      state: 'behind',
      reason: 'Outdated',
      forget: true,
    };
  });
}

/** Marks on the pod template go only if it changes anyway: they are not worth a rollout. */
function unbound(object: KubeObject, frozen: Frozen[]): KubeObject {
  // A rollback that is kept is known by its marks alone, and must still be known on the next reconcile.
  const kept = frozen.filter(({ stays, pinnedBy }) => stays && pinnedBy !== 'pinned');
  const keptLabels = kept.map(({ id }) => labelFor(BOUND_LABEL, id));
  const desired = rewrite(object, [
    ...decisionsFor(frozen.filter(({ stays }) => !stays)),
    ...kept.map(({ id, name }): Decision => ({ id, value: name, fields: [], state: 'held', reason: 'Held' })),
  ]);
  if (!sameTemplate(object, desired))
    setAt(desired, templateAnnotationPath(desired, RESTARTED_FOR), undefined);
  const records = (entries: object = {}): Entries =>
    Object.fromEntries(
      Object.keys(entries).flatMap((name) =>
        isMarkName(name) && !keptLabels.includes(name) ? [[name, undefined]] : [],
      ),
    );
  const { labels, annotations } = desired.metadata;
  return withMetadata(desired, {
    labels: records(labels),
    annotations: { ...records(annotations), [CHANGE_CAUSE]: usersCause(desired) },
  });
}

/** The next write that takes one object back to its live sources. It waits until each of them exists. */
export function planUnbinding(referrer: Referrer, inputs: BindingInputs, keepPinned: boolean): Unbinding {
  const { resource, object } = referrer;
  const references = new ObjectReferences(object, inputs.templateRules);
  const frozen = inputs.families.flatMap((family) => frozenOn(object, references, family, keepPinned));
  const leaving = frozen.filter(({ stays }) => !stays);
  const desired = unbound(object, frozen);
  const plan = { ...referrer, frozen, rolls: !sameTemplate(object, desired) };
  if (leaving.some(({ family }) => !family.source)) return plan;
  const patch = { resource, object, fieldManager: BIND_MANAGER };
  const [write] = [
    ...patchIfChanged({ ...patch, desired, summary: 'name its live sources, and drop our marks' }),
    ...patchIfChanged({
      ...patch,
      desired: handedBack(object) ?? object,
      summary: 'hand field ownership back',
    }),
  ];
  return { ...plan, write };
}
