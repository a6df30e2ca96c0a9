import { originOf } from '../copies/marks.ts';
import { unlessForbidden } from '../kube/client/http/api-error.ts';
import { getNamed } from '../kube/client/read-many.ts';
import { keyOf } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { asksForStages } from '../kube/objects/metadata.ts';
import {
  type ApiResource,
  ARTIFACTS,
  configKind,
  configResources,
  SECRETS,
  STAGED_ROLLOUTS,
} from '../kube/objects/resources.ts';
import { labelValue } from '../kube/values/digest.ts';
import type { Context } from '../runtime/context.ts';
import { readArtifact } from '../sources/artifacts/artifact.ts';
import { toSource } from '../sources/source.ts';
import { groupRecordName } from '../sources/stages/group.ts';
import { decidingRecord, rolloutName, toRolloutRecord } from '../sources/stages/record.ts';
import { versionsNamedBy } from '../sources/stages/spec.ts';
import { isStaged, kindAndName, type Staging } from '../sources/stages/staging.ts';
import { versionsIn, withContents } from '../sources/versions/contents.ts';
import { type Family, heldAt } from '../sources/versions/family.ts';
import { parseVersionName, VERSION_OF } from '../sources/versions/scheme.ts';
import type { Version } from '../sources/versions/version.ts';
import { readBinding, readStamp, sourceId } from '../workloads/marks.ts';
import { imageReferences, ObjectReferences } from '../workloads/references/references.ts';
import type { BindingInputs } from './decisions/decision.ts';
import { restartsForPlainConfig } from './decisions/restart.ts';
import { modeOf } from './mode.ts';
import { saltKey } from './salt.ts';

/** More names than this would make too long a URL. */
const NAMES_IN_A_SELECTOR = 50;
const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;

class InputReader {
  private readonly references: Map<KubeObject, ObjectReferences>;

  constructor(
    private readonly context: Context,
    private readonly namespace: string,
    objects: KubeObject[],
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
    const offered = spec ? versionsNamedBy(spec) : [];
    const isNeeded = (name: string): boolean =>
      name === heldAt(family) ||
      offered.includes(name) ||
      [...this.references.keys()].some((object) => {
        const last = readBinding(object, id);
        return last.stamped === name || last.wasLastBound(name);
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
    const named = restarting.flatMap(([object]) => modeOf(object, config).rule?.named(resource.kind) ?? []);
    names.push(...named.flatMap((one) => one.names));
    if (!named.some(({ more }) => more)) return names;
    for await (const { metadata } of cluster.scan(resource, {
      namespace: this.namespace,
      metadataOnly: true,
    }))
      if (!metadata.labels?.[VERSION_OF] && named.some(({ more }) => more?.(metadata.name)))
        names.push(metadata.name);
    return names;
  }
}

/** A copy is gated as it is written, so a namespace that has only copies needs no record. */
async function readStagings(
  { cluster }: Context,
  namespace: string,
  { families, artifacts }: Pick<BindingInputs, 'families' | 'artifacts'>,
): Promise<Map<string, Staging>> {
  const mayBeStaged = (object: KubeObject, hasValues: boolean): boolean =>
    asksForStages(object) || (hasValues && originOf(object) === undefined);
  const sources = [
    ...families.flatMap((family) =>
      family.source && mayBeStaged(family.source, family.versions.length > 0)
        ? { object: family.source, family }
        : [],
    ),
    ...artifacts.flatMap(({ object }) => (mayBeStaged(object, true) ? { object, family: undefined } : [])),
  ];
  const listed = sources.length > 0 ? await cluster.list(STAGED_ROLLOUTS, { namespace }) : [];
  const records = new Map(listed.map((object) => [object.metadata.name, toRolloutRecord(object)]));
  return new Map(
    sources.flatMap(({ object, family }) => {
      const own = records.get(rolloutName(object.kind, object.metadata.name));
      const record = decidingRecord(
        kindAndName(object),
        own,
        records.get(groupRecordName(own?.spec.group ?? '')),
      );
      const staging = isStaged(object, record) && toSource(object, record, family).staging;
      return staging ? [[kindAndName(object), staging] as const] : [];
    }),
  );
}

/** `everySource`: also read sources that have no version yet, which `admit` must not miss. */
export async function readBindingInputs(
  context: Context,
  namespace: string,
  objects: KubeObject[],
  everySource = false,
): Promise<BindingInputs> {
  const { templateRules, compat } = context.config;

  const reader = new InputReader(context, namespace, objects);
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
  const salt = restartsForSecrets
    ? await context.cluster.getMetadata(saltKey(context.config)).catch(unlessForbidden)
    : undefined;
  return {
    artifacts: sources.artifacts,
    families: await Promise.all(
      sources.families.map((family) => reader.withNeededContents(family, stagings)),
    ),
    clusterSalt: salt?.metadata.uid,
    now: Date.now(),
    recentSince: Date.now() - context.config.grace,
    stagings,
    templateRules,
    compat,
  };
}
