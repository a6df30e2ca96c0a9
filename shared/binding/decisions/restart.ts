import { sameContent } from '../../kube/objects/content.ts';
import { type KubeObject, placeholder } from '../../kube/objects/kube-object.ts';
import { annotation, label } from '../../kube/objects/metadata.ts';
import { configKind } from '../../kube/objects/resources.ts';
import { CURRENT } from '../../runtime/plan.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { ROLLED_BACK_COPY } from '../../sources/stages/staging.ts';
import { currentVersion, type Family, heldAt } from '../../sources/versions/family.ts';
import { asksForVersions } from '../../sources/versions/opt-in.ts';
import { isOldHold } from '../../sources/versions/values.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { labelFor, SEEN_LABEL, sourceId } from '../../workloads/marks.ts';
import { isReadByPods } from '../../workloads/references/read-by-pods.ts';
import type { ObjectReferences, Reference } from '../../workloads/references/references.ts';
import { type Mode, revertAdvice } from '../mode.ts';
import { decideConfig, type Use, useOf } from './config.ts';
import {
  behindIfMoving,
  type BindingInputs,
  type Decision,
  DUE_TO_RESTART,
  keysReadBy,
  readAs,
} from './decision.ts';
import { offerFor, stagingFor } from './staged.ts';
import { lastSeen, see } from './staleness.ts';
import { decideStamped } from './stamped.ts';

/** Whether config without versions restarts it too. By default, versioning a source is the opt-in. */
export function restartsForPlainConfig(mode: Mode): boolean {
  return mode.name === 'restart' && mode.by !== 'default';
}

interface Restarting {
  workload: KubeObject;
  references: ObjectReferences;
  mode: Mode;
  inputs: BindingInputs;
}

/** The source has no versions any more. Its name comes back, but not before a restart is due anyway. */
function unbind(family: Family, source: KubeObject, { id, fields, last }: Use): Decision {
  const base = {
    id,
    fields: readAs(fields, family.key.name, last.stamped),
    value: last.stamped ?? family.key.name,
    ...CURRENT,
  };
  const bound = family.versions.find(({ name }) => name === last.stamped);
  if (bound && sameContent(bound.object, source, keysReadBy(fields))) return base;
  return behindIfMoving({ ...base, target: family.key.name, forget: true });
}

/** Stored format: a hold that `restart` did not follow when it was written. Following it now would roll the pods. */
function isUnfollowedHold(family: Family, { last }: Use): boolean {
  return last.stamped === undefined && heldAt(family) !== undefined && isOldHold(currentVersion(family));
}

/** Undefined for a source without versions, and for one that the workload only restarts for. */
function decideVersioned(
  restarting: Restarting,
  family: Family,
  source: KubeObject,
  use: Use,
): Decision | undefined {
  const { workload, inputs } = restarting;
  const isBound = use.last.stamped !== undefined || use.fields.some(({ value }) => value !== family.key.name);
  if (!asksForVersions(source)) return isBound ? unbind(family, source, use) : undefined;
  const reached = reach(restarting, source, true);
  if (!podTemplatePath(workload) || !reached) return isBound ? unbind(family, source, use) : undefined;
  if (isUnfollowedHold(family, use) || (family.versions.length === 0 && !stagingFor(family, inputs)))
    return undefined;
  const fields = use.fields.map((field) => (reached === 'whole' ? { ...field, keys: undefined } : field));
  return decideStamped(workload, family, { ...use, fields }, inputs);
}

/** Whether the workload restarts for this source: for any change, for the keys that it reads, or not at all. */
function reach({ mode }: Restarting, source: KubeObject, isRead: boolean): 'whole' | 'keys' | undefined {
  const rule = mode.rule?.reach(source);
  if (rule === 'named') return 'whole';
  const optedIn = asksForVersions(source) || rule === 'referenced' || mode.by === 'annotation';
  return isRead && optedIn && rule !== 'never' ? 'keys' : undefined;
}

/** Pods start without an optional source, so its absence is content too. Undefined if there is nothing to follow. */
function decideAbsent(restarting: Restarting, { key }: Family): Decision | undefined {
  const { workload, references, inputs } = restarting;
  const like = placeholder(configKind(key), key);
  const id = sourceId(like.kind, key.name);
  const fields = references.to(like, (value) => value === key.name).filter(isReadByPods);
  const isFollowed =
    label(workload, labelFor(SEEN_LABEL, id)) !== undefined || reach(restarting, like, true) !== undefined;
  if (fields.length === 0 || !isFollowed || !fields.every(({ optional }) => optional)) return undefined;
  const keys = reach(restarting, like, true) === 'whole' ? undefined : keysReadBy(fields);
  const seen = see(workload, { id, keys, isOptional: true }, inputs);
  return {
    id,
    fields,
    value: key.name,
    ...CURRENT,
    forget: true,
    ...restartState({ key, versions: [] }, seen),
  };
}

function decideOne(restarting: Restarting, family: Family): Decision | undefined {
  const { workload, references } = restarting;
  const { source } = family;
  const use = useOf(workload, references, family);
  // A pin, or a source that is gone or paused: there is nothing to do but to say so.
  const unmoved = (): Decision | undefined =>
    use && {
      ...decideConfig(family, { ...use, fields: readAs(use.fields, family.key.name, use.last.stamped) }),
      target: undefined,
    };
  if (!source) return (use?.last.stamped ? undefined : decideAbsent(restarting, family)) ?? unmoved();
  if (pauseOn(source) || use?.fields.length === 0) return unmoved();

  const versioned = use && decideVersioned(restarting, family, source, use);
  return versioned ?? decideLive(restarting, family, source, use?.fields);
}

/** The pods read the source itself, so all that a rollout can stage is when they restart. */
function decideLive(
  restarting: Restarting,
  family: Family,
  source: KubeObject,
  fields: Reference[] = [],
): Decision | undefined {
  const { workload, inputs } = restarting;
  const id = sourceId(source.kind, family.key.name);
  const read = fields.filter(isReadByPods);
  const reached = reach(restarting, source, read.length > 0);
  if (!reached) return undefined;
  const isOptional = read.length > 0 && read.every(({ optional }) => optional);
  const seen = see(
    workload,
    { id, source, keys: reached === 'keys' ? keysReadBy(read) : undefined, isOptional },
    inputs,
  );
  const base = { id, fields, value: family.key.name, ...CURRENT, forget: true };
  const staging = stagingFor(family, inputs);
  const { lag, isRollback = annotation(source, ROLLED_BACK_COPY) !== undefined } = staging
    ? offerFor(workload, staging)
    : {};
  if (seen.changed && lag) return { ...base, ...lag, seen: lastSeen(workload, id) };
  return { ...base, isRollback, ...restartState(family, seen) };
}

function restartState(family: Family, seen: Decision['seen']): Partial<Decision> {
  if (seen?.changed) return { seen, ...DUE_TO_RESTART };
  if (!heldAt(family)) return { seen };
  return {
    seen,
    state: 'blocked',
    reason: 'HoldNotFollowed',
    message: 'it reads the live source, which a hold does not change',
    fix: family.source && revertAdvice(family.source),
  };
}

/** Under `restart`: names stay, and the pods restart when what they read has changed. */
export function decideRestarts(
  workload: KubeObject,
  references: ObjectReferences,
  mode: Mode,
  inputs: BindingInputs,
): Decision[] {
  return inputs.families.flatMap((family) => decideOne({ workload, references, mode, inputs }, family) ?? []);
}
