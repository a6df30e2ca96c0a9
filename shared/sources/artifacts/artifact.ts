import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { type Condition, conditionsOf } from '../../kube/objects/conditions.ts';
import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD } from '../../kube/objects/metadata.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { parseJson } from '../../kube/values/text.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { type ArtifactSpec, type Match, readSpec } from './spec.ts';

/** Why a reference became current. Each is also the reason of the Event that tells of it. */
export const MOVE_CAUSES = ['Pinned', 'Pushed', 'Held'] as const;

const time = z.string().meta({ format: 'date-time' });
const int64 = z.int().meta({ format: 'int64' });

const entrySchema = z.object({
  sequence: int64.describe('The number that `kube-ripple rollback --to` takes.'),
  reference: z.string().describe('The image.'),
  cause: z.enum(MOVE_CAUSES).describe('Why it became current.'),
  since: time.describe('When it became current.'),
  by: z.string().optional().describe('The field manager that pinned or held it.'),
});

const notedPushSchema = z.object({
  reference: z.string().describe('The image.'),
  tag: z.string().describe('The tag that it was pushed to.'),
  time: time.describe('When it was pushed, by the clock of the sender.'),
  seen: time.optional().describe('When we first heard of it.'),
});

const passedOverSchema = z.object({
  tag: z.string().describe('The tag that was pushed.'),
  why: z.string().describe('Why it was not taken.'),
});

export const artifactStatusSchema = z.object({
  reference: z.string().optional().describe('The image that workloads are bound to.'),
  sequence: int64.default(0).describe('Rises each time the reference changes.'),
  latest: z
    .string()
    .optional()
    .describe('What the spec asks for. It differs from the reference during a hold or a pause.'),
  ranBefore: z
    .string()
    .optional()
    .describe('What the workloads ran before the first reference, if they all ran the same.'),
  history: z.array(entrySchema).default([]).describe('The references so far, newest first.'),
  pushes: z
    .array(notedPushSchema)
    .default([])
    .describe('The best pushes that spec.follow matches, best first.'),
  ignorePushesUntil: time
    .optional()
    .describe('The last push that an earlier spec followed. One that is no newer is late.'),
  passedOver: z
    .array(passedOverSchema)
    .default([])
    .describe('The last pushes that spec.follow did not take, newest first.'),
  resolved: z.string().optional().describe('The pinned tag with its digest, under spec.resolveDigest.'),
  retryAfter: time.optional().describe('Until when the registry has asked not to be called.'),
});

export type ReferenceEntry = z.infer<typeof entrySchema>;
export type NotedPush = z.infer<typeof notedPushSchema>;
export type ArtifactStatus = z.infer<typeof artifactStatusSchema>;

/** An Artifact, read. */
export interface Artifact extends ArtifactSpec {
  object: KubeObject;
  status: ArtifactStatus;
}

export function isImageOf(repository: string | undefined, reference: string | undefined): boolean {
  return repository !== undefined && parseImage(reference ?? '')?.repository === repository;
}

/** What its status knows, as JSON, since a restore drops the status. It also tells other functions of a new reference. */
export const KNOWN = 'kube-ripple.dev/status';

/** The status; for an Artifact that has none yet, the one that it had in its backup. */
function statusOn(object: KubeObject): unknown {
  return (
    object.status ?? artifactStatusSchema.safeParse(parseJson(annotation(object, KNOWN) ?? '')).data ?? {}
  );
}

export function readArtifact(object: KubeObject): Artifact {
  return { object, ...readSpec(object), status: artifactStatusSchema.parse(statusOn(object)) };
}

export function oldestFirst(artifacts: Artifact[]): Artifact[] {
  const rank = ({ object: { metadata } }: Artifact): string =>
    `${metadata.creationTimestamp ?? ''} ${metadata.name}`;
  return [...artifacts].sort((one, other) => (rank(one) < rank(other) ? -1 : 1));
}

/** The one that workloads follow, of a namespace's Artifacts with one repository and one `match`. */
export function winnerFor(
  repository: string | undefined,
  artifacts: Artifact[],
  match?: Match,
): Artifact | undefined {
  return oldestFirst(artifacts).find(
    (artifact) =>
      repository !== undefined &&
      artifact.repository === repository &&
      isDeepStrictEqual(artifact.match, match),
  );
}

/** The pinned tag, if `spec.resolveDigest` asks for a digest that `spec.reference` lacks. */
export function tagToResolve({ pin = '', resolveDigest }: Artifact): string | undefined {
  const image = parseImage(pin);
  return resolveDigest && !image?.digest ? image?.tag : undefined;
}

/** What a pin stands for. Undefined while its digest is awaited. */
export function resolvedPin(artifact: Artifact): string | undefined {
  const { pin, status } = artifact;
  if (pin === undefined || tagToResolve(artifact) === undefined) return pin;
  return status.resolved?.startsWith(`${pin}@`) ? status.resolved : undefined;
}

export const LOOKED_UP = 'LookedUp';

export function lookUpCondition(object: KubeObject): Condition | undefined {
  return conditionsOf(object).find(({ type }) => type === LOOKED_UP);
}

/** A command on an Artifact that no workload follows would seem to work, and change nothing. */
export function refuseDuplicate({ object }: Artifact): void {
  const duplicate = conditionsOf(object).find(({ reason }) => reason === 'Duplicate');
  if (duplicate) throw new InputError(`${describeObject(object)}: ${duplicate.message ?? ''}`);
}

/** A copy with these fields of the status set. Undefined and empty lists remove theirs. */
export function withStatus(object: KubeObject, fields: Record<string, unknown>): KubeObject {
  const entries = Object.entries({ ...z.looseObject({}).parse(statusOn(object)), ...fields });
  const present = entries.filter(([, value]) =>
    Array.isArray(value) ? value.length > 0 : value !== undefined,
  );
  return { ...object, status: Object.fromEntries(present) };
}

/** During a hold, each further rollback goes one release further back, and never to the one that was rolled back. */
function previous({ object, status }: Artifact, history: ReferenceEntry[]): string | undefined {
  const hold = annotation(object, HOLD);
  const released = [
    ...new Set(history.filter(({ cause }) => cause !== 'Held').map(({ reference }) => reference)),
  ];
  if (hold !== undefined && hold === status.ranBefore && !released.includes(hold)) return undefined;
  if (hold !== undefined && released.includes(hold)) return released[released.indexOf(hold) + 1];
  return history.find(({ reference }) => reference !== status.reference && reference !== hold)?.reference;
}

/** The reference of history entry `to`; by default, the one before the current. */
export function referenceToHold(artifact: Artifact, to?: number): string {
  refuseDuplicate(artifact);
  const history = artifact.status.history.filter(({ reference }) =>
    isImageOf(artifact.repository, reference),
  );
  const { ranBefore } = artifact.status;
  // It is only the step before the first entry, so not once that has left the history.
  const reachesIt =
    history.at(-1)?.sequence === 1 &&
    ranBefore !== annotation(artifact.object, HOLD) &&
    isImageOf(artifact.repository, ranBefore);
  const found =
    to === undefined
      ? (previous(artifact, history) ?? (reachesIt ? ranBefore : undefined))
      : history.find(({ sequence }) => sequence === to)?.reference;
  if (found !== undefined) return found;
  const lack = to === undefined ? 'no earlier reference' : `no entry ${to} in its history`;
  const choices = history.map(({ sequence, reference }) => `\n  ${sequence}  ${reference}`).join('');
  throw new InputError(
    `${describeObject(artifact.object)} has ${lack}${choices && `; --to takes one of:${choices}`}`,
  );
}
