import { sameContent } from '../../kube/objects/content.ts';
import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import { asksForStages, type Entries, isPaused, withMetadata } from '../../kube/objects/metadata.ts';
import { type Patch, patchIfChanged } from '../../kube/objects/write.ts';
import { setAt } from '../../kube/values/fields.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { type Family, heldAt } from '../../sources/versions/family.ts';
import { deployedBy } from '../../sources/versions/opt-in.ts';
import type { Version } from '../../sources/versions/version.ts';
import { podTemplatePath, sameTemplate } from '../../workloads/kinds.ts';
import {
  BOUND_LABEL,
  CHANGE_CAUSE,
  isMarkName,
  labelFor,
  RESTARTED_FOR,
  sourceId,
  templateAnnotationPath,
} from '../../workloads/marks.ts';
import { ObjectReferences, type Reference } from '../../workloads/references/references.ts';
import { useOf } from '../decisions/config.ts';
import { type BindingInputs, type Decision, keysReadBy } from '../decisions/decision.ts';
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

/** Why the source would give Pods something else than this version does, if so. */
function otherContent(family: Family, version: Version | undefined, keys?: string[]): string | undefined {
  const { source } = family;
  const isHeld = heldAt(family) !== undefined;
  // A version that is gone gives Pods nothing, so the source is better unless it may hold what was turned down.
  if (!source || (version ? sameContent(source, version.object, keys) : !isHeld && !asksForStages(source)))
    return undefined;
  const holds = isHeld
    ? 'a value that was rolled back'
    : asksForStages(source)
      ? 'a value that was not released to it'
      : 'other content';
  return `${sourceId(source.kind, family.key.name)} holds ${holds}`;
}

/** Where the template names a source, only `admit` keeps new Pods from its present content. */
export function shieldedFrom(object: KubeObject, inputs: BindingInputs): string[] {
  if (!podTemplatePath(object) || modeOf(object, inputs).name === 'off') return [];
  const references = new ObjectReferences(object, inputs.templateRules);
  return inputs.families.flatMap((family) => {
    const use = useOf(object, references, family);
    const fields = use?.fields.filter(({ value }) => value === family.key.name) ?? [];
    if (!use || fields.length === 0) return [];
    const staging = family.source && inputs.stagings?.get(kindAndName(family.source));
    const stable = staging?.spec.stable?.version;
    const name = use.last.stamped ?? heldAt(family) ?? stable;
    const version = family.versions.find((one) => one.name === name);
    const cause = family.source ? otherContent(family, version, keysReadBy(fields)) : `${use.id} is gone`;
    return version && cause
      ? `${describeObject(object)}: its Pods get ${version.name} only through admit, and ${cause}; give the source that content again, or let the change through`
      : [];
  });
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
    const [version, keys] = [versionNamed(name), keysReadBy(fields)];
    const stays = author ? `${author} names it` : (otherContent(family, version, keys) ?? kept);
    return { family, id: use.id, name, version, fields, pinnedBy, stays };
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
  // One that stays is known by its marks alone, and must still be known on the next reconcile.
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
