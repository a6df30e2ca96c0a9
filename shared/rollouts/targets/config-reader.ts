import { useOf } from '../../binding/decisions/config.ts';
import { keysReadBy, type BindingInputs, type Seen } from '../../binding/decisions/decision.ts';
import { modeOf } from '../../binding/mode.ts';
import { bindObject } from '../../binding/plans/workload.ts';
import type { StagedContent } from '../../copies/staged-copies.ts';
import { contentOf, sameContent, withData, type Content } from '../../kube/objects/content.ts';
import { placeholder, type KubeObject } from '../../kube/objects/kube-object.ts';
import type { Value } from '../../sources/stages/record.ts';
import { versionOfValue, type Staging } from '../../sources/stages/staging.ts';
import type { Family } from '../../sources/versions/family.ts';
import { asksForVersions } from '../../sources/versions/opt-in.ts';
import type { Version } from '../../sources/versions/version.ts';
import { missingKey, ObjectReferences, type Reference } from '../../workloads/references/references.ts';
import type { Reader } from './target.ts';

/** The staged source, whose versions are the values of its rollout. */
export interface StagedConfig {
  staging: Staging;
  versions: Version[];
  shaped: StagedContent['contentOf'];
}

const seenBy = (workload: KubeObject, inputs: BindingInputs): Seen | undefined =>
  bindObject(workload, inputs).decisions[0]?.seen;

/** Whether `bind` is done with the workload: it has restarted for what it reads, or names one version throughout. */
function hasArrived(seen: Seen | undefined, bound: Version | undefined, fields: Reference[]): boolean {
  return seen ? !seen.changed : bound !== undefined && fields.every(({ value }) => value === bound.name);
}

export function hasContent(
  object: KubeObject,
  content: Content | undefined,
  keys: string[] | undefined,
): boolean {
  return content !== undefined && sameContent(object, withData(object, content), keys);
}

function isBindable(source: KubeObject, fields: Reference[], staging: Staging): boolean {
  return fields.length > 0 && (asksForVersions(source) || source === staging.source);
}

/** How one workload stands with the source, or the copy of it, in its `family`. Undefined if it does not read that. */
export function configReader(
  object: KubeObject,
  family: Family & { source: KubeObject },
  inputs: BindingInputs,
  { staging, versions: values, shaped }: StagedConfig,
): Reader | undefined {
  const { source, versions } = family;
  const restarts = modeOf(object, inputs).name === 'restart';
  const { fields, record } = useOf(object, new ObjectReferences(object, inputs.templateRules), family) ?? {
    fields: [],
  };
  const seen = restarts ? seenBy(object, inputs) : undefined;
  if (restarts ? !seen : !isBindable(source, fields, staging)) return undefined;
  const keys = fields.length > 0 ? keysReadBy(fields) : undefined;
  const contentFor = (value: Value | undefined): Content | undefined => {
    const version = versionOfValue(values, value);
    return source === staging.source ? version && contentOf(version.object) : shaped(value);
  };
  const [before, after] = [contentFor(staging.spec.stable), contentFor(staging.spec.candidate)];
  const bound = restarts ? undefined : versions.find(({ name }) => name === record?.stamped);
  const read = bound?.object ?? source;
  return {
    object,
    restarts,
    holds: (value) => hasContent(read, contentFor(value), keys),
    isAffected: !hasContent({ ...placeholder(source.kind, source.metadata), ...before }, after, keys),
    hasCandidate: hasArrived(seen, bound, fields) && hasContent(read, after, keys),
    isOnStable: !seen?.changed && hasContent(read, before, keys),
    isBound: bound !== undefined,
    isUndone: record?.rolledBack === true,
    lacks: after && missingKey(fields, after),
  };
}
