// Each step of a rollout changes its record, and concerns few members. The others are not asked again what they were just given.
import { REVOKE_FROM } from '../copies/marks.ts';
import { sharedAnnotations, sharedLabels } from '../copies/shape.ts';
import { placeName } from '../kube/objects/kube-object.ts';
import {
  annotation,
  REPLICATE_KEYS,
  REPLICATE_TO,
  REPLICATE_TO_CLUSTERS,
  REPLICATE_TO_MATCHING,
} from '../kube/objects/metadata.ts';
import { digest } from '../kube/values/digest.ts';
import { valueAt } from '../kube/values/fields.ts';
import { orFault } from '../kube/values/input-error.ts';
import { chosenBy, type Joined } from '../members/fleet.ts';
import type { Config } from '../runtime/settings/config.ts';
import type { Source } from '../sources/source.ts';
import type { RolloutSpec } from '../sources/stages/spec.ts';
import { namespacesIn, offerTo, type Staging } from '../sources/stages/staging.ts';

/** What one instance has last given one member of one source. */
export interface Given {
  namespaces: string[];
  digest: string;
}

/** Another instance may have given a value and taken it back since, so each offer also says which run it comes from. */
function offersTo(member: string, staging: Staging, known: string[]): unknown {
  const { run, admitted, superseded, history } = staging.spec;
  const last = (result: string): RolloutSpec['history'][number] | undefined =>
    history.find((one) => one.result === result);
  const names = [...new Set([...known, ...namespacesIn(member, [...admitted, ...superseded])])].sort();
  const offers = names.map((namespace) => {
    const name = placeName(member, namespace);
    const { value, stable, mark } = offerTo(staging, [name]);
    const from = staging.admitted.has(name) ? run : last('Complete')?.run;
    return [namespace, staging.superseded.has(name) ? 'stays' : (value ?? stable), mark, from];
  });
  return [offers, last('RolledBack')];
}

/** Stands for all that decides what the member's copies hold, and where they are. */
export function dueDigest(
  joined: Pick<Joined, 'name' | 'labels'>,
  source: Source,
  namespaces: string[],
  config: Config,
): string {
  const { object, staging } = source;
  if (!staging || staging.hold)
    return digest([
      joined.labels,
      object.metadata.uid,
      object.metadata.resourceVersion,
      staging?.spec.stable,
    ]);
  const asked = [REPLICATE_TO, REPLICATE_TO_MATCHING, REPLICATE_TO_CLUSTERS, REPLICATE_KEYS, REVOKE_FROM];
  return digest([
    joined.labels,
    object.metadata.uid,
    asked.map((name) => annotation(object, name)),
    valueAt(object, ['spec', 'namespaceSelector']),
    orFault(() => [sharedLabels(object), sharedAnnotations(object, config.compat)]),
    offersTo(joined.name, staging, namespaces),
  ]);
}

/** Whether a visit could find something to do. A sweep mends what others change in the member. */
export function isDue(
  joined: Pick<Joined, 'name' | 'labels'>,
  source: Source,
  given: Given | undefined,
  config: Config,
): boolean {
  if (given) return given.digest !== dueDigest(joined, source, given.namespaces, config);
  return (
    annotation(source.object, REVOKE_FROM) !== undefined ||
    chosenBy(source.object, [joined], config).length > 0
  );
}
