import { type Decision, keysReadBy } from '../../../shared/binding/decisions/decision.ts';
import type { ReferrerPlan } from '../../../shared/binding/plans/referrer.ts';
import { restartFieldOf } from '../../../shared/binding/plans/rewrite.ts';
import { sameContent } from '../../../shared/kube/objects/content.ts';
import { identify, type KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { ARTIFACTS, CRON_JOBS, DAEMON_SETS } from '../../../shared/kube/objects/resources.ts';
import { numberAt, type Path, stringAt, valueAt } from '../../../shared/kube/values/fields.ts';
import { listed } from '../../../shared/kube/values/text.ts';
import { parseVersionName, stemOf } from '../../../shared/sources/versions/scheme.ts';
import { podTemplatePath, sameTemplate } from '../../../shared/workloads/kinds.ts';
import {
  BIND,
  readStamp,
  RESTARTED_FOR,
  sourceId,
  templateAnnotationPath,
} from '../../../shared/workloads/marks.ts';
import {
  ObjectReferences,
  type Reference,
  repoint,
} from '../../../shared/workloads/references/references.ts';
import type { TemplateRule } from '../../../shared/workloads/references/template-rules.ts';
import { type Remarked, remarkOn, type Roll } from './report.ts';

/** A ConfigMap, Secret or Artifact whose value would differ afterwards. */
export interface Moved {
  before?: KubeObject;
  after?: KubeObject;
  /** Either of the two. */
  object: KubeObject;
}

/** One referrer, as it is and as it would be. */
export interface Comparison {
  before?: ReferrerPlan;
  after: ReferrerPlan;
  /** As its manifest leaves it, if that changes it. */
  applied?: KubeObject;
  /** The sources of its namespace that would move. */
  moved: Moved[];
  rules: TemplateRule[];
}

const describeMove = (id: string, value: string): string =>
  id.startsWith('image/') ? `it gets ${value}` : `${id} becomes ${value}`;

/** Those that it would get without the manifests too are no doing of theirs. */
function causesOf({ before, after }: Comparison): Map<string, string> {
  const path = restartFieldOf(after.object) ?? templateAnnotationPath(after.object, RESTARTED_FOR);
  const hasRestarted = before && stringAt(before.object, path) !== stringAt(after.object, path);
  const causes = after.decisions.flatMap(({ id, value, seen }): [string, string][] => {
    const earlier = before?.decisions.find((one) => one.id === id);
    const stamped = readStamp(after.object)[id];
    if (seen && stamped === undefined)
      return hasRestarted && seen.value !== earlier?.seen?.value ? [[id, `${id} changes`]] : [];
    const isOurs = stamped === value || earlier?.fields.length;
    if (!isOurs || value === earlier?.value || value === earlier?.target) return [];
    return [[id, describeMove(id, value)]];
  });
  return new Map(causes);
}

function podsOf(object: KubeObject, isNew: boolean): Pick<Roll, 'pods' | 'note'> {
  const spec = (...path: string[]): unknown => valueAt(object, ['spec', ...path]);
  const none = (note: string): Pick<Roll, 'pods' | 'note'> => ({ pods: 0, note });
  if (isNew) return none('it is new');
  if (!podTemplatePath(object)) return none('it has no pods');
  if (object.kind === CRON_JOBS.kind) return none('from its next Job');
  if (spec('paused') === true) return none('its rollouts are paused');
  if (spec('updateStrategy', 'type') === 'OnDelete') return none('its strategy is OnDelete');
  if (object.kind === DAEMON_SETS.kind)
    return { pods: numberAt(object, ['status', 'desiredNumberScheduled']) ?? 0 };
  const partition = numberAt(object, ['spec', 'updateStrategy', 'rollingUpdate', 'partition']) ?? 0;
  const pods = Math.max(0, (numberAt(object, ['spec', 'replicas']) ?? 1) - partition);
  return partition > 0 ? { pods, note: `its partition is ${partition}` } : { pods };
}

/** Whether the manifest changes the pod template in more than the names that we bind. */
function editsTemplate({ before, after, applied }: Comparison): boolean {
  if (!before || !applied || sameTemplate(before.object, after.object)) return false;
  const rebound = structuredClone(applied);
  for (const { id, fields } of after.decisions) {
    const bound = before.decisions.find((one) => one.id === id)?.value;
    const isPlain = (path: Path): boolean => stringAt(applied, path) !== stringAt(after.object, path);
    for (const field of fields)
      if (bound && isPlain(field.path) && stringAt(applied, field.path)) repoint(rebound, field, bound);
  }
  return !sameTemplate(before.object, rebound);
}

/** A re-apply puts the plain names back, and `bind` the versions. */
export function isReboundOnly({ before, after, applied }: Comparison): boolean {
  return Boolean(
    before && applied && !sameTemplate(before.object, applied) && sameTemplate(before.object, after.object),
  );
}

export function rollOf(comparison: Comparison, hasAdmit: boolean): Roll | undefined {
  const { before, after } = comparison;
  const isNew = !before && podTemplatePath(after.object) !== undefined;
  const causes = [...causesOf(comparison).values()];
  if (editsTemplate(comparison)) causes.unshift('its manifest changes its pod template');
  if (isReboundOnly(comparison) && !hasAdmit)
    causes.push('the apply undoes its binding, so it rolls twice for no change; admit prevents that');
  if (causes.length === 0 && !isNew) return undefined;
  return { ...identify(after.object), ...podsOf(after.object, isNew), causes };
}

/** The fields that name a source or one of its versions. */
export function fieldsNaming(object: KubeObject, source: KubeObject, rules: TemplateRule[]): Reference[] {
  const { name } = source.metadata;
  if (source.kind === ARTIFACTS.kind) return [];
  return new ObjectReferences(object, rules)
    .to(source)
    .filter(({ value }) => value === name || parseVersionName(value)?.stem === stemOf(name));
}

function decisionAbout(
  { decisions }: ReferrerPlan,
  { kind, metadata: { name } }: KubeObject,
): Decision | undefined {
  return decisions.find(({ id, artifact }) =>
    kind === ARTIFACTS.kind ? artifact === name : id === sourceId(kind, name),
  );
}

/** The keys that these fields read, if they stay as they are. */
function unchangedKeysRead(fields: Reference[], { before, after }: Moved): string[] | undefined {
  const keys = keysReadBy(fields);
  return keys?.length && before && after && sameContent(before, after, keys) ? keys : undefined;
}

function whySpared(
  { after, rules }: Comparison,
  source: Moved,
): Pick<Remarked, 'reason' | 'message'> | undefined {
  const decision = decisionAbout(after, source.object);
  const fields = fieldsNaming(after.object, source.object, rules);
  if (!decision && fields.length === 0) return undefined;
  if (decision && decision.state !== 'current')
    return { reason: decision.reason, message: decision.message ?? decision.state };
  const keys = unchangedKeysRead(fields, source);
  if (keys) return { reason: 'KeysUnchanged', message: `it reads only ${listed(keys)}` };
  if (after.mode.name === 'off') return { reason: 'NotBound', message: after.mode.because };
  if (decision) return { reason: 'Current', message: decision.message ?? 'it keeps what it has' };
  if (!source.after) return { reason: 'SourceGone', message: 'running pods keep what they have' };
  if (!podTemplatePath(after.object) || fields.every(({ path }) => path.includes('imagePullSecrets')))
    return { reason: 'ReadsLive', message: 'no running pod holds it' };
  return {
    reason: 'NotVersioned',
    message: `it is not versioned, so pods get it when they next start; to restart them, set ${BIND}: restart`,
  };
}

/** For a referrer that does not roll: each moving source that it reads, and why that leaves it alone. */
export function sparedOf(comparison: Comparison): Remarked[] {
  return comparison.moved.flatMap((source) => {
    const why = whySpared(comparison, source);
    const id = sourceId(source.object.kind, source.object.metadata.name);
    return why ? remarkOn(comparison.after.object, why.reason, `${id}: ${why.message}`) : [];
  });
}
