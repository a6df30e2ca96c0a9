import type { Decision } from '../../binding/decisions/decision.ts';
import { decideImages } from '../../binding/decisions/image.ts';
import { modeOf } from '../../binding/mode.ts';
import { readByNamespace } from '../../kube/client/read-many.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { readArtifact } from '../../sources/artifacts/artifact.ts';
import type { RolloutSpec, Value } from '../../sources/stages/spec.ts';
import type { Staging } from '../../sources/stages/staging.ts';
import { readBinding, readStamp } from '../../workloads/marks.ts';
import { isSameImage } from '../../workloads/references/image.ts';
import type { Reader, SourceReading } from './target.ts';

function toReader(object: KubeObject, decisions: Decision[], { stable, candidate }: RolloutSpec): Reader {
  // A re-apply names the manifest's image for a moment, so what we last bound counts too.
  const holds = (value: Value): boolean =>
    decisions.every(
      ({ id, fields }) =>
        readStamp(object)[id] === value.image ||
        fields.every((field) => isSameImage(field.value, value.image)),
    );
  return {
    object,
    ids: decisions.map(({ id }) => id),
    holds,
    isAffected: stable?.image !== candidate?.image,
    hasCandidate: decisions.every(({ fields }) =>
      fields.every(({ value }) => isSameImage(value, candidate?.image)),
    ),
    isOnStable: holds(stable ?? {}),
    restarts: false,
    isBound: true,
    isUndone: decisions.some(({ id }) => readBinding(object, id).rolledBack),
  };
}

export async function imageReading(
  { cluster, config }: Context,
  { source, spec }: Staging,
  namespaces: ReadonlySet<string | undefined>,
): Promise<SourceReading> {
  // Another Artifact of a namespace may have the better claim to a container.
  const artifacts = await readByNamespace(cluster, { resource: ARTIFACTS, namespaces }, readArtifact);
  const decisionsOn = (object: KubeObject): Decision[] =>
    modeOf(object, config).name === 'reference'
      ? decideImages(object, artifacts.get(object.metadata.namespace) ?? []).filter(
          ({ artifact, reason }) => artifact === source.metadata.name && reason !== 'Ahead',
        )
      : [];

  return {
    mayRead: (object) => decisionsOn(object).length > 0,
    readersAmong: (workloads) =>
      Promise.resolve((holder) =>
        (workloads.get(holder.metadata.namespace) ?? []).map((object) =>
          toReader(object, decisionsOn(object), spec),
        ),
      ),
  };
}
