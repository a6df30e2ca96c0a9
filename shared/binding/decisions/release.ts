import { sameContent } from '../../kube/objects/content.ts';
import { contentWrittenAt } from '../../kube/objects/field-owners.ts';
import { historyOn, lastAuthor } from '../../kube/objects/history.ts';
import { editableCopy, type KubeObject } from '../../kube/objects/kube-object.ts';
import { type Entries, label } from '../../kube/objects/metadata.ts';
import { configKind } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { type Path, valueAt } from '../../kube/values/fields.ts';
import type { Staging } from '../../sources/stages/staging.ts';
import { currentVersion, type Family } from '../../sources/versions/family.ts';
import { parseVersionName, stemOf } from '../../sources/versions/scheme.ts';
import type { Version } from '../../sources/versions/version.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { labelFor, RELEASE, RELEASED_LABEL, sourceId } from '../../workloads/marks.ts';
import { formatImage, parseImage } from '../../workloads/references/image.ts';
import { configReadBy } from '../../workloads/references/read-by-pods.ts';
import { imageReferences, repoint } from '../../workloads/references/references.ts';
import { helmReleaseOf, modeOf, trackedBy } from '../mode.ts';
import { BIND_MANAGER } from '../plans/hand-back.ts';
import type { BindingInputs } from './decision.ts';

// A release is a change of a workload's containers. We cannot hold its image back, so config that was applied with it
// goes with it, whatever the rollout has admitted.

/** How far apart the two writes of one apply may be. */
const SAME_APPLY_MS = 60_000;
const FOLLOW_MS = 20_000;
const CONTAINERS = ['initContainers', 'containers'];

const containerPaths = (workload: KubeObject): Path[] =>
  CONTAINERS.map((list) => [...(podTemplatePath(workload) ?? []), 'spec', list]);

/** Without what we bind, and without a digest beside a tag, which a policy webhook may add. */
export function containersDigest(workload: KubeObject, inputs: BindingInputs): string {
  const plain = editableCopy(workload);
  for (const field of [...configReadBy(workload).values()].flat())
    repoint(plain, field, parseVersionName(field.value)?.stem ?? stemOf(field.value));
  const isBound = modeOf(workload, inputs).name === 'reference';
  for (const field of imageReferences(workload)) {
    const image = parseImage(field.value);
    if (isBound && inputs.artifacts.some(({ repository }) => repository === image?.repository))
      repoint(plain, field, image?.repository ?? '');
    else if (image?.tag) repoint(plain, field, formatImage({ ...image, digest: undefined }));
  }
  return digest(
    containerPaths(workload).map((path) => valueAt(plain, path)),
    10,
  );
}

/** The label RELEASE as it should be. The first sight is no release, unless a tool creates the workload with a change. */
function lastRelease(workload: KubeObject, { sourceIs }: Staging, inputs: BindingInputs): string {
  const [containers, written] = [containersDigest(workload, inputs), label(workload, RELEASE)];
  if (written?.startsWith(containers)) return written;
  const isNew =
    !workload.metadata.uid &&
    sourceIs !== 'rejected' &&
    (helmReleaseOf(workload) ?? trackedBy(workload)) !== undefined;
  const managedFields = workload.metadata.managedFields?.filter(({ manager }) => manager !== BIND_MANAGER);
  const author = lastAuthor(
    { ...workload, metadata: { ...workload.metadata, managedFields } },
    containerPaths(workload),
  );
  if (!author || (written === undefined && !isNew)) return containers;
  // Helm always writes config first, and so does whoever creates what reads it. A later edit is then another apply.
  const order = isNew || helmReleaseOf(workload) ? 'last' : 'any';
  return [containers, author.at / 1000, digest(author.by, 6), order].join('.');
}

function cameWith(release: string, source: KubeObject, { object }: Version): boolean {
  const [, second, manager, order] = release.split('.');
  const editedAt = Date.parse(historyOn(object)[0]?.at ?? object.metadata.creationTimestamp ?? '');
  const lead = Number(second) * 1000 - editedAt;
  return (
    manager === digest(lastAuthor(source, [['data'], ['binaryData']])?.by, 6) &&
    lead <= SAME_APPLY_MS &&
    lead >= (order === 'any' ? -SAME_APPLY_MS : 0)
  );
}

/** The version that was applied with the workload's containers, for as long as it is not stable. */
export function releasedVersion(workload: KubeObject, id: string, versions: Version[]): Version | undefined {
  const [, version] = label(workload, labelFor(RELEASED_LABEL, id))?.split('.') ?? [];
  return version === undefined ? undefined : versions.find(({ name }) => digest(name, 10) === version);
}

/** A tool that takes a release back writes the config first. Until then the old containers may still follow. */
export function containersDueBy(workload: KubeObject, { key, source, versions }: Family): number | undefined {
  const released = releasedVersion(workload, sourceId(configKind(key), key.name), versions);
  return source && released && !sameContent(released.object, source)
    ? contentWrittenAt(source) + FOLLOW_MS
    : undefined;
}

/** Whether the workload is being created while its source has no change to roll out. */
function isCreatedAtRest(workload: KubeObject, family: Family, { spec, sourceIs }: Staging): boolean {
  const current = currentVersion(family);
  const isAtRest = spec.stable ? sourceIs === 'stable' : family.versions.every((one) => one === current);
  return isAtRest && !workload.metadata.uid;
}

/** The label `name`, unless it is left from an earlier release in the same second. */
function pairingOf(workload: KubeObject, name: string, release: string): string | undefined {
  const written = label(workload, name);
  const isSameSecond = written?.split('.')[0] === release.split('.')[1];
  return isSameSecond && label(workload, RELEASE) !== release ? undefined : written;
}

/** The labels that pair the last release with at most one change of the source. */
export function releaseLabels(
  workload: KubeObject,
  family: Family,
  staging: Staging,
  inputs: BindingInputs,
): Entries {
  const { source, spec, sourceIs, hold } = staging;
  const release = lastRelease(workload, staging, inputs);
  const name = labelFor(RELEASED_LABEL, sourceId(source.kind, family.key.name));
  const [written, current] = [pairingOf(workload, name, release), currentVersion(family)];
  const [[pairedAt] = [], [, second]] = [written?.split('.'), release.split('.')];
  // Times are whole seconds, so they alone would pair it with an edit that follows in the same second.
  if (isCreatedAtRest(workload, family, staging)) return { [RELEASE]: release, [name]: written ?? second };
  if (sourceIs === 'stable') {
    const awaitsContainers =
      second === pairedAt && (containersDueBy(workload, family) ?? 0) > (inputs.now ?? Infinity);
    return { [RELEASE]: release, [name]: awaitsContainers ? written : pairedAt };
  }
  const pairs = spec.stable && !hold && current && second !== pairedAt && cameWith(release, source, current);
  return { [RELEASE]: release, [name]: pairs ? [second, digest(current.name, 10)].join('.') : written };
}
