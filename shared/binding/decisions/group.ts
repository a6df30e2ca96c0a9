import { originOf } from '../../copies/marks.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD } from '../../kube/objects/metadata.ts';
import { ARTIFACTS, configKind } from '../../kube/objects/resources.ts';
import { listed } from '../../kube/values/text.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { GROUP_VALUE, sourcesInMark } from '../../sources/stages/group.ts';
import { versionOfValue } from '../../sources/stages/staging.ts';
import { currentVersion, type Family } from '../../sources/versions/family.ts';
import { readStamp } from '../../workloads/marks.ts';
import { type BindingInputs, type Decision, moves } from './decision.ts';
import { familyOf } from './pod.ts';
import { offerFor } from './staged.ts';
import { lastSeen } from './staleness.ts';

// The copies of a group are written one by one, and their versions are made one by one. A workload takes all of its new
// values in one write, or none.

/** One source or copy that a workload follows. */
interface Part {
  decision: Decision;
  /** `Kind/name` */
  id: string;
  /** Which value of which group it has. */
  mark?: string;
  /** Whether the workload could be given that now. */
  isReady: boolean;
  /** A tenant has taken this copy back, which waits for nothing. */
  isHeld: boolean;
}

interface Followed {
  id: string;
  source?: KubeObject;
  family?: Family;
  /** Whether what the source has now can be bound. */
  hasValue: boolean;
}

function followedBy(decision: Decision, inputs: BindingInputs): Followed | undefined {
  const artifact = inputs.artifacts.find(({ object }) => object.metadata.name === decision.artifact);
  if (artifact)
    return {
      id: `${ARTIFACTS.kind}/${artifact.object.metadata.name}`,
      source: artifact.object,
      hasValue: artifact.status.reference === artifact.pin,
    };
  const family = familyOf(decision.id, inputs);
  return (
    family && {
      id: `${configKind(family.key)}/${family.key.name}`,
      source: family.source,
      family,
      hasValue: currentVersion(family) !== undefined,
    }
  );
}

/** Undefined if the workload does not follow it, or it is a tenant's own object with a source's name. */
function partFor(workload: KubeObject, decision: Decision, inputs: BindingInputs): Part | undefined {
  const followed = decision.state === 'pinned' ? undefined : followedBy(decision, inputs);
  if (!followed) return undefined;
  const { id, source, family, hasValue } = followed;
  if (!source) return { decision, id, isReady: false, isHeld: false };
  const isFree = !pauseOn(source) && decision.reason !== 'MissingKey';
  const staging = inputs.stagings?.get(id);
  if (staging) {
    const { mark, value } = offerFor(workload, staging);
    const isThere = !family || !value || versionOfValue(family.versions, value) !== undefined;
    return { decision, id, mark, isReady: isFree && isThere, isHeld: false };
  }
  if (originOf(source) === undefined) return undefined;
  const isHeld = annotation(source, HOLD) !== undefined;
  return {
    decision,
    id,
    mark: annotation(source, GROUP_VALUE),
    isReady: isFree && hasValue && !isHeld,
    isHeld,
  };
}

function waiting(workload: KubeObject, decision: Decision, lagging: Part[]): Decision {
  const { id, fields, value, artifact, plainName, releaseLabels, seen } = decision;
  return {
    ...{ id, fields, value, artifact, plainName, releaseLabels },
    // A re-apply gets back what was bound.
    target: readStamp(workload)[id],
    seen: seen && lastSeen(workload, id),
    state: lagging.some(({ isHeld }) => isHeld) ? 'held' : 'behind',
    reason: 'AwaitingGroup',
    message: `it moves together with ${listed(lagging.map((part) => part.id))}`,
  };
}

/** Keeps back each move that would give the workload a part of a group's value. */
export function inGroups(workload: KubeObject, decisions: Decision[], inputs: BindingInputs): Decision[] {
  const parts = decisions.flatMap((decision) => partFor(workload, decision, inputs) ?? []);
  return decisions.map((decision) => {
    const part = parts.find((one) => one.decision === decision);
    if (!part?.mark || part.isHeld || !(moves(decision) || decision.seen?.changed)) return decision;
    const sources = sourcesInMark(part.mark);
    const lagging = parts.filter(
      ({ id, mark, isReady }) => sources.includes(id) && (!isReady || mark !== part.mark),
    );
    return lagging.length > 0 ? waiting(workload, decision, lagging) : decision;
  });
}
