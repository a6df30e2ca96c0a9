import { useOf } from '../../binding/decisions/config.ts';
import { type BindingInputs, keysReadBy, readAs, type Seen } from '../../binding/decisions/decision.ts';
import { releasedVersion } from '../../binding/decisions/release.ts';
import { keepsNames, modeOf } from '../../binding/mode.ts';
import { bindObject } from '../../binding/plans/workload.ts';
import { copiedResource } from '../../copies/observe.ts';
import { readByNamespace } from '../../kube/client/read-many.ts';
import { type Content, contentOf, hasContent } from '../../kube/objects/content.ts';
import { type Key, keyOf } from '../../kube/objects/key.ts';
import { type KubeObject, placeholder } from '../../kube/objects/kube-object.ts';
import { withMetadata } from '../../kube/objects/metadata.ts';
import { labelValue } from '../../kube/values/digest.ts';
import type { Context } from '../../runtime/context.ts';
import type { Source } from '../../sources/source.ts';
import { GROUP_VALUE } from '../../sources/stages/group.ts';
import type { Value } from '../../sources/stages/spec.ts';
import { type Staging, versionOfValue } from '../../sources/stages/staging.ts';
import { withContents } from '../../sources/versions/contents.ts';
import { type Family, versionsAmong } from '../../sources/versions/family.ts';
import { asFamilySource, familyKey } from '../../sources/versions/observe.ts';
import { asksForVersions } from '../../sources/versions/opt-in.ts';
import { parseVersionName, stemOf, VERSION_OF } from '../../sources/versions/scheme.ts';
import type { Version } from '../../sources/versions/version.ts';
import { readStamp, sourceId } from '../../workloads/marks.ts';
import { missingKey, ObjectReferences, type Reference } from '../../workloads/references/references.ts';
import type { Reader, SourceReading } from './target.ts';

type StagedSource = Source & { staging: Staging };
type FamilyWithSource = Family & { source: KubeObject; writtenAt?: number };

/** Of a workload that names no version: whether its baseline is what the source or the copy has now. */
function seenBy(workload: KubeObject, family: FamilyWithSource, inputs: BindingInputs): Seen | undefined {
  // With the mark, `bind` would wait for the rest of the group, and say that nothing has changed.
  const source = withMetadata(family.source, { annotations: { [GROUP_VALUE]: undefined } });
  const { decisions } = bindObject(workload, { ...inputs, families: [{ ...family, source, versions: [] }] });
  return decisions.find((one) => !one.source)?.seen;
}

/** Whether `bind` is done with the workload: it has restarted for what it reads, or its Pods get one version throughout. */
function hasArrived(seen: Seen | undefined, bound: Version | undefined, fields: Reference[]): boolean {
  return seen ? !seen.changed : bound !== undefined && fields.every(({ value }) => value === bound.name);
}

function isBindable(source: KubeObject, fields: Reference[], staging: Staging): boolean {
  return fields.length > 0 && (asksForVersions(source) || source === staging.source);
}

/** The kubelet keeps a mounted ConfigMap or Secret up to date, so its pods get a change that nobody rolls. */
function reloadingReader(
  object: KubeObject,
  { source: copy, writtenAt }: FamilyWithSource,
  fields: Reference[],
  { staging, contentOf: shaped }: StagedSource,
): Reader | undefined {
  const mounts = fields.filter(({ path, value }) => value === copy.metadata.name && path.includes('volumes'));
  if (mounts.length === 0 || copy === staging.source) return undefined;
  const keys = keysReadBy(mounts);
  const holds = (value: Value | undefined): boolean => hasContent(copy, shaped(value), keys);
  const { stable, candidate } = staging.spec;
  return {
    object,
    ids: [sourceId(copy.kind, copy.metadata.name)],
    holds,
    isAffected: !hasContent(
      { ...placeholder(copy.kind, copy.metadata), ...shaped(stable) },
      shaped(candidate),
      keys,
    ),
    hasCandidate: holds(candidate),
    isOnStable: holds(stable),
    restarts: false,
    isBound: true,
    isUndone: false,
    reloadsAt: writtenAt,
  };
}

function doubtOf(isReleased: boolean, fetchesSource: boolean): string | undefined {
  if (isReleased) return 'its containers were applied together with it';
  return fetchesSource ? 'it reads the source itself, which we do not change' : undefined;
}

/** How a workload follows a source: by the version that its Pods get, or else by a baseline. */
interface Following {
  fields: Reference[];
  bound?: Version;
  seen?: Seen;
  restarts: boolean;
  isUndone: boolean;
}

/** What a value of the rollout is in this source or copy. */
function contentIn(source: KubeObject, staged: StagedSource, value: Value | undefined): Content | undefined {
  if (source !== staged.staging.source) return staged.contentOf(value);
  const version = versionOfValue(staged.versions, value);
  return version && contentOf(version.object);
}

function followingReader(
  object: KubeObject,
  { source, versions }: FamilyWithSource,
  { fields, bound, seen, restarts, isUndone }: Following,
  staged: StagedSource,
): Reader {
  const { stable, candidate } = staged.staging.spec;
  const isHome = source === staged.staging.source;
  const keys = fields.length > 0 ? keysReadBy(fields) : undefined;
  const [before, after] = [contentIn(source, staged, stable), contentIn(source, staged, candidate)];
  const holds = (value: Value | undefined): boolean =>
    hasContent(bound?.object ?? source, contentIn(source, staged, value), keys);
  const id = sourceId(source.kind, source.metadata.name);
  const hasCandidate = hasArrived(seen, bound, fields) && holds(candidate);
  // Until it names a version, `admit` gives its Pods the stable one.
  const isShielded = !bound && isHome && fields.length > 0 && before !== undefined;
  const isOnStable = isShielded ? !hasCandidate : !seen?.changed && holds(stable);
  const isReleased = !isOnStable && bound !== undefined && bound === releasedVersion(object, id, versions);
  return {
    object,
    ids: [id],
    restarts,
    isReleased,
    doubt: doubtOf(isReleased, restarts && isHome && !isShielded),
    holds,
    isAffected: !hasContent({ ...placeholder(source.kind, source.metadata), ...before }, after, keys),
    hasCandidate,
    isOnStable,
    isBound: bound !== undefined,
    isUndone,
    lacks: after && missingKey(fields, after),
  };
}

/** How one workload reads the source, or the copy of it, in its `family`. Undefined if it does not read that. */
function configReader(
  object: KubeObject,
  family: FamilyWithSource,
  inputs: BindingInputs,
  staged: StagedSource,
): Reader | undefined {
  const { source, versions, key } = family;
  const mode = modeOf(object, inputs);
  const use = useOf(object, new ObjectReferences(object, inputs.templateRules), family);
  const { fields: written = [], last } = use ?? {};
  const bound = versions.find(({ name }) => name === last?.stamped);
  const fields = readAs(written, key.name, keepsNames(object, mode) ? bound?.name : undefined);
  const restarts = mode.name === 'restart' && !bound;
  const seen = restarts ? seenBy(object, family, inputs) : undefined;
  if (mode.name === 'off' || (restarts ? !seen : !isBindable(source, fields, staged.staging)))
    return reloadingReader(object, family, written, staged);
  const isUndone = last?.rolledBack === true;
  return followingReader(object, family, { fields, bound, seen, restarts, isUndone }, staged);
}

/** With the content of those that a workload names. Of the versions of copies, no others. */
async function readNamedVersions(
  { cluster, config, remote }: Context,
  key: Key,
  { object, versions }: Source,
  workloads: Map<string | undefined, KubeObject[]>,
): Promise<Map<string | undefined, Version[]>> {
  const resource = copiedResource(key);
  const id = sourceId(resource.kind, key.name);
  const isNamed = (namespace: string | undefined, name: string): boolean =>
    workloads.get(namespace)?.some((workload) => readStamp(workload)[id] === name) === true;
  const namespaces = [...workloads.keys()].filter((namespace) => remote ?? namespace !== key.namespace);
  const found = await readByNamespace(
    cluster,
    { resource, namespaces, labelSelector: `${VERSION_OF}=${labelValue(key.name)}` },
    (version) =>
      isNamed(version.metadata.namespace, version.metadata.name) ? versionsAmong([version])[0] : undefined,
  );
  if (remote) return found;
  const at = familyKey(config, key);
  const own = await withContents(cluster, { key: at, source: asFamilySource(at, object), versions }, (name) =>
    isNamed(key.namespace, name),
  );
  return found.set(key.namespace, own.versions);
}

/** `names`: those of the source and of its copies. */
export function configReading(
  context: Context,
  key: Key,
  staged: StagedSource,
  names: string[],
): SourceReading {
  const { templateRules, compat } = context.config;
  const wanted = new Set([stemOf(key.name), ...names]);
  return {
    mayRead(object) {
      const { rule } = modeOf(object, { compat });
      const isWanted = (name: string): boolean => wanted.has(parseVersionName(name)?.stem ?? name);
      return rule !== undefined || new ObjectReferences(object, templateRules).names.some(isWanted);
    },
    async readersAmong(workloads) {
      const versions = await readNamedVersions(context, key, staged, workloads);
      return (source, writtenAt) => {
        const { namespace } = source.metadata;
        const family = {
          key: keyOf(copiedResource(key), source.metadata),
          source,
          writtenAt,
          versions: versions.get(namespace) ?? [],
        };
        const inputs = { families: [family], artifacts: [], templateRules, compat };
        return (workloads.get(namespace) ?? []).flatMap(
          (object) => configReader(object, family, inputs, staged) ?? [],
        );
      };
    },
  };
}
