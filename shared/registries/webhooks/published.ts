import * as z from 'zod';
import { ARTIFACT_PUBLISHED, type Draft, type Event } from '../../events/event.ts';
import { isPlainObject } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';
import { formatImage, isTag, parseImage, type Image } from '../../workloads/references/image.ts';
import { DOCKER_IMAGE, spinnakerArtifactSchema, type SpinnakerArtifact } from '../spinnaker-artifact.ts';

/** RFC 3339, read into epoch milliseconds. */
export const instantSchema = z.iso
  .datetime({ offset: true, error: 'must be a time such as 2026-01-31T09:00:00Z' })
  .transform(Date.parse);

/** An image that was pushed to a tag. */
export interface ImagePush {
  reference: string;
  tag: string;
  /** By the sender's clock, in epoch milliseconds; undefined if it did not say. */
  pushedAt?: number;
}

/** What a notification told us: the pushes in it, and why the rest of it moves nothing. */
export interface Notification {
  pushes: ImagePush[];
  ignored: string[];
}

export function ignoring(reason: string): Notification {
  return { pushes: [], ignored: [reason] };
}

export function mergeNotifications(all: Notification[]): Notification {
  return { pushes: all.flatMap(({ pushes }) => pushes), ignored: all.flatMap(({ ignored }) => ignored) };
}

/** Throws unless the text is an image reference. */
export function requireImage(text: string, origin: string): Image {
  const image = parseImage(text);
  if (image) return image;
  throw new InputError(
    `${origin}: "${text.slice(0, 300)}" is not an image; write one like example.com/web:1.4`,
  );
}

/** The manifests inside a multi-platform image come with no tag; the index that follows has it. */
export function pushOf(image: Image, pushedAt: number | undefined, tag = image.tag): Notification {
  const reference = formatImage(image);
  if (tag === undefined) return ignoring(`${reference} has no tag to follow`);
  return { pushes: [{ reference, tag, pushedAt }], ignored: [] };
}

function fromArtifact(artifact: SpinnakerArtifact, pushedAt: number | undefined): Notification {
  const { type, name, version = '', reference } = artifact;
  if (!type)
    throw new InputError(`${ARTIFACT_PUBLISHED}: type: is missing; for an image it is ${DOCKER_IMAGE}`);
  if (type !== DOCKER_IMAGE) return ignoring(`an Artifact follows ${DOCKER_IMAGE}, not ${type}`);
  const image = requireImage(reference ?? name ?? '', `${ARTIFACT_PUBLISHED}: reference`);
  if (name && requireImage(name, `${ARTIFACT_PUBLISHED}: name`).repository !== image.repository)
    throw new InputError(`${ARTIFACT_PUBLISHED}: reference: "${reference ?? ''}" is not an image of ${name}`);
  // Spinnaker's `version` holds a tag or a digest, whichever its trigger knew.
  const tag = image.tag ?? (isTag(version) ? version : undefined);
  const digest = image.digest ?? parseImage(`${image.name}@${version}`)?.digest;
  return pushOf({ ...image, digest, tag: image.digest ? image.tag : tag }, pushedAt, tag);
}

/** Reads `artifact.published`: one of Spinnaker's artifacts, a list of them, or `{artifacts: [...]}`. */
export function readPublished({ data, time }: Event): Notification {
  const pushedAt = parseInput(instantSchema.optional(), time, `${ARTIFACT_PUBLISHED}: time`);
  const given = isPlainObject(data) && 'artifacts' in data ? data.artifacts : data;
  const artifacts = Array.isArray(given)
    ? parseInput(z.array(spinnakerArtifactSchema), given, ARTIFACT_PUBLISHED)
    : [parseInput(spinnakerArtifactSchema, given, ARTIFACT_PUBLISHED)];
  return mergeNotifications(artifacts.map((artifact) => fromArtifact(artifact, pushedAt)));
}

/** The event that `readPublished` reads back as this push. */
export function publishedEvent({ reference, tag, pushedAt }: ImagePush): Draft {
  return {
    type: ARTIFACT_PUBLISHED,
    subject: reference,
    time: pushedAt === undefined ? undefined : new Date(pushedAt).toISOString(),
    data: { type: DOCKER_IMAGE, name: parseImage(reference)?.name, version: tag, reference },
  };
}
