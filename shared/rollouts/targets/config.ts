import { patternTest } from '../../binding/inputs.ts';
import { modeOf } from '../../binding/mode.ts';
import { pullLabel } from '../../compat/replicators.ts';
import { COPY_FROM, homeOf, originOf, PULLS } from '../../copies/marks.ts';
import { readNamespaces } from '../../copies/observe.ts';
import { Occupants } from '../../copies/occupants.ts';
import { honoursPeers } from '../../copies/policy.ts';
import { asksToPush } from '../../copies/rule.ts';
import { sharedContent } from '../../copies/shape.ts';
import { shapedContents, type StagedContent } from '../../copies/staged-copies.ts';
import { FEW_NAMESPACES } from '../../kube/client/cluster.ts';
import { keyOf, type Key } from '../../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD, REPLICATE_KEYS, ROLLOUT } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS, SECRETS, type ApiResource } from '../../kube/objects/resources.ts';
import { labelValue } from '../../kube/values/digest.ts';
import { InputError, orFault, type Fault } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { valuesOf, type Rollout, type Value } from '../../sources/stages/record.ts';
import { configStaging, type Staging } from '../../sources/stages/staging.ts';
import { withContents } from '../../sources/versions/contents.ts';
import { currentVersion, versionsAmong, type Family } from '../../sources/versions/family.ts';
import { asFamilySource, familyKey, readLeanVersions } from '../../sources/versions/observe.ts';
import { deployedBy } from '../../sources/versions/opt-in.ts';
import { parseVersionName, stemOf, VERSION_OF } from '../../sources/versions/scheme.ts';
import type { Version } from '../../sources/versions/version.ts';
import { readStamp, sourceId } from '../../workloads/marks.ts';
import { ObjectReferences } from '../../workloads/references/references.ts';
import { listingScopes } from '../../workloads/running.ts';
import { configReader, hasContent } from './config-reader.ts';
import { readWorkloads, workloadTargets, type ObservedValues, type Reader, type Target } from './target.ts';

/** Reads the targets of one ConfigMap, Secret or ReplicatedConfigMap. */
class ConfigTargets {
  private readonly resource: ApiResource;
  private readonly name: string;
  private readonly home?: string;
  private readonly shaped: StagedContent['contentOf'];

  constructor(
    private readonly context: Context,
    private readonly staging: Staging,
    private readonly family: Family,
  ) {
    ({ name: this.name, namespace: this.home } = staging.source.metadata);
    this.resource = staging.source.kind === SECRETS.kind ? SECRETS : CONFIG_MAPS;
    this.shaped = shapedContents(staging.source, family.versions);
  }

  async read(names: ReadonlySet<string> | undefined): Promise<Target[]> {
    const { cluster, config } = this.context;
    const copies = await this.readCopies();
    const isReplicated =
      copies.length > 0 || this.home === undefined || asksToPush(this.staging.source, config.compat);
    const wanted = [...copies, ...(this.home === undefined ? [] : [this.staging.source])].filter(
      ({ metadata }) => !names || !isReplicated || names.has(metadata.namespace ?? ''),
    );
    const places = new Set(wanted.map(({ metadata }) => metadata.namespace));
    const sourceNames = new Set([stemOf(this.name), ...wanted.map(({ metadata }) => metadata.name)]);
    const [namespaces, workloads, testPattern] = await Promise.all([
      readNamespaces(this.context, places.size > FEW_NAMESPACES ? undefined : [...places].map(String)),
      readWorkloads(cluster, places, (object) => this.mayRead(object, sourceNames)),
      patternTest(config.compat),
    ]);
    const versions = await this.readNamedVersions(workloads);
    const staged = { staging: this.staging, versions: this.family.versions, shaped: this.shaped };
    const readersOf = (source: KubeObject): Reader[] => {
      const { namespace } = source.metadata;
      const family = {
        key: keyOf(this.resource, source.metadata),
        source,
        versions: versions.get(namespace) ?? [],
      };
      const inputs = {
        families: [family],
        artifacts: [],
        templateRules: config.templateRules,
        compat: config.compat,
        testPattern,
      };
      return (workloads.get(namespace) ?? []).flatMap(
        (object) => configReader(object, family, inputs, staged) ?? [],
      );
    };
    const living = new Map(
      namespaces.filter((one) => !isTerminating(one)).map((one) => [one.metadata.name, one]),
    );
    const targets = new Map<string, Target>();
    for (const source of wanted) {
      const namespace = living.get(source.metadata.namespace ?? '');
      if (!namespace) continue;
      if (!isReplicated) return workloadTargets(namespace, readersOf(source));
      const target = this.toTarget(namespace, source, readersOf(source));
      if (source !== this.staging.source || target.readers.length > 0)
        targets.set(target.name, joined(targets.get(target.name), target));
    }
    return [...targets.values()];
  }

  /** Our copies, and the objects that have been filled from the source. */
  private async readCopies(): Promise<KubeObject[]> {
    const { cluster, config, allows } = this.context;
    const occupants = new Occupants(homeOf({ namespace: this.home }));
    const labelSelector = `${COPY_FROM}=${homeOf({ namespace: this.home })}`;
    for await (const object of cluster.scan(this.resource, { name: this.name, labelSelector }))
      occupants.add(object);
    const copies = [...occupants.byNamespace.values()].filter(
      ({ origin }) => origin === homeOf({ namespace: this.home }),
    );
    const pullers = honoursPeers(config.compat)
      ? await cluster.list(this.resource, {
          labelSelector: `${PULLS}=${pullLabel({ namespace: this.home, name: this.name })}`,
        })
      : [];
    const filled = pullers.filter((object) =>
      this.family.versions.some(({ name }) => this.holds(object, { version: name, keys: this.keys })),
    );
    return [...copies.map(({ object }) => object), ...filled].filter(({ metadata }) =>
      allows(metadata.namespace),
    );
  }

  private get keys(): string | undefined {
    return annotation(this.staging.source, REPLICATE_KEYS);
  }

  private mayRead(object: KubeObject, sourceNames: Set<string>): boolean {
    const mode = modeOf(object, this.context.config);
    if (mode.name === 'off') return false;
    const stems = new ObjectReferences(object, this.context.config.templateRules).names.map(
      (name) => parseVersionName(name)?.stem ?? name,
    );
    return mode.by === 'reloader' || stems.some((name) => sourceNames.has(name));
  }

  /** With the content of those that a workload names. Of the versions of copies, no others. */
  private async readNamedVersions(
    workloads: Map<string | undefined, KubeObject[]>,
  ): Promise<Map<string | undefined, Version[]>> {
    const found = new Map<string | undefined, Version[]>();
    const id = sourceId(this.resource.kind, this.name);
    const places = new Set([...workloads.keys()].filter((namespace) => namespace !== this.home));
    const isNamed = (namespace: string | undefined, name: string): boolean =>
      workloads.get(namespace)?.some((workload) => readStamp(workload)[id] === name) === true;
    const own = await withContents(this.context.cluster, this.family, (name) => isNamed(this.home, name));
    found.set(this.home, own.versions);
    const read = async (scope: string | undefined): Promise<void> => {
      const query = { namespace: scope, labelSelector: `${VERSION_OF}=${labelValue(this.name)}` };
      for await (const object of this.context.cluster.scan(this.resource, query)) {
        const { namespace, name } = object.metadata;
        if (namespace !== this.home && isNamed(namespace, name))
          found.set(namespace, [...(found.get(namespace) ?? []), ...versionsAmong([object])]);
      }
    };
    await Promise.all(listingScopes(places).map(read));
    return found;
  }

  /** An object that pulls may have keys of its own besides. */
  private holds(copy: KubeObject, value: Value | undefined): boolean {
    const content = this.shaped(value);
    const keys =
      originOf(copy) === undefined ? Object.keys({ ...content?.data, ...content?.binaryData }) : undefined;
    return hasContent(copy, content, keys);
  }

  private toTarget(namespace: KubeObject, source: KubeObject, readers: Reader[]): Target {
    const isCopy = source !== this.staging.source;
    return {
      name: namespace.metadata.name,
      namespace,
      readers,
      isGated: isCopy || readers.every(({ isBound }) => isBound),
      isWritten: !isCopy || this.holds(source, this.staging.spec.candidate),
      holds: (value) => (isCopy ? this.holds(source, value) : readers.every((reader) => reader.holds(value))),
    };
  }
}

/** A namespace may have a copy and objects that pull. */
function joined(one: Target | undefined, other: Target): Target {
  if (!one) return other;
  return {
    ...one,
    readers: [...one.readers, ...other.readers],
    isWritten: one.isWritten && other.isWritten,
    holds: (value) => one.holds(value) && other.holds(value),
  };
}

function faultOf(source: KubeObject): Fault | undefined {
  const deployer = deployedBy(source);
  if (deployer)
    return {
      message: `${deployer} deploys it, so it has no versions to stage`,
      fix: `remove ${ROLLOUT}, or apply it some other way`,
    };
  const shaped = orFault(() => sharedContent(source));
  return shaped instanceof InputError ? shaped.fault : undefined;
}

/** Of a large family with no stable value yet, this many of the newest versions may turn out to be it. */
const MAY_BE_STABLE = 10;

/** With the content of the versions that the rollout may give to a target. */
async function readValues(
  { cluster }: Context,
  key: Key,
  source: KubeObject,
  record: Rollout | undefined,
): Promise<Family> {
  const versions = await readLeanVersions(cluster, key);
  const needed = [
    annotation(source, HOLD),
    ...(record ? valuesOf(record.spec) : []).map(({ version }) => version),
    ...(record?.spec.stable ? [] : versions.slice(0, MAY_BE_STABLE)).map(({ name }) => name),
  ];
  return withContents(cluster, { key, source: asFamilySource(key, source), versions }, (name) =>
    needed.includes(name),
  );
}

/** The values of config are its versions. */
export async function observeConfig(
  context: Context,
  key: Key,
  source: KubeObject,
  record: Rollout | undefined,
): Promise<ObservedValues> {
  const family = await readValues(context, familyKey(context.config, key), source, record);
  const staging = configStaging(source, family.versions, record);
  const keys = annotation(source, REPLICATE_KEYS);
  const [fault, current] = [faultOf(source), currentVersion(family)];
  const targets = new ConfigTargets(context, staging, family);
  return {
    staging,
    fault,
    latest: current && !fault ? { version: current.name, keys } : undefined,
    earlier: family.versions
      .filter((version) => version !== current)
      .map(({ name }) => ({ version: name, keys })),
    readTargets: (names) => targets.read(names),
  };
}
