import type { Decision } from '../../binding/decisions/decision.ts';
import { decideImages } from '../../binding/decisions/image.ts';
import { modeOf } from '../../binding/mode.ts';
import { COPY_FROM, originOf } from '../../copies/marks.ts';
import { readNamespaces } from '../../copies/observe.ts';
import { asksToPush } from '../../copies/rule.ts';
import { FEW_NAMESPACES } from '../../kube/client/cluster.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD, isPaused } from '../../kube/objects/metadata.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { readArtifact, type Artifact } from '../../sources/artifacts/artifact.ts';
import { EMPTY_SPEC, type Rollout, type RolloutSpec, type Value } from '../../sources/stages/record.ts';
import { imageStaging } from '../../sources/stages/staging.ts';
import { readRecord, readStamp } from '../../workloads/marks.ts';
import { listingScopes } from '../../workloads/running.ts';
import { readWorkloads, workloadTargets, type ObservedValues, type Reader, type Target } from './target.ts';

function isSameImage(running: string, wanted: string | undefined): boolean {
  return running === wanted || `${running}:latest` === wanted;
}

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
    holds,
    isAffected: stable?.image !== candidate?.image,
    hasCandidate: decisions.every(({ fields }) => fields.every(({ value }) => value === candidate?.image)),
    isOnStable: holds(stable ?? {}),
    restarts: false,
    isBound: true,
    isUndone: decisions.some(({ id }) => readRecord(object, id).rolledBack),
  };
}

function copyTarget(namespace: KubeObject, copy: Artifact, readers: Reader[], spec: RolloutSpec): Target {
  const holds = ({ image }: Value): boolean => copy.pin === image;
  // A namespace that has held or paused its copy runs what it chose, which says nothing of the candidate.
  const standsAside = annotation(copy.object, HOLD) !== undefined || isPaused(copy.object);
  return {
    name: namespace.metadata.name,
    namespace,
    readers: standsAside ? [] : readers,
    isGated: true,
    isWritten: holds(spec.candidate ?? {}),
    holds,
  };
}

async function readTargets(
  context: Context,
  source: KubeObject,
  spec: RolloutSpec,
  names: ReadonlySet<string> | undefined,
): Promise<Target[]> {
  const { cluster, config, allows } = context;
  const { name, namespace: home = '' } = source.metadata;
  const copies = (await cluster.listMetadata(ARTIFACTS, { name, labelSelector: `${COPY_FROM}=${home}` }))
    .filter((copy) => originOf(copy) === home && allows(copy.metadata.namespace))
    .map(({ metadata }) => metadata.namespace ?? '');
  const isReplicated = copies.length > 0 || asksToPush(source, []);
  const places = new Set([home, ...copies].filter((place) => !isReplicated || (names?.has(place) ?? true)));
  // Another Artifact of a namespace may have the better claim to a container.
  const lists = await Promise.all(
    listingScopes(places).map((namespace) => cluster.list(ARTIFACTS, { namespace })),
  );
  const artifacts = new Map<string | undefined, Artifact[]>();
  for (const object of lists.flat())
    artifacts.set(object.metadata.namespace, [
      ...(artifacts.get(object.metadata.namespace) ?? []),
      readArtifact(object),
    ]);
  const decisionsOn = (object: KubeObject): Decision[] =>
    modeOf(object, config).name === 'reference'
      ? decideImages(object, artifacts.get(object.metadata.namespace) ?? []).filter(
          ({ artifact }) => artifact === name,
        )
      : [];
  const [workloads, namespaces] = await Promise.all([
    readWorkloads(cluster, places, (object) => decisionsOn(object).length > 0),
    readNamespaces(context, places.size > FEW_NAMESPACES ? undefined : [...places]),
  ]);
  return namespaces
    .filter((namespace) => places.has(namespace.metadata.name) && !isTerminating(namespace))
    .flatMap((namespace): Target[] => {
      const place = namespace.metadata.name;
      const readers = (workloads.get(place) ?? []).map((object) =>
        toReader(object, decisionsOn(object), spec),
      );
      if (!isReplicated) return workloadTargets(namespace, readers);
      const copy = artifacts.get(place)?.find(({ object }) => object.metadata.name === name);
      if (place !== home) return copy ? [copyTarget(namespace, copy, readers, spec)] : [];
      const holds = (value: Value): boolean => readers.every((reader) => reader.holds(value));
      return readers.length > 0
        ? [{ name: place, namespace, readers, isGated: true, isWritten: true, holds }]
        : [];
    });
}

/** An Artifact's values are the references of its status. Its targets are namespaces if it is copied, else its workloads. */
export function observeImages(
  context: Context,
  source: KubeObject,
  record: Rollout | undefined,
): ObservedValues {
  const { reference: image, sequence, ranBefore, history } = readArtifact(source).status;
  return {
    staging: imageStaging(source, { image, sequence }, record),
    latest: image === undefined ? undefined : { image, sequence },
    earlier: [
      ...history.slice(1).map((entry) => ({ image: entry.reference, sequence: entry.sequence })),
      ...(ranBefore ? [{ image: ranBefore, sequence: 0 }] : []),
    ],
    readTargets: (names) => readTargets(context, source, record?.spec ?? EMPTY_SPEC, names),
  };
}
