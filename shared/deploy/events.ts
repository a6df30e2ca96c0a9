import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { Event } from '../events/event.ts';
import { durationSchema } from '../kube/values/duration.ts';
import { InputError, parseInput } from '../kube/values/input-error.ts';
import { flagSetting } from '../kube/values/setting.ts';
import { spinnakerArtifactSchema } from '../registries/spinnaker-artifact.ts';
import { dnsLabelSchema } from './app/app.ts';
import type { ManifestText } from './input/read.ts';
import { IMAGE_MATCHES } from './render/artifact-matcher.ts';
import { inputArtifactsSchema } from './render/object-artifacts.ts';

/** A request from further ahead would outrank every honest one until its time came. */
const MAX_CLOCK_LEAD_MS = 300_000;

const requestSchema = z
  .strictObject({
    app: dnsLabelSchema,
    namespace: dnsLabelSchema.default('default'),
    manifests: z.union([z.string(), z.array(z.unknown()), z.looseObject({})]).optional(),
    manifestArtifact: spinnakerArtifactSchema.optional(),
    manifestArtifacts: z.array(spinnakerArtifactSchema).max(20).default([]),
    artifacts: inputArtifactsSchema.default([]),
    requiredArtifacts: inputArtifactsSchema.default([]),
    enableArtifactBinding: flagSetting.default(true),
    imageMatch: z.enum(IMAGE_MATCHES).optional(),
    account: z.string().optional(),
    scheme: z.enum(['kapp', 'spinnaker']).default('kapp'),
    dryRun: flagSetting.default(false),
    delete: flagSetting.default(false),
    wait: flagSetting.default(false),
    timeout: durationSchema.refine((ms) => ms > 0, 'must be more than 0').optional(),
    rollbackOnFailure: flagSetting.default(false),
    strict: flagSetting.default(false),
  })
  .refine(
    (data) =>
      data.delete !== ((data.manifests ?? data.manifestArtifact ?? data.manifestArtifacts[0]) !== undefined),
    'give manifests, manifestArtifact or manifestArtifacts; or "delete": true and none of them',
  );

/** What an event asks for, and its place among the others. */
export type DeployEvent = z.output<typeof requestSchema> & { id: string; sentAt: number; sender?: string };

/** A request as it is kept between passes. What it fetched is kept too, so that every pass sees the same. */
const keptRequestSchema = z.object({
  data: z.looseObject({}),
  id: z.string(),
  sentAt: z.number(),
  sources: z.array(z.object({ name: z.string(), text: z.string() })),
});

export function toKept({ id, sentAt, timeout, ...data }: DeployEvent, sources: ManifestText[]): object {
  const manifests = data.delete ? undefined : [];
  const rest = { manifests, manifestArtifact: undefined, manifestArtifacts: [] };
  return {
    data: { ...data, ...rest, sender: undefined, timeout: timeout && `${timeout}ms` },
    id,
    sentAt,
    sources,
  };
}

export function fromKept(value: unknown): { requested: DeployEvent; sources: ManifestText[] } | undefined {
  const kept = keptRequestSchema.safeParse(value).data;
  const data = requestSchema.safeParse(kept?.data).data;
  return kept && data && { requested: { ...data, id: kept.id, sentAt: kept.sentAt }, sources: kept.sources };
}

function sentAt(time: string | undefined): number {
  const at = time === undefined ? Date.now() : Date.parse(time);
  if (Number.isNaN(at)) throw new InputError('time: must be an RFC 3339 time, such as 2030-01-31T12:00:00Z');
  if (at > Date.now() + MAX_CLOCK_LEAD_MS)
    throw new InputError("time: is in the future; check the sender's clock");
  return at;
}

export function readDeployRequest(event: Event): DeployEvent {
  const data = parseInput(requestSchema, event.data, 'data');
  return {
    ...data,
    id: JSON.stringify([event.source, event.id ?? randomUUID()]),
    sentAt: sentAt(event.time),
    sender: event.source,
  };
}

const objectSchema = z.object({
  bucket: z.string(),
  name: z.string(),
  generation: z.union([z.string().regex(/^\d+$/), z.int()]),
  timeCreated: z.string().optional(),
  metadata: z.record(z.string(), z.string()).nullish(),
});

/** The object `NAMESPACE/APP.yaml` is that app's manifests. Undefined for any other object. */
export function readUpload(event: Event): DeployEvent | undefined {
  const { bucket, name, generation, timeCreated, metadata } = parseInput(objectSchema, event.data, 'data');
  const [, namespace, app] = /^([^/]+)\/([^/]+)\.(?:ya?ml|json)$/.exec(name) ?? [];
  if (!app) return undefined;
  const id = `gs://${bucket}/${name}#${generation}`;
  const data = {
    app,
    namespace,
    scheme: metadata?.scheme,
    manifestArtifact: { type: 'gcs/object', reference: id },
  };
  return {
    ...parseInput(requestSchema, data, id),
    id,
    sentAt: sentAt(timeCreated ?? event.time),
    sender: id,
  };
}
