import type { ResourceId } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { label, withMetadata, type Entries } from '../../kube/objects/metadata.ts';
import { patchIfChanged, type Patch } from '../../kube/objects/write.ts';
import { earliest, type Plan, type Problem } from '../../runtime/plan.ts';
import { formatImage } from '../../workloads/references/image.ts';
import type { KeelField } from './settings.ts';
import { imageBaseline, notingUpdates, type FollowedImage, type ImageUpdate } from './updates.ts';

/** What a push or a poll has told about one field. */
export interface Heard extends Pick<ImageUpdate, 'tag' | 'content'> {
  /** A push is news in itself. The first answer of a poll is only a baseline. */
  pushed?: boolean;
}

export interface KeelWorkload {
  resource: ResourceId;
  object: KubeObject;
  images: (FollowedImage & { heard?: Heard })[];
  problems: Problem[];
  nextPoll?: number;
}

/** Whether the pods have missed a new image behind the tag that they run. */
export function needsRestart(object: KubeObject, field: KeelField, heard: Heard): boolean {
  const { label: name, tagPart, value } = imageBaseline(object, field, heard);
  const recorded = label(object, name);
  if (heard.content === undefined || heard.tag !== field.tag || recorded === value) return false;
  return heard.pushed === true || recorded?.startsWith(tagPart) === true;
}

function planWorkload({ resource, object, images }: KeelWorkload): Patch[] {
  if (!images.some(({ heard }) => heard)) return [];
  const labels: Entries = {};
  const due = images.map(({ field, update, heard }): FollowedImage => {
    if (!heard) return { field, update };
    const { tag, content } = heard;
    if (tag !== field.tag || needsRestart(object, field, heard))
      return { field, update: { repository: field.image.repository, from: field.tag, tag, content } };
    const baseline = imageBaseline(object, field, heard);
    if (content !== undefined) labels[baseline.label] = baseline.value;
    return { field };
  });
  const news = due.flatMap(({ field, update }) =>
    update ? formatImage({ name: field.image.name, tag: update.tag }) : [],
  );
  const summary =
    news.length > 0 ? `by keel.sh/policy, note ${news.join(', ')}` : 'note the image behind its tag';
  return patchIfChanged({
    resource,
    object,
    desired: withMetadata(notingUpdates(object, due), { labels }),
    summary,
  });
}

/** It only notes what each workload is due to get, so no pause stops it. `bind` makes the change. */
export function planKeel(workloads: KeelWorkload[]): Plan {
  return {
    writes: workloads.flatMap(planWorkload),
    statuses: workloads.flatMap(({ problems }) => problems),
    requeueAt: earliest(workloads.map(({ nextPoll }) => nextPoll)),
    // Two pushes that race would each put their own tag back, if they went round again.
    final: workloads.some(({ images }) => images.some(({ heard }) => heard?.pushed)),
  };
}
