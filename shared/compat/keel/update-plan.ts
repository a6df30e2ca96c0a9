import { BIND_MANAGER } from '../../binding/plans/hand-back.ts';
import { BIND_REASONS, type Referrer } from '../../binding/plans/namespace.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { label } from '../../kube/objects/metadata.ts';
import { patchIfChanged, type FailedWrite, type Patch } from '../../kube/objects/write.ts';
import { digest } from '../../kube/values/digest.ts';
import { setAt } from '../../kube/values/fields.ts';
import { earliest, problem, type Plan, type Problem } from '../../runtime/plan.ts';
import { containerOf } from '../../sources/artifacts/claims.ts';
import { gate, type GateFacts, type RollRequest } from '../../workloads/gate.ts';
import { DIGEST_LABEL, labelFor, ROLLED_AT, templateAnnotationPath } from '../../workloads/marks.ts';
import { formatImage } from '../../workloads/references/image.ts';
import { repoint } from '../../workloads/references/references.ts';
import type { KeelField } from './settings.ts';

/** On the pod template. Keel restarts pods with it. */
const UPDATE_TIME = 'keel.sh/update-time';

/** What was learnt about one field. */
export interface Update {
  field: KeelField;
  tag: string;
  /** Stands for the image behind the tag: its digest, or else the push. */
  content?: string;
  /** A push is news in itself. The first answer of a poll is only a baseline. */
  pushed?: boolean;
}

export interface KeelWorkload extends Referrer {
  updates: Update[];
  problems: Problem[];
  nextPoll?: number;
}

export interface ObservedKeel extends GateFacts {
  workloads: KeelWorkload[];
}

function recordOf(
  object: KubeObject,
  { field, tag, content }: Update,
): { name: string; tagPart: string; value: string } {
  const tagPart = `${digest([field.image.repository, tag], 10)}.`;
  return {
    name: labelFor(DIGEST_LABEL, containerOf(object, field)),
    tagPart,
    value: tagPart + digest(content, 10),
  };
}

/** Whether the pods have missed a new image behind the tag that they run. */
export function needsRestart(object: KubeObject, update: Update): boolean {
  const { name, tagPart, value } = recordOf(object, update);
  const recorded = label(object, name);
  if (update.content === undefined || update.tag !== update.field.tag || recorded === value) return false;
  return update.pushed === true || recorded?.startsWith(tagPart) === true;
}

function planWorkload(
  { resource, object, updates }: KeelWorkload,
  now: number,
): RollRequest & { writes: Patch[] } {
  const desired = structuredClone(object);
  const news = new Set<string>();
  for (const update of updates) {
    const { field, tag, content } = update;
    const image = formatImage({ name: field.image.name, tag });
    const { name, value } = recordOf(object, update);
    if (content !== undefined) setAt(desired, ['metadata', 'labels', name], value);
    if (tag !== field.tag) {
      repoint(desired, field, image);
      news.add(`${containerOf(object, field)} is now ${image}`);
    } else if (needsRestart(object, update)) {
      setAt(desired, templateAnnotationPath(object, UPDATE_TIME), new Date(now).toISOString());
      news.add(`${image} was pushed again (${value.slice(-6)})`);
    }
  }
  const rolls = news.size > 0;
  if (rolls) setAt(desired, ['metadata', 'annotations', ROLLED_AT], new Date(now).toISOString());
  const message = `by keel.sh/policy, ${[...news].join('; ')}`.slice(0, 1000);
  const announce = rolls ? { object, reason: BIND_REASONS.rolls, message } : undefined;
  const fault = {
    message: 'another writer keeps undoing keel.sh/policy, so it is left alone for 30 minutes',
    fix: 'have that writer ignore the image',
  };
  const summary = rolls ? message : 'record the image behind its tag';
  return {
    object,
    rolls,
    contested: announce && { notice: announce, fault },
    writes: patchIfChanged({ resource, object, desired, summary, announce, fieldManager: BIND_MANAGER }),
  };
}

/** Keel's updates pass the same gate as ours. */
export function planKeel(observed: ObservedKeel, failedWrites: readonly FailedWrite[] = []): Plan {
  const { workloads, now } = observed;
  const givenUp = new Set(failedWrites.map(({ write }) => write.object.metadata.uid));
  const plans = workloads
    .filter(({ object }) => !givenUp.has(object.metadata.uid))
    .map((one) => planWorkload(one, now));
  const waits = gate(plans, observed);
  const fights = plans.flatMap(({ object }, index) => {
    const wait = waits[index];
    return wait?.reason === 'BindingContested' ? problem(object, wait.reason, wait) : [];
  });
  const holdsWrites = waits.some((wait) => wait?.reason === 'AwaitingWave');
  return {
    writes: plans.flatMap(({ writes }, index) => (waits[index] ? [] : writes)),
    statuses: [...workloads.flatMap(({ problems }) => problems), ...fights],
    requeueAt: earliest([...waits.map((wait) => wait?.until), ...workloads.map(({ nextPoll }) => nextPoll)]),
    holdsWrites,
    // Two pushes that race would each put their own tag back, if they looked again.
    final: workloads.some(({ updates }) => updates.some(({ pushed }) => pushed)),
  };
}
