import { contentOf } from '../../kube/objects/content.ts';
import { describeKeys, historyOn, keyChanges } from '../../kube/objects/history.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { readArtifact } from '../../sources/artifacts/artifact.ts';
import type { Source } from '../../sources/source.ts';
import { stableOf, type Staging, versionOfValue } from '../../sources/stages/staging.ts';

/** `configmap/conf ~mode, +limit, by kubectl-edit`: what the source has now against stable. Keys, and never values. */
export function describeChange({
  object,
  versions,
  latest,
  staging,
}: Source & { staging: Staging }): string | undefined {
  if (!latest || staging.sourceIs === 'stable') return undefined;
  const name = `${object.kind.toLowerCase()}/${object.metadata.name}`;
  const stable = stableOf(staging);
  if (object.kind === ARTIFACTS.kind) {
    const [entry] = readArtifact(object).status.history;
    const by = entry?.cause === 'Pushed' ? 'a push' : entry?.by;
    return `${name} from ${stable?.image ?? 'nothing'} to ${latest.image ?? ''}${by ? `, by ${by}` : ''}`;
  }
  const [before, after] = [stable, latest].map((value) => versionOfValue(versions, value)?.object);
  const keys =
    describeKeys(keyChanges(before && contentOf(before), after && contentOf(after))) || 'its list of keys';
  const by = historyOn(after)[0]?.by;
  return `${name} ${keys}${by ? `, by ${by}` : ''}`;
}
