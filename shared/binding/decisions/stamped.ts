import { contentOf, sameContent } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { kindAndName, stableOf, versionOfValue } from '../../sources/stages/staging.ts';
import { type Family, heldAt } from '../../sources/versions/family.ts';
import type { Use } from './config.ts';
import { type BindingInputs, type Decision, keysReadBy, readAs, type Seen } from './decision.ts';
import { decideStagedConfig, mustLeavePlainName, stagingFor } from './staged.ts';
import { lastSeen, see } from './staleness.ts';

// Versioned config under `restart`. The fields keep the source's name, and the stamp says which version Pods get.

/** What `decideStagedConfig` says of a workload whose Pods read `version`. */
export function decideByStamp(
  workload: KubeObject,
  family: Family,
  use: Use,
  { inputs, version = use.last.stamped }: { inputs: BindingInputs; version?: string },
): Decision {
  const plainName = family.key.name;
  const fields = readAs(use.fields, plainName, version);
  return { ...decideStagedConfig(workload, family, { ...use, fields }, inputs), plainName };
}

/** Whether Pods that were never bound have missed a change. Their baseline tells; failing that, they are on stable. */
function seenOf(
  workload: KubeObject,
  family: Family,
  due: Decision,
  inputs: BindingInputs,
): Seen | undefined {
  const { id, fields, target } = due;
  const keys = keysReadBy(fields);
  const reading = { id, source: family.source, keys, isOptional: fields.every(({ optional }) => optional) };
  const staging = stagingFor(family, inputs);
  if (!staging && !heldAt(family)) return see(workload, reading, inputs);
  const [version, before] = [family.versions.find(({ name }) => name === target), lastSeen(workload, id)];
  const isSuperseded = [workload.metadata.namespace ?? '', kindAndName(workload)].some((name) =>
    staging?.superseded.has(name),
  );
  if (!version || (before && isSuperseded && due.reason !== 'Released')) return undefined;
  const seen = see(workload, { ...reading, isOptional: false, due: contentOf(version.object) }, inputs);
  const stable = versionOfValue(family.versions, staging && stableOf(staging));
  return before || !stable ? seen : { ...seen, changed: !sameContent(stable.object, version.object, keys) };
}

/** A workload gets its stamp with the first change that reaches it, so opting in and upgrading roll nothing. */
export function decideStamped(
  workload: KubeObject,
  family: Family,
  use: Use,
  inputs: BindingInputs,
): Decision {
  const baseline = lastSeen(workload, use.id);
  // The baseline stays beside the stamp: its loss would look like a replace, whose marks are put back.
  const due = { ...decideByStamp(workload, family, use, { inputs }), seen: baseline };
  if (use.last.stamped !== undefined) return due;
  const seen = seenOf(workload, family, due, inputs);
  if (due.target === undefined) return { ...due, seen: seen?.changed === false ? seen : baseline };
  if (!seen) return { ...due, target: undefined, sequence: undefined };
  if (seen.changed || mustLeavePlainName(use.fields, stagingFor(family, inputs))) return due;
  return { ...decideByStamp(workload, family, use, { inputs, version: due.target }), value: due.value, seen };
}
