import * as z from 'zod';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD } from '../../kube/objects/metadata.ts';
import { matchesSelector } from '../../kube/objects/selector.ts';
import { digest } from '../../kube/values/digest.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { matchesGlob } from '../../kube/values/globs.ts';
import { parseJson } from '../../kube/values/text.ts';
import { isAbove, matchesRule, ORDERS, RULE_KINDS, type TagRule } from '../../registries/tag-rule.ts';
import { readStamp, sourceId } from '../../workloads/marks.ts';
import { isSameImage, parseImage } from '../../workloads/references/image.ts';
import { imageReferences, type Reference } from '../../workloads/references/references.ts';
import { ROLLED_BACK_COPY } from '../stages/staging.ts';
import { type Artifact, isImageOf, oldestFirst, winnerFor } from './artifact.ts';

/** On a copy, which is pinned: the rule of its source, as JSON. */
export const COPIED_RULE = 'kube-ripple.dev/copied-rule';

const ruleSchema = z.object({
  by: z.enum(RULE_KINDS),
  value: z.string().max(256),
  suffix: z.string().optional(),
  order: z.enum(ORDERS).optional(),
});

/** The image fields of one workload that follow one Artifact. */
export interface Claim {
  artifact: Artifact;
  /** What our marks on the workload call it. */
  id: string;
  fields: Reference[];
  /** Those that would follow, but run a higher version. */
  ahead: Reference[];
}

/** Artifacts of one repository have ids of their own as far as their `match` differs. */
export function imageId({ repository = '', match }: Artifact): string {
  return sourceId('image', match ? `${repository}#${digest(match, 6)}` : repository);
}

/** The name of the container, or the volume, that has this image field. */
export function containerOf(workload: KubeObject, { path }: Reference): string {
  const item = path.slice(0, path.findLastIndex((step) => typeof step === 'number') + 1);
  return stringAt(workload, [...item, 'name']) ?? '';
}

export const tagOf = (image = ''): string => parseImage(image)?.tag ?? '';

function ruleOf({ rule, object }: Artifact): TagRule | undefined {
  return rule ?? ruleSchema.safeParse(parseJson(annotation(object, COPIED_RULE) ?? '')).data;
}

/**
 * Whether the Artifact's image would take this one down, though nobody has asked for that. A pin asks for it; a hold
 * does, within the rule; and so does an Artifact that goes back from an image that it gave out itself.
 */
export function isAhead(artifact: Artifact, workload: KubeObject, image: string): boolean {
  const { object, pin, status } = artifact;
  const [rule, tag, offered] = [ruleOf(artifact), tagOf(image), tagOf(status.reference)];
  if ((pin && !rule) || !offered || !isAbove(rule, tag, offered)) return false;
  const isInRule = rule !== undefined && matchesRule(rule, tag);
  if (isInRule && annotation(object, HOLD) === status.reference) return false;
  const stamped = readStamp(workload)[imageId(artifact)];
  if (!isSameImage(image, stamped)) return true;
  // A copy also goes down if its source comes from an old backup.
  const goesBack = status.history.some(({ reference }) => reference === stamped) && !(pin && isInRule);
  return !goesBack && annotation(object, ROLLED_BACK_COPY) === undefined;
}

function fieldsFor(artifact: Artifact, workload: KubeObject, images: Reference[]): Reference[] {
  const { tags, containers, workloadSelector = {} } = artifact.match ?? {};
  if (!matchesSelector(workloadSelector, workload.metadata.labels)) return [];
  const fields = images.filter(
    (field) =>
      isImageOf(artifact.repository, field.value) &&
      (containers?.some((name) => matchesGlob(name, containerOf(workload, field))) ?? true),
  );
  // What we wrote stays ours, though a hold or a digest may fit no pattern.
  const stamped = readStamp(workload)[imageId(artifact)];
  const where = (fits: (tag: string | undefined) => boolean): Reference[] =>
    fields.filter(({ value }) => value === stamped || fits(parseImage(value)?.tag));
  if (tags !== undefined) return where((tag) => matchesGlob(tags, tag ?? 'latest'));
  // Two tags in one Pod are two programs that share a repository.
  const rule = ruleOf(artifact);
  const distinct = new Set(fields.flatMap(({ value }) => parseImage(value)?.tag ?? []));
  if (distinct.size < 2 || (artifact.pin && !rule)) return fields;
  return where((tag) => tag === undefined || (rule !== undefined && matchesRule(rule, tag)));
}

/** Each field follows one Artifact: one with a `match` before one without, and then the oldest. */
export function matchesOn(workload: KubeObject, artifacts: Artifact[]): Claim[] {
  let free = imageReferences(workload);
  const named = new Set(free.map(({ value }) => parseImage(value)?.repository));
  const rivals = artifacts.filter(({ repository }) => named.has(repository));
  return oldestFirst(rivals)
    .filter((artifact) => winnerFor(artifact.repository, rivals, artifact.match) === artifact)
    .sort((one, other) => Number(!one.match) - Number(!other.match))
    .flatMap((artifact) => {
      const fields = fieldsFor(artifact, workload, imageReferences(workload)).flatMap(({ path }) =>
        free.filter((field) => field.path.join() === path.join()),
      );
      free = free.filter((field) => !fields.includes(field));
      const ahead = fields.filter(({ value }) => isAhead(artifact, workload, value));
      const following = fields.filter((field) => !ahead.includes(field));
      return fields.length > 0 ? [{ artifact, id: imageId(artifact), fields: following, ahead }] : [];
    });
}

/** Those with a field that follows. */
export function claimsOn(workload: KubeObject, artifacts: Artifact[]): Claim[] {
  return matchesOn(workload, artifacts).filter(({ fields }) => fields.length > 0);
}
