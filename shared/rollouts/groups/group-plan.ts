import { timestamp } from '../../kube/objects/conditions.ts';
import { contentWrittenAt } from '../../kube/objects/field-owners.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import {
  annotation,
  HOLD,
  REPLICATE_TO,
  REPLICATE_TO_CLUSTERS,
  REPLICATE_TO_MATCHING,
  ROLLOUT,
} from '../../kube/objects/metadata.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { stringAt, valueAt } from '../../kube/values/fields.ts';
import { listed, parseList } from '../../kube/values/text.ts';
import { commandFor, nextRetry } from '../../runtime/plan.ts';
import { readArtifact } from '../../sources/artifacts/artifact.ts';
import type { Source } from '../../sources/source.ts';
import { specOfPart } from '../../sources/stages/group.ts';
import type { RolloutRecord } from '../../sources/stages/record.ts';
import type { RolloutSpec, Value } from '../../sources/stages/spec.ts';
import { kindAndName, type Staging, stagingOf } from '../../sources/stages/staging.ts';
import { progressing, type RolloutStep, waiting } from '../plans/step.ts';

// A group as one source, whose values are those of all sources together.

export type Grouped = Source & { staging: Staging };

const partIn = (value: Value | undefined, { object }: Grouped): Value | undefined =>
  value?.sources?.[kindAndName(object)];

/** An Artifact's status follows its spec a moment later. */
function hasCaughtUp({ object, latest, staging }: Grouped): boolean {
  if (object.kind !== ARTIFACTS.kind) return latest !== undefined || staging.sourceIs !== 'unknown';
  return (
    valueAt(object, ['status', 'observedGeneration']) === object.metadata.generation &&
    latest?.image === stringAt(object, ['status', 'latest'])
  );
}

export function asOneSource(
  lead: KubeObject,
  sources: Grouped[],
  record: RolloutRecord,
): Pick<Grouped, 'staging' | 'latest' | 'fault'> {
  const { spec } = record;
  const isCurrent = (value: Value): boolean =>
    sources.every((source) => source.isCurrent(partIn(value, source) ?? {}));
  const withDigests = (next: RolloutSpec): RolloutSpec => {
    const own = sources.map(
      ({ object, withDigests: of }) => of?.(specOfPart(next, kindAndName(object))).digests,
    );
    return { ...next, digests: Object.fromEntries(own.flatMap((digests) => Object.entries(digests ?? {}))) };
  };
  // What has not changed keeps its name, so that it rolls nothing.
  const parts = sources.map(({ object, latest, staging }): [string, Value] => [
    kindAndName(object),
    staging.sourceValue ?? latest ?? {},
  ]);
  return {
    staging: stagingOf(lead, record, {
      isCurrent,
      withDigests,
      hold: spec.held ? { value: spec.stable } : undefined,
    }),
    latest: sources.every(hasCaughtUp)
      ? { sources: { ...spec.stable?.sources, ...Object.fromEntries(parts) } }
      : undefined,
    fault: sources.find(({ fault }) => fault)?.fault,
  };
}

const notStaged = (message: string, fix: string): RolloutStep => ({
  ...waiting('InvalidGroup', { message, fix }),
  event: 'InvalidGroup',
});

function disagreement(group: string, objects: KubeObject[]): RolloutStep | undefined {
  const said = (object: KubeObject, name: string): string => {
    const text = annotation(object, name);
    return text === undefined ? 'none' : `"${parseList(text).sort().join().slice(0, 80)}"`;
  };
  const [first, ...others] = objects;
  for (const name of [ROLLOUT, REPLICATE_TO, REPLICATE_TO_MATCHING, REPLICATE_TO_CLUSTERS]) {
    const other = first && others.find((one) => said(one, name) !== said(first, name));
    if (other)
      return notStaged(
        `the sources of the group ${group} differ in ${name}: ${kindAndName(first)} has ${said(first, name)}, and ${kindAndName(other)} has ${said(other, name)}`,
        `give them the same ${name === ROLLOUT ? 'policy' : 'targets'}`,
      );
  }
  const held = objects.find((object) => annotation(object, HOLD) !== undefined);
  return (
    held &&
    notStaged(
      `${kindAndName(held)} has a hold of its own, which its group does not follow`,
      `remove ${HOLD}; to take the group back: ${commandFor('rollback', held)}`,
    )
  );
}

function editedAt({ object }: Grouped): number {
  if (object.kind !== ARTIFACTS.kind) return contentWrittenAt(object);
  return Date.parse(readArtifact(object).status.history[0]?.since ?? '') || 0;
}

export interface GroupFacts {
  name: string;
  sources: Grouped[];
  /** Those whose source, or its annotation, is gone for less than `grace`. */
  missing: string[];
  /** The sources that name the group and are not in it yet. Read only after an edit. */
  joining: KubeObject[];
  isEdited: boolean;
  settleMs: number;
  now: number;
}

/** Why no run of the group may begin or go further. */
export function groupObstacle({
  name,
  sources,
  missing,
  joining,
  isEdited,
  settleMs,
  now,
}: GroupFacts): RolloutStep | undefined {
  if (missing.length > 0)
    return {
      ...notStaged(
        `${listed(missing)} of the group ${name} is gone, or has lost ${ROLLOUT}`,
        'put it back, or wait out grace',
      ),
      requeueAt: nextRetry(now),
    };
  const fault = disagreement(name, [...sources.map(({ object }) => object), ...joining]);
  if (fault || !isEdited) return fault && { ...fault, requeueAt: nextRetry(now) };
  const [late] = joining;
  if (late) {
    const message = `${kindAndName(late)} has yet to join the group ${name}`;
    return {
      ...waiting('AwaitingSource', {
        message,
        fix: `its own rollout must end first: ${commandFor('status', late)}`,
      }),
      requeueAt: nextRetry(now),
    };
  }
  // Times are cut to whole seconds.
  const settledAt = settleMs > 0 ? Math.max(...sources.map(editedAt)) + 1000 + settleMs : 0;
  return settledAt > now
    ? {
        ...progressing(
          'AwaitingValue',
          `edits of its other sources go with it until ${timestamp(settledAt)}`,
        ),
        requeueAt: settledAt,
      }
    : undefined;
}
