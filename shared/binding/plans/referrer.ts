import { timestamp } from '../../kube/objects/conditions.ts';
import { contentOf, withData } from '../../kube/objects/content.ts';
import { managersOf } from '../../kube/objects/field-owners.ts';
import { editableCopy, isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { type Patch, patchIfChanged } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { type Path, setAt } from '../../kube/values/fields.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import { GROUP_VALUE } from '../../sources/stages/group.ts';
import type { RollRequest, Wait } from '../../workloads/gate.ts';
import { BIND, readStamp, ROLLED_AT } from '../../workloads/marks.ts';
import { type BindingInputs, type Decision, moves } from '../decisions/decision.ts';
import type { Referrer } from '../scope.ts';
import { BIND_MANAGER, handedBack } from './hand-back.ts';
import { withHistory } from './history.ts';
import { restartFieldOf } from './rewrite.ts';
import { type Binding, bindObject, rollsPods } from './workload.ts';

export const BIND_REASONS = { rolls: 'RolloutStarted', stays: 'Bound' } as const;

export interface Surroundings {
  namespace?: KubeObject;
  inputs: BindingInputs;
  now: number;
}

export interface ReferrerPlan extends Referrer, Binding, RollRequest {
  write?: Patch;
  wait?: Wait;
}

/** Whether a field must move from a value that we did not leave there. Only that can be a round of a fight. */
export function isContested(object: KubeObject, decisions: Decision[]): boolean {
  const stamp = readStamp(object);
  return decisions
    .filter(moves)
    .some(({ id, fields, plainName }) => !plainName && fields.some(({ value }) => value !== stamp[id]));
}

function describeFight(object: KubeObject, decisions: Decision[]): Fault {
  const moving = decisions.filter(moves);
  const managers = moving.flatMap(({ fields }) => fields.flatMap(({ path }) => managersOf(object, path)));
  const rival =
    [...new Set(managers)].filter((manager) => manager !== BIND_MANAGER).join(' and ') || 'another writer';
  return {
    message: `${rival} keeps undoing the binding of ${moving.map(({ id }) => id).join(', ')}, so it is left alone for 30 minutes`,
    fix: `set ${BIND}: restart on it, or check admit with kube-ripple doctor`,
  };
}

function announcement(object: KubeObject, binding: Binding): Notice | undefined {
  const clauses = binding.decisions.flatMap((decision) => {
    const { id, target = '', sequence, seen } = decision;
    if (moves(decision))
      return `${id} is now ${target}${sequence === undefined ? '' : ` (sequence ${sequence})`}`;
    return seen?.changed ? `${id} has changed` : [];
  });
  const reason = rollsPods(object, binding) ? BIND_REASONS.rolls : BIND_REASONS.stays;
  return clauses.length > 0 ? { object, reason, message: clauses.join('; ').slice(0, 1000) } : undefined;
}

export const awaitsVersion = ({ decisions }: Binding): boolean =>
  decisions.some(({ reason }) => reason === 'AwaitingVersion');

/** As if each source that is ahead of its versions had stopped at the newest one. */
function atNewestVersions(inputs: BindingInputs): BindingInputs {
  const families = inputs.families.map((family) => {
    const {
      source,
      versions: [newest],
    } = family;
    // A group's copy would then seem to have caught up with the others.
    return source && newest && !annotation(source, GROUP_VALUE)
      ? { ...family, source: withData(source, contentOf(newest.object)) }
      : family;
  });
  return { ...inputs, families };
}

function rolledAt(desired: KubeObject, now: number): KubeObject {
  const rolled = editableCopy(
    withMetadata(desired, { annotations: { [ROLLED_AT]: new Date(now).toISOString() } }),
  );
  const field = restartFieldOf(desired);
  if (field) setAt(rolled, field, timestamp(now));
  return rolled;
}

/** A re-apply has put the plain names back, and we now put back the very same values. */
function reapplyAdvice(object: KubeObject, decisions: Decision[]): Notice | undefined {
  const [stamp, moving] = [readStamp(object), decisions.filter(moves)];
  if (moving.length === 0 || moving.some(({ id, target }) => stamp[id] !== target)) return undefined;
  const message = `its manifest was applied again, which undid its binding, so it rolls twice for no change; check admit with kube-ripple doctor, or set ${BIND}: restart`;
  return { object, reason: 'RolledTwice', message };
}

function handBackPatch({ resource, object }: Referrer, undone: Path[] = []): Patch | undefined {
  const desired = handedBack(object, undone);
  return (
    desired && {
      verb: 'patch',
      resource,
      object,
      desired,
      fieldManager: BIND_MANAGER,
      summary: 'hand field ownership back',
    }
  );
}

/** At most one patch, however many references moved. */
function patchFor(
  { resource, object }: Referrer,
  binding: Binding,
  { inputs, now }: Surroundings,
): Pick<ReferrerPlan, 'write' | 'rolls' | 'isRollback' | 'contested'> {
  const { decisions } = binding;
  const announce = announcement(object, binding);
  const rolls = rollsPods(object, binding);
  const planned = digest(decisions.map(({ id, target, seen }) => [id, target, seen]));
  const [write] = patchIfChanged({
    resource,
    object,
    fieldManager: BIND_MANAGER,
    desired: rolls
      ? rolledAt(withHistory(binding.desired, { stored: object, decisions, inputs, now }), now)
      : binding.desired,
    advise: rolls ? reapplyAdvice(object, decisions) : undefined,
    summary: announce?.message ?? 'update our marks',
    announce,
    settle: rolls ? { planned, epoch: annotation(object, ROLLED_AT) } : undefined,
    followUp: (stored) => handBackPatch({ resource, object: stored }),
  });
  const contested =
    announce && isContested(object, decisions)
      ? { notice: announce, fault: describeFight(object, decisions) }
      : undefined;
  const isRollback = decisions.some((one) => one.isRollback && (moves(one) || one.seen?.changed));
  return { write, rolls, isRollback, contested };
}

/** The fields that `kubectl rollout undo` has set to an earlier binding. */
function undoneFields(object: KubeObject, decisions: Decision[]): Path[] {
  const stamp = readStamp(object);
  return decisions.flatMap(({ id, fields }) =>
    fields.filter(({ value, written = value }) => written === stamp[id]).map(({ path }) => path),
  );
}

export function planReferrer(referrer: Referrer, { namespace, inputs, now }: Surroundings): ReferrerPlan {
  const { object } = referrer;
  const binding = bindObject(object, inputs);
  const plan = { ...referrer, ...binding, rolls: false };
  if (!namespace || isTerminating(namespace) || isTerminating(object)) return { ...plan, problems: [] };
  const handBack = handBackPatch(referrer, undoneFields(object, binding.decisions));
  if (handBack) return { ...plan, write: handBack };
  const patch = patchFor(referrer, binding, { inputs, now });
  if (patch.write || !awaitsVersion(binding)) return { ...plan, ...patch };
  // A source that never stops changing is always ahead of its newest version, so bind to that version in the end.
  const { write, rolls } = patchFor(referrer, bindObject(object, atNewestVersions(inputs)), { inputs, now });
  return write?.settle
    ? { ...plan, rolls, write: { ...write, settle: { ...write.settle, provisional: true } } }
    : plan;
}
