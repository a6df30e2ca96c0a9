// A workload with a policy of Keel's has no Artifact to keep what was pushed, so that is noted on the workload itself.
import * as z from 'zod';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, label, withMetadata } from '../../kube/objects/metadata.ts';
import { digest } from '../../kube/values/digest.ts';
import { valueAt } from '../../kube/values/fields.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Artifact } from '../../sources/artifacts/artifact.ts';
import { containerOf } from '../../sources/artifacts/claims.ts';
import { DIGEST_LABEL, IMAGE_UPDATES, labelFor } from '../../workloads/marks.ts';
import { hasKeelPolicy, readKeelSettings, type KeelField } from './settings.ts';

const updateSchema = z.object({
  repository: z.string(),
  /** What the container ran when this was noted. */
  from: z.string(),
  tag: z.string(),
  /** Stands for the image behind the tag: its digest, or else the push. */
  content: z.string().optional(),
});

export type ImageUpdate = z.infer<typeof updateSchema>;

/** One image field that follows a policy. */
export interface FollowedImage {
  field: KeelField;
  /** What it is due to get. */
  update?: ImageUpdate;
}

/** The label that keeps which image was last seen behind a container's tag, and its value for this one. */
export function imageBaseline(
  workload: KubeObject,
  field: KeelField,
  { tag, content }: Pick<ImageUpdate, 'tag' | 'content'>,
): { label: string; tagPart: string; value: string } {
  const tagPart = `${digest([field.image.repository, tag], 10)}.`;
  return {
    label: labelFor(DIGEST_LABEL, containerOf(workload, field)),
    tagPart,
    value: tagPart + digest(content, 10),
  };
}

/** A note is dropped once somebody has given the container another image. */
export function withUpdates(workload: KubeObject, fields: KeelField[]): FollowedImage[] {
  const written = label(workload, IMAGE_UPDATES) && parseJson(annotation(workload, IMAGE_UPDATES) ?? '');
  return fields.map((field) => {
    const update = updateSchema.safeParse(valueAt(written, [containerOf(workload, field)])).data;
    return update?.repository === field.image.repository && update.from === field.tag
      ? { field, update }
      : { field };
  });
}

/** The workload with exactly these notes. */
export function notingUpdates(workload: KubeObject, images: FollowedImage[]): KubeObject {
  const entries = images.flatMap(({ field, update }) =>
    update ? [[containerOf(workload, field), update] as const] : [],
  );
  const isAny = entries.length > 0;
  return withMetadata(workload, {
    labels: { [IMAGE_UPDATES]: isAny ? 'true' : undefined },
    annotations: { [IMAGE_UPDATES]: isAny ? JSON.stringify(Object.fromEntries(entries)) : undefined },
  });
}

/** For the binder. What is wrong with the annotations is told by the look-up. */
export function followedImages(
  workload: KubeObject,
  artifacts: Artifact[],
  compat: readonly string[],
): FollowedImage[] {
  const settings =
    compat.includes('keel') && hasKeelPolicy(workload)
      ? orFault(() => readKeelSettings(workload, artifacts))
      : undefined;
  return !settings || settings instanceof InputError ? [] : withUpdates(workload, settings.fields);
}
