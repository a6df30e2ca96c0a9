import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD, withMetadata } from '../../kube/objects/metadata.ts';
import { setAt, stringAt, valueAt } from '../../kube/values/fields.ts';
import { resumeCommand } from '../../runtime/plan.ts';
import { sameTemplate } from '../../workloads/kinds.ts';
import { BOUND, isMarkName, RESTARTED_FOR, sourceId, templateAnnotationPath } from '../../workloads/marks.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { imageReferences, ObjectReferences, type Reference } from '../../workloads/references/references.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { moves, type BindingInputs } from '../decisions/decision.ts';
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
  for (const { fields, target = '' } of decisions.filter(moves))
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
  return decisions.flatMap(({ id, artifact, fields, target }) => {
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
