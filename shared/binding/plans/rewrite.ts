import { editableCopy, type KubeObject } from '../../kube/objects/kube-object.ts';
import { type Entries, withMetadata } from '../../kube/objects/metadata.ts';
import { digest } from '../../kube/values/digest.ts';
import { listAt, type Path, setAt, stringAt, valueAt } from '../../kube/values/fields.ts';
import { kindOf } from '../../workloads/kinds.ts';
import {
  BOUND_LABEL,
  boundLabelValue,
  labelFor,
  readStamp,
  RELEASE,
  RESTARTED_FOR,
  SEEN_LABEL,
  SEEN_TEMPLATE,
  templateAnnotationPath,
  writeStamp,
} from '../../workloads/marks.ts';
import { type Reference, repoint } from '../../workloads/references/references.ts';
import { type Decision, moves } from '../decisions/decision.ts';
import { portableLabel, templateDigest } from '../decisions/staleness.ts';

/** Lists that Kubernetes merges by name, so that a re-apply adds the plain name beside the bound one. */
const MERGED_BY_NAME = ['imagePullSecrets', 'secrets'];

export function mergedListOf({ path }: { path: Path }): Path | undefined {
  return MERGED_BY_NAME.includes(String(path.at(-3))) && path.at(-1) === 'name'
    ? path.slice(0, -2)
    : undefined;
}

/** Of the entries that now have one name, the one that the author has just placed stays. */
function mergeDuplicates(desired: KubeObject, moved: Decision[]): void {
  const indexOf = ({ path }: Reference): number => Number(path.at(-2));
  const twins = moved.flatMap(({ id, fields }) => {
    const isPlain = ({ value }: Reference): number => Number(id.endsWith(`/${value}`));
    const listed = fields.filter(mergedListOf).sort((one, other) => isPlain(other) - isPlain(one));
    const lists = listed.map((field) => mergedListOf(field)?.join());
    return listed.filter((_, index) => lists.indexOf(lists[index]) !== index);
  });
  for (const twin of twins.sort((one, other) => indexOf(other) - indexOf(one)))
    listAt(desired, twin.path.slice(0, -2)).splice(indexOf(twin), 1);
}

/** Entries of sources that the workload no longer uses go. Their labels go with them. */
function restamp(desired: KubeObject, decisions: Decision[]): void {
  const before = readStamp(desired);
  const entries = decisions.flatMap(({ id, target, sequence, forget }): [string, string][] => {
    const value = sequence === undefined ? before[id] : target;
    return forget || value === undefined ? [] : [[id, value]];
  });
  writeStamp(desired, Object.fromEntries(entries));
  const kept = decisions.filter(({ forget }) => !forget).map(({ id }) => labelFor(BOUND_LABEL, id));
  for (const name of Object.keys(desired.metadata.labels ?? {}))
    if (name.startsWith(BOUND_LABEL) && !kept.includes(name))
      setAt(desired, ['metadata', 'labels', name], undefined);
}

function relabel(desired: KubeObject, decisions: Decision[]): void {
  const stamp = readStamp(desired);
  const set = (prefix: string, id: string, value: string | undefined): void =>
    setAt(desired, ['metadata', 'labels', labelFor(prefix, id)], value);
  for (const { id, target, sequence } of decisions) {
    if (target !== undefined && sequence !== undefined && stamp[id] === target)
      set(BOUND_LABEL, id, boundLabelValue(sequence, target));
  }
}

/** A baseline outlives a missing or paused source, so that the change is seen when that ends. It goes with the reference. */
function withBaselines(desired: KubeObject, decisions: Decision[], stillRead?: string[]): KubeObject {
  const { labels: before = {} } = desired.metadata;
  const labels: Entries = Object.fromEntries(
    Object.keys(before).flatMap((name) => (name.startsWith(SEEN_LABEL) ? [[name, undefined]] : [])),
  );
  const note = (id: string, value: string | undefined, portable: string | undefined): void =>
    void Object.assign(labels, { [labelFor(SEEN_LABEL, id)]: value, [portableLabel(id)]: portable });
  const keep = (id: string): void => note(id, before[labelFor(SEEN_LABEL, id)], before[portableLabel(id)]);
  stillRead?.forEach(keep);
  const others: Entries = {};
  for (const { id, seen, state } of decisions) {
    if (seen?.label) others[seen.label] = seen.value;
    else if (!seen && state === 'blocked') keep(id);
    else note(id, seen?.value, seen?.portable);
  }
  const template = templateDigest(desired);
  // The loss of the last mark beside an unchanged template would look like a replace, whose marks are put back.
  const hasBaseline =
    Object.values(labels).some((value) => value !== undefined) ||
    (stillRead && before[SEEN_TEMPLATE] === template);
  return withMetadata(desired, {
    labels: { ...labels, ...others, [SEEN_TEMPLATE]: hasBaseline ? template : undefined },
  });
}

/** Like a baseline, they outlive a source that is missing or paused. */
function withReleases(desired: KubeObject, decisions: Decision[]): KubeObject {
  const isInDoubt = decisions.some(({ state, releaseLabels }) => state === 'blocked' && !releaseLabels);
  const stale = Object.keys(desired.metadata.labels ?? {}).filter(
    (name) => !isInDoubt && name.startsWith(RELEASE),
  );
  const labels: Entries = Object.fromEntries(stale.map((name) => [name, undefined]));
  for (const { releaseLabels } of decisions) Object.assign(labels, releaseLabels);
  return withMetadata(desired, { labels });
}

/** An Argo Rollout that takes its template from a Deployment may have none of its own. It has a field for restarts. */
export function restartFieldOf(object: KubeObject): Path | undefined {
  return valueAt(object, ['spec', 'workloadRef']) ? kindOf(object)?.restartField : undefined;
}

/**
 * The object with every decision carried out. The pod template changes only if a field must move or the pods must
 * restart, or if `rollingAnyway`: our marks alone never start a rollout.
 */
export function rewrite(
  object: KubeObject,
  decisions: Decision[],
  rollingAnyway = false,
  stillRead?: string[],
): KubeObject {
  const desired = editableCopy(object);
  const moved = decisions.filter(moves);
  const restarts = decisions.some(({ seen }) => seen?.changed);
  const rolls = moved.length > 0 || restarts || rollingAnyway;
  for (const { fields, target, plainName = target } of rolls ? decisions : []) {
    if (target === undefined || plainName === undefined) continue;
    for (const field of fields.filter(({ value, written = value }) => written !== plainName))
      repoint(desired, field, plainName);
  }
  mergeDuplicates(desired, moved);
  if (restarts && !rollingAnyway && !restartFieldOf(object)) {
    const path = templateAnnotationPath(object, RESTARTED_FOR);
    // Chained, so that content which comes back still makes a new template.
    setAt(desired, path, digest([stringAt(object, path), decisions.map(({ seen }) => seen?.value)], 12));
  }
  if (rolls) restamp(desired, decisions);
  relabel(desired, decisions);
  return withReleases(withBaselines(desired, decisions, stillRead), decisions);
}
