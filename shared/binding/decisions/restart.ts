import { sameContent } from '../../kube/objects/content.ts';
import { placeholder, type KubeObject } from '../../kube/objects/kube-object.ts';
import { label } from '../../kube/objects/metadata.ts';
import { configKind } from '../../kube/objects/resources.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { CURRENT } from '../../runtime/plan.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { heldAt, type Family } from '../../sources/versions/family.ts';
import { asksForVersions } from '../../sources/versions/opt-in.ts';
import { BIND, labelFor, SEEN_LABEL, sourceId } from '../../workloads/marks.ts';
import type { ObjectReferences, Reference } from '../../workloads/references/references.ts';
import type { Mode } from '../mode.ts';
import { decideConfig, useOf } from './config.ts';
import { DUE_TO_RESTART, keysReadBy, type BindingInputs, type Decision } from './decision.ts';
import { see } from './staleness.ts';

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

/** Names bound under an earlier `reference` go back to the source, but not before a restart is due anyway. */
function unbind(family: Family, source: KubeObject, base: Decision, stamped: string | undefined): Decision {
  const bound = family.versions.find(({ name }) => name === stamped);
  if (bound && sameContent(bound.object, source, keysReadBy(base.fields))) return base;
  return {
    ...base,
    state: 'behind',
    reason: 'Outdated',
    message: 'it is due to name its source again',
    target: family.key.name,
    forget: true,
  };
}

/** Whether the workload restarts for this source: for any change, for the keys that it reads, or not at all. */
function reach({ mode }: Restarting, source: KubeObject, isRead: boolean): 'whole' | 'keys' | undefined {
  const rule = mode.rule?.reach(source);
  if (rule === 'named') return 'whole';
  const optedIn = asksForVersions(source) || rule === 'referenced' || mode.by === 'annotation';
  return isRead && optedIn && rule !== 'never' ? 'keys' : undefined;
}

/** Running pods never read their pull secret again. */
const isReadByPods = ({ path }: Reference): boolean => !path.includes('imagePullSecrets');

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
  const { workload, references, inputs } = restarting;
  const { source, key } = family;
  const use = useOf(workload, references, family);
  // A pin, or a source that is gone or paused: there is nothing to do but to say so.
  const unmoved = (): Decision | undefined => use && { ...decideConfig(family, use), target: undefined };
  if (!source) return decideAbsent(restarting, family) ?? unmoved();
  if (pauseOn(source) || use?.fields.length === 0) return unmoved();

  const id = sourceId(source.kind, key.name);
  const fields = use?.fields ?? [];
  const base: Decision = { id, fields, value: fields[0]?.value ?? key.name, ...CURRENT };
  if (fields.some(({ value }) => value !== key.name)) return unbind(family, source, base, use?.last.stamped);

  const read = fields.filter(isReadByPods);
  const reached = reach(restarting, source, read.length > 0);
  if (!reached) return undefined;
  const isOptional = read.length > 0 && read.every(({ optional }) => optional);
  const seen = see(
    workload,
    { id, source, keys: reached === 'keys' ? keysReadBy(read) : undefined, isOptional },
    inputs,
  );
  return { ...base, forget: true, ...restartState(family, seen) };
}

function restartState(family: Family, seen: Decision['seen']): Partial<Decision> {
  if (seen?.changed) return { seen, ...DUE_TO_RESTART };
  if (!heldAt(family)) return { seen };
  return {
    seen,
    state: 'blocked',
    reason: 'HoldNotFollowed',
    message: 'it reads the live source, which a hold does not change',
    fix: `revert the source, or set ${BIND}: reference`,
  };
}

/** Under `restart`: names stay, and the pods restart when what they read has changed. */
export function decideRestarts(
  workload: KubeObject,
  references: ObjectReferences,
  mode: Mode,
  inputs: BindingInputs,
): Decision[] {
  // A bad pattern is the author's to know of even while nothing is there for it to match.
  if (mode.rule?.fault) throw new InputError(mode.rule.fault.message, mode.rule.fault.fix);
  return inputs.families.flatMap((family) => decideOne({ workload, references, mode, inputs }, family) ?? []);
}
