import { isDeepStrictEqual } from 'node:util';
import { editableCopy, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD, label, withMetadata } from '../../kube/objects/metadata.ts';
import { setAt, stringAt, valueAt } from '../../kube/values/fields.ts';
import { resumeCommand } from '../../runtime/plan.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { sameTemplate } from '../../workloads/kinds.ts';
import {
  BOUND,
  isMarkName,
  readStamp,
  RELEASE,
  RESTARTED_FOR,
  sourceId,
  templateAnnotationPath,
} from '../../workloads/marks.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { configReadBy, withVersions } from '../../workloads/references/read-by-pods.ts';
import {
  imageReferences,
  ObjectReferences,
  type Reference,
  repoint,
} from '../../workloads/references/references.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { type BindingInputs, moves } from '../decisions/decision.ts';
import { containersDigest } from '../decisions/release.ts';
import { mergedListOf } from '../plans/rewrite.ts';
import { bindObject } from '../plans/workload.ts';

const STAMPS = [BOUND, RESTARTED_FOR];

/** A write that changes no template and no reference is left to `bind`, with its `settle` and its waves. */
export function changesBindings(object: KubeObject, old: KubeObject, rules: TemplateRule[]): boolean {
  const values = (one: KubeObject): string[] => [
    ...new ObjectReferences(one, rules).names,
    ...imageReferences(one).map(({ value }) => value),
  ];
  return !sameTemplate(object, old) || !isDeepStrictEqual(values(object), values(old));
}

/** `kubectl replace` drops all our marks at once. They are carried over, or it would end a rollback. */
export function withMarksOf(old: KubeObject | undefined, object: KubeObject): KubeObject {
  const marksOn = (one: KubeObject): [string, string][] =>
    Object.entries(one.metadata.labels ?? {}).filter(([name]) => isMarkName(name));
  const paths = STAMPS.map((name) => templateAnnotationPath(object, name));
  if (!old || marksOn(object).length > 0 || paths.some((path) => stringAt(object, path))) return object;
  const carried = structuredClone(withMetadata(object, { labels: Object.fromEntries(marksOn(old)) }));
  for (const path of paths) setAt(carried, path, stringAt(old, path));
  return carried;
}

/** A manifest names the sources, and the stored object their versions. Applying it again must not undo that. */
export function keepingVersions(old: KubeObject | undefined, object: KubeObject): KubeObject {
  if (!old) return object;
  const [stamp, named] = [readStamp(old), configReadBy(old)];
  return withVersions(object, (id) =>
    named.has(id.replace(/\/.*/, `/${stamp[id] ?? ''}`)) ? stamp[id] : undefined,
  );
}

/** The same for images, while a pause keeps the binder from putting them back. */
export function keepingImages(
  old: KubeObject | undefined,
  object: KubeObject,
  isKept: (repository: string) => boolean,
): KubeObject {
  const bound = Object.values(old ? readStamp(old) : {});
  const kept = editableCopy(object);
  for (const field of imageReferences(object)) {
    const before = stringAt(old, field.path) ?? '';
    const { repository = '' } = parseImage(field.value) ?? {};
    if (bound.includes(before) && parseImage(before)?.repository === repository && isKept(repository))
      repoint(kept, field, before);
  }
  return kept;
}

/** An item of a list keyed by name stays its applier's under the new name, so that the applier can remove it. */
function renameOwnedItem(desired: KubeObject, field: Reference, target: string): void {
  const list = mergedListOf(field)?.map((step) => `f:${step}`);
  if (!list || field.value === target) return;
  const item = (name: string): string[] => ['fieldsV1', ...list, `k:${JSON.stringify({ name })}`];
  for (const entry of desired.metadata.managedFields ?? []) {
    const owned = valueAt(entry, item(field.value));
    if (owned === undefined) continue;
    setAt(entry, item(target), owned);
    setAt(entry, item(field.value), undefined);
  }
}

/** The object as it should be stored: bind's plan, run during the write, with the old object in view. */
export function planAdmission(
  object: KubeObject,
  old: KubeObject | undefined,
  inputs: BindingInputs,
): KubeObject {
  const { desired, decisions } = bindObject(object, inputs);
  // A write that makes a new template in any case needs no restart on top, and may tidy our marks.
  const rollingAnyway = !old || (!sameTemplate(object, old) && !sameTemplate(desired, old));
  const bound = rollingAnyway ? bindObject(object, inputs, true).desired : desired;
  if (!decisions.some(moves)) return bound;
  const admitted = structuredClone(bound);
  for (const { fields, target = '' } of decisions.filter((one) => moves(one) && !one.plainName))
    for (const field of fields) renameOwnedItem(admitted, field, target);
  return admitted;
}

/** What the writer must be told: their write succeeds, but the pods do not get what it says. */
export function overrides(object: KubeObject, old: KubeObject | undefined, inputs: BindingInputs): string[] {
  const { desired, decisions } = bindObject(object, inputs);
  const images = (one: KubeObject): string =>
    imageReferences(one)
      .map(({ value }) => value)
      .join();
  const hasNewImage = old !== undefined && images(desired) !== images(old);
  return decisions.flatMap(({ id, artifact, fields, target, reason }) => {
    if (reason === 'Released') return [];
    const asked = fields.find(
      ({ value }) => value !== target && (parseImage(value)?.tag ?? parseImage(value)?.digest),
    );
    if (artifact !== undefined)
      return asked && target
        ? `${asked.value} is replaced by ${target}, which the Artifact ${artifact} stands at; to choose the image, change that Artifact`
        : [];
    const source = inputs.families.find(
      (family) => family.source && sourceId(family.source.kind, family.key.name) === id,
    )?.source;
    const isHeld = source !== undefined && annotation(source, HOLD) !== undefined;
    return hasNewImage && isHeld && target
      ? `the new image gets ${target}, since ${id} is held; to end that: ${resumeCommand(source)}`
      : [];
  });
}

/** The writer expects a staged source to reach one target first, so is told of a workload that does not wait. */
export function releases(object: KubeObject, inputs: BindingInputs): string[] {
  return bindObject(object, inputs)
    .decisions.filter(({ reason }) => reason === 'Released')
    .map(
      ({ id, target = '' }) =>
        `${kindAndName(object)} gets ${target} at once, since its containers and ${id} were applied together; if it fails, the rollout halts`,
    );
}

/** A write may be the first that we see of a workload. Its containers are then compared with the stored ones. */
export function withLastRelease(
  old: KubeObject | undefined,
  object: KubeObject,
  inputs: BindingInputs,
): KubeObject {
  return old && inputs.stagings?.size && label(object, RELEASE) === undefined
    ? withMetadata(object, { labels: { [RELEASE]: containersDigest(old, inputs) } })
    : object;
}
