import { contentOf } from '../../kube/objects/content.ts';
import { describeKeys, historyOn, keyChanges } from '../../kube/objects/history.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { readArtifact } from '../../sources/artifacts/artifact.ts';
import type { Source } from '../../sources/source.ts';
import type { Value } from '../../sources/stages/spec.ts';
import { stableOf, type Staging, versionOfValue } from '../../sources/stages/staging.ts';

function imageChange(artifact: KubeObject, stable: Value | undefined, latest: Value): string {
  const [entry] = readArtifact(artifact).status.history;
  const by = entry?.cause === 'Pushed' ? 'a push' : entry?.by;
  return `from ${stable?.image ?? 'nothing'} to ${latest.image ?? ''}${by ? `, by ${by}` : ''}`;
}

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
  if (object.kind === ARTIFACTS.kind) return `${name} ${imageChange(object, stable, latest)}`;
  const [before, after] = [stable, latest].map((value) => versionOfValue(versions, value)?.object);
  const keys =
    describeKeys(keyChanges(before && contentOf(before), after && contentOf(after))) || 'its list of keys';
  const by = historyOn(after)[0]?.by;
  return `${name} ${keys}${by ? `, by ${by}` : ''}`;
}
