import { reloadPatterns, type PatternTest } from '../compat/reloader.ts';
import { originOf } from '../copies/marks.ts';
import { getNamed } from '../kube/client/cluster.ts';
import { unlessForbidden } from '../kube/client/http/api-error.ts';
import { keyOf } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { asksForStages } from '../kube/objects/metadata.ts';
import {
  ARTIFACTS,
  configKind,
  configResources,
  SECRETS,
  STAGED_ROLLOUTS,
  type ApiResource,
} from '../kube/objects/resources.ts';
import { labelValue } from '../kube/values/digest.ts';
import { InputError } from '../kube/values/input-error.ts';
import type { Context } from '../runtime/context.ts';
import { PAUSE_SWITCH } from '../runtime/stops/pause-switch.ts';
import { readArtifact } from '../sources/artifacts/artifact.ts';
import { rolloutName, toRollout, valuesOf, type Rollout } from '../sources/stages/record.ts';
import {
  configStaging,
  imageStaging,
  isStaged,
  kindAndName,
  type Staging,
} from '../sources/stages/staging.ts';
import { versionsIn, withContents } from '../sources/versions/contents.ts';
import { heldAt, type Family } from '../sources/versions/family.ts';
import { parseVersionName, VERSION_OF } from '../sources/versions/scheme.ts';
import type { Version } from '../sources/versions/version.ts';
import { readRecord, readStamp, sourceId } from '../workloads/marks.ts';
import { imageReferences, ObjectReferences } from '../workloads/references/references.ts';
import type { BindingInputs } from './decisions/decision.ts';
import { restartsForPlainConfig } from './decisions/restart.ts';
import { modeOf } from './mode.ts';

/** More names than this would make too long a URL. */
const NAMES_IN_A_SELECTOR = 50;
const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;
const LITERAL = /^[a-z0-9-]+$/;

/** Tenants write these patterns, so they run on a linear-time engine, loaded only where Reloader is honoured. */
export async function patternTest(compat: string[]): Promise<PatternTest> {
  if (!compat.includes('reloader')) return () => false;
  const { RE2JS } = await import('re2js');
  return (pattern, name) => {
    try {
      return LITERAL.test(pattern) ? pattern === name : RE2JS.matches(pattern, name);
    } catch {
      throw new InputError(
        `Reloader's reload annotation has "${pattern.slice(0, 60)}", which is not a regular expression`,
        `correct it`,
      );
    }
  };
}

class InputReader {
  private readonly references: Map<KubeObject, ObjectReferences>;

  constructor(
    private readonly context: Context,
    private readonly namespace: string,
    objects: KubeObject[],
    private readonly testPattern: PatternTest,
  ) {
    const all = objects.map(
      (object) => [object, new ObjectReferences(object, context.config.templateRules)] as const,
    );
    this.references = new Map(all.filter(([, { excess }]) => !excess));
  }

  /** Only what these objects could be using is read, so other config in the namespace costs nothing. */
  async families(resource: ApiResource, everySource: boolean): Promise<Family[]> {
    const { namespace } = this;
    const { cluster } = this.context;
    const stamped = this.stampedNames(resource);
    const names = [...this.references.values()].flatMap((references) => references.namesOf(resource.kind));
    const stems = new Set([
      ...stamped,
      ...names.flatMap((name) => [name, parseVersionName(name)?.stem ?? name]),
    ]);
    const values = [...stems].filter((name) => OBJECT_NAME.test(name)).map(labelValue);
    const labelSelector =
      values.length > NAMES_IN_A_SELECTOR ? VERSION_OF : `${VERSION_OF} in (${values.join()})`;
    // In either order, a version whose content is not the source's is simply not followed.
    const known = new Set([
      ...stamped,
      ...(everySource ? names : []),
      ...(await this.restartedFor(resource)),
    ]);
    const [versions, sources] = await Promise.all([
      versionsIn(
        values.length > 0 ? cluster.scan(resource, { namespace, labelSelector }) : [],
        ({ sourceName }) => stems.has(sourceName),
      ),
      getNamed(cluster, resource, namespace, [...known]),
    ]);
    const bySource = new Map([...known].map((name): [string, Version[]] => [name, []]));
    for (const version of versions)
      bySource.set(version.sourceName, [...(bySource.get(version.sourceName) ?? []), version]);
    const others = await getNamed(
      cluster,
      resource,
      namespace,
      [...bySource.keys()].filter((name) => !known.has(name)),
    );
    return [...bySource.keys()].sort().map((name) => ({
      key: keyOf(resource, { namespace, name }),
      source: sources.get(name) ?? others.get(name),
      versions: bySource.get(name) ?? [],
    }));
  }

  /** With the content of each version that one of these objects has, had last, or may be offered. */
  withNeededContents(family: Family, stagings: ReadonlyMap<string, Staging>): Promise<Family> {
    const { key, source } = family;
    const id = sourceId(configKind(key), key.name);
    const spec = source && stagings.get(kindAndName(source))?.spec;
    const isNeeded = (name: string): boolean =>
      name === heldAt(family) ||
      (spec !== undefined && valuesOf(spec).some(({ version }) => version === name)) ||
      [...this.references.keys()].some((object) => {
        const record = readRecord(object, id);
        return record.stamped === name || record.wasLastBound(name);
      });
    return withContents(this.context.cluster, family, isNeeded);
  }

  private stampedNames({ kind }: ApiResource): string[] {
    const prefix = sourceId(kind, '');
    const ids = [...this.references.keys()].flatMap((object) => Object.keys(readStamp(object)));
    return ids.filter((id) => id.startsWith(prefix)).map((id) => id.slice(prefix.length));
  }

  private async restartedFor(resource: ApiResource): Promise<string[]> {
    const { cluster, config } = this.context;
    const restarting = [...this.references].filter(([object]) =>
      restartsForPlainConfig(modeOf(object, config)),
    );
    const names = restarting.flatMap(([, references]) => references.namesOf(resource.kind));
    const patterns = restarting.flatMap(([object]) =>
      modeOf(object, config).by === 'reloader' ? reloadPatterns(object, resource.kind) : [],
    );
    if (patterns.every((pattern) => LITERAL.test(pattern))) return [...names, ...patterns];
    for await (const { metadata } of cluster.scan(resource, {
      namespace: this.namespace,
      metadataOnly: true,
    })) {
      if (!metadata.labels?.[VERSION_OF] && patterns.some((pattern) => this.mayMatch(pattern, metadata.name)))
        names.push(metadata.name);
    }
    return names;
  }

  /** A bad pattern must not stop other workloads. The plan reports it on its own. */
  private mayMatch(pattern: string, name: string): boolean {
    try {
      return this.testPattern(pattern, name);
    } catch {
      return false;
    }
  }
}

/** A copy is gated as it is written, so a namespace that has only copies needs no record. */
async function readStagings(
  { cluster }: Context,
  namespace: string,
  { families, artifacts }: Pick<BindingInputs, 'families' | 'artifacts'>,
): Promise<Map<string, Staging>> {
  const stagings = new Map<string, Staging>();
  const own = families.flatMap(({ source, versions }) =>
    source && (asksForStages(source) || (versions.length > 0 && originOf(source) === undefined))
      ? { source, versions }
      : [],
  );
  const sources = [...own.map(({ source }) => source), ...artifacts.map(({ object }) => object)];
  if (sources.length === 0) return stagings;
  const listing = cluster.list(STAGED_ROLLOUTS, { namespace });
  const records = (await (sources.some(asksForStages) ? listing : listing.catch(unlessForbidden))) ?? [];
  const add = (source: KubeObject, stage: (record: Rollout | undefined) => Staging): void => {
    const object = records.find(
      ({ metadata }) => metadata.name === rolloutName(source.kind, source.metadata.name),
    );
    const record = object && toRollout(object);
    if (isStaged(source, record)) stagings.set(kindAndName(source), stage(record));
  };
  for (const { source, versions } of own) add(source, (record) => configStaging(source, versions, record));
  for (const { object, status } of artifacts)
    add(object, (record) =>
      imageStaging(object, { image: status.reference, sequence: status.sequence }, record),
    );
  return stagings;
}

/** `everySource`: also read sources that have no version yet, which `admit` must not miss. */
export async function readBindingInputs(
  context: Context,
  namespace: string,
  objects: KubeObject[],
  everySource = false,
): Promise<BindingInputs> {
  const { templateRules, compat } = context.config;
  const testPattern = await patternTest(compat);
  const reader = new InputReader(context, namespace, objects, testPattern);
  const hasImages = objects.some((object) => imageReferences(object).length > 0);
  const [artifacts, ...families] = await Promise.all([
    hasImages ? context.cluster.list(ARTIFACTS, { namespace }) : [],
    ...configResources(context.config).map((resource) => reader.families(resource, everySource)),
  ]);
  const sources = {
    families: await Promise.all(families.flat().map((family) => withContents(context.cluster, family))),
    artifacts: artifacts.map(readArtifact),
  };
  const stagings = await readStagings(context, namespace, sources);
  const restartsForSecrets =
    sources.families.some(({ source }) => source?.kind === SECRETS.kind) &&
    objects.some((object) => modeOf(object, context.config).name === 'restart');
  const crd = restartsForSecrets
    ? await context.cluster.getMetadata(PAUSE_SWITCH).catch(unlessForbidden)
    : undefined;
  return {
    artifacts: sources.artifacts,
    families: await Promise.all(
      sources.families.map((family) => reader.withNeededContents(family, stagings)),
    ),
    clusterSalt: crd?.metadata.uid,
    recentSince: Date.now() - context.config.grace,
    stagings,
    templateRules,
    compat,
    testPattern,
  };
}
