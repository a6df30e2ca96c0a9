import { isDeepStrictEqual } from 'node:util';
import { contentOf, type Content } from '../kube/objects/content.ts';
import type { Key } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import {
  annotation,
  asksForStages,
  HOLD,
  HOLD_COPIES,
  parseFlag,
  REPLICATE_KEYS,
  withMetadata,
} from '../kube/objects/metadata.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import type { Context } from '../runtime/context.ts';
import { readRollout, valuesOf, type Value } from '../sources/stages/record.ts';
import {
  AWAITS_ADMISSION,
  configStaging,
  isStaged,
  offerTo,
  ROLLED_BACK_COPY,
  versionOfValue,
  type Offer,
  type Staging,
} from '../sources/stages/staging.ts';
import { withContents } from '../sources/versions/contents.ts';
import { asFamilySource, familyKey, readLeanVersions } from '../sources/versions/observe.ts';
import { asksForVersions, schemeOf } from '../sources/versions/opt-in.ts';
import { KAPP_VERSIONED, SPINNAKER_VERSIONED } from '../sources/versions/scheme.ts';
import type { Version } from '../sources/versions/version.ts';
import type { Rule } from './rule.ts';
import { sharedContent } from './shape.ts';

/** Set where copies do not simply get the source's content: it is staged, or held. */
export interface StagedContent {
  staging: Staging;
  /** What a copy of this value holds. Undefined if its version is gone, or lacks a key of its list. */
  contentOf: (value: Value | undefined) => Content | undefined;
}

/** Each value is shaped once, however many targets get it. */
export function shapedContents(source: KubeObject, versions: Version[]): StagedContent['contentOf'] {
  const shaped = new Map<Value, Content | InputError>();
  return (value) => {
    const version = versionOfValue(versions, value);
    if (!value || !version) return undefined;
    const listing = withMetadata(source, { annotations: { [REPLICATE_KEYS]: value.keys } });
    const content = shaped.get(value) ?? orFault(() => sharedContent(listing, contentOf(version.object)));
    shaped.set(value, content);
    return content instanceof InputError ? undefined : content;
  };
}

/** The source, and what restrains it. Call it after the copies are read. */
export async function readStagedSource(
  context: Context,
  key: Key,
): Promise<{ source?: KubeObject; staged?: StagedContent }> {
  const { cluster, config } = context;
  const [source, found] = await Promise.all([cluster.get(key), readRollout(context, key, false)]);
  if (!source) return {};
  const record = found ?? (asksForStages(source) ? await readRollout(context, key, true) : undefined);
  const hold = annotation(source, HOLD);
  const isHeld =
    hold !== undefined && annotation(source, HOLD_COPIES) === hold && schemeOf(source) !== undefined;
  if (!isHeld && !isStaged(source, record)) return { source };
  const at = familyKey(config, key);
  const named = [hold, ...(record ? valuesOf(record.spec) : []).map(({ version }) => version)];
  const family = {
    key: at,
    source: asFamilySource(at, source),
    versions: await readLeanVersions(cluster, at),
  };
  const { versions } = await withContents(cluster, family, (name) => named.includes(name));
  return {
    source,
    staged: { staging: configStaging(source, versions, record), contentOf: shapedContents(source, versions) },
  };
}

/** The content for one namespace; undefined if what is there must stay. `isIntact`: it holds something that we wrote. */
export function contentFor(
  { staging, contentOf }: StagedContent,
  namespace: string,
  isIntact: boolean,
): Offer & { content?: Content } {
  const offer = offerTo(staging, [namespace]);
  return { ...offer, content: contentOf(offer.value ?? (isIntact ? undefined : offer.stable)) };
}

/** The rule for one copy, with the content that it may have. Copies inherit versioning, and never the rollout. */
export function stagedRule(
  rule: Rule,
  content: Content,
  copy: KubeObject | undefined,
  isRollback: boolean,
): Rule {
  const annotations = { ...rule.annotations };
  if (!parseFlag(annotations[SPINNAKER_VERSIONED] ?? '')) annotations[KAPP_VERSIONED] ??= '';
  const isUnchanged = copy !== undefined && isDeepStrictEqual(contentOf(copy), content);
  const keeps = (mark: string): boolean => isUnchanged && annotation(copy, mark) !== undefined;
  if (keeps(AWAITS_ADMISSION) || (isUnchanged && !asksForVersions(copy)))
    annotations[AWAITS_ADMISSION] = 'true';
  if (keeps(ROLLED_BACK_COPY) || (copy && !isUnchanged && isRollback)) annotations[ROLLED_BACK_COPY] = 'true';
  return { ...rule, content, annotations };
}
