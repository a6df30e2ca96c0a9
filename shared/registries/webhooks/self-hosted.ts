import * as z from 'zod';
import { PUBSUB_MESSAGE, type Event } from '../../events/event.ts';
import { isPlainObject, stringAt, valueAt } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';
import { parseJson } from '../../kube/values/text.ts';
import { formatImage, isTag } from '../../workloads/references/image.ts';
import { readHostedWebhook } from './hosted.ts';
import {
  ignoring,
  instantSchema,
  mergeNotifications,
  pushOf,
  requireImage,
  type Notification,
} from './published.ts';

const MANIFEST = /^application\/vnd\.(docker\.distribution\.manifest\.|oci\.image\.(manifest|index)\.)/;

const distributionEventSchema = z.object({
  action: z.string(),
  target: z.object({ mediaType: z.string().optional() }),
});
const distributionPushSchema = z.object({
  timestamp: instantSchema,
  target: z.object({
    repository: z.string(),
    digest: z.string(),
    tag: z.string().optional(),
    url: z.string().optional(),
  }),
  request: z.object({ host: z.string().optional() }).optional(),
});

const harborResourcesSchema = z.object({
  resources: z.array(
    z.object({ resource_url: z.string(), digest: z.string().optional(), tag: z.string().optional() }),
  ),
});
const harborSchema = z.object({ occur_at: z.int().min(0).max(1e11), event_data: harborResourcesSchema });
const harborCloudEventSchema = z.object({ time: instantSchema, data: harborResourcesSchema });

function fromDistribution(event: unknown, origin: string): Notification {
  const { action, target: pushed } = parseInput(distributionEventSchema, event, origin);
  if (action !== 'push') return ignoring(`${action.slice(0, 40)} is not a push`);
  if (!MANIFEST.test(pushed.mediaType ?? '')) return ignoring('a blob is not an image');
  const { timestamp, target, request } = parseInput(distributionPushSchema, event, origin);
  const { repository, tag, digest, url = '' } = target;
  // Behind a proxy, or with `http.host` set, the two differ, and a workload may use either.
  const hosts = [request?.host ?? '', URL.canParse(url) ? new URL(url).host : ''].filter(Boolean);
  if (hosts.length === 0)
    throw new InputError(`${origin}: request.host: is missing, so the registry is not known`);
  const references = [...new Set(hosts)].map((host) =>
    formatImage({ name: `${host}/${repository}`, tag, digest }),
  );
  return mergeNotifications(
    references.map((reference) => pushOf(requireImage(reference, `${origin}: target`), timestamp)),
  );
}

/** One bad event must not cost the pushes that share its envelope. */
function fromEnvelope(events: unknown[]): Notification {
  return mergeNotifications(
    events.map((event, index) => {
      try {
        return fromDistribution(event, `events[${index}]`);
      } catch (error) {
        if (error instanceof InputError) return ignoring(error.message);
        throw error;
      }
    }),
  );
}

function fromHarbor({ resources }: z.infer<typeof harborResourcesSchema>, pushedAt: number): Notification {
  return mergeNotifications(
    resources.map(({ resource_url: url, digest, tag = '' }) => {
      const image = requireImage(url, 'Harbor: resource_url');
      // For a push by digest, Harbor puts the digest in `tag`.
      const whole = { name: image.name, tag: isTag(tag) ? tag : image.tag, digest: digest ?? image.digest };
      return pushOf(requireImage(formatImage(whole), 'Harbor: digest'), pushedAt);
    }),
  );
}

/** Reads a webhook of CNCF distribution, of Harbor in either of its formats, or of a hosted registry. */
export function readRegistryWebhook(body: unknown): Notification {
  const hosted = readHostedWebhook(body);
  if (hosted) return hosted;
  const { events, type } = isPlainObject(body) ? body : {};
  if (Array.isArray(events)) return fromEnvelope(events);
  if (typeof type !== 'string')
    throw new InputError(
      "the body is neither distribution's JSON (with events) nor Harbor's (with type)",
      'the JSON of Docker Hub, GHCR, Quay and ECR is also read',
    );
  if (type === 'harbor.artifact.pushed') {
    const { data, time } = parseInput(harborCloudEventSchema, body, 'Harbor');
    return fromHarbor(data, time);
  }
  if (type !== 'PUSH_ARTIFACT' && type !== 'pushImage') return ignoring(`${type.slice(0, 40)} is not a push`);
  const { event_data: data, occur_at: seconds } = parseInput(harborSchema, body, 'Harbor');
  return fromHarbor(data, seconds * 1000);
}

const ORIGIN = 'Artifact Registry message';

/** `digest` and `tag` are whole references. */
const messageSchema = z.object({
  action: z.string(),
  digest: z.string().optional(),
  tag: z.string().optional(),
});

function payloadOf({ data }: Event): unknown {
  return parseJson(Buffer.from(stringAt(data, ['message', 'data']) ?? '', 'base64').toString());
}

export function isFromArtifactRegistry(event: Event): boolean {
  return event.type === PUBSUB_MESSAGE && stringAt(payloadOf(event), ['action']) !== undefined;
}

/** Reads a message of the `gcr` topic. It holds no time, but Pub/Sub's stays the same through redeliveries. */
export function readArtifactRegistry(event: Event): Notification {
  const message = parseInput(messageSchema, payloadOf(event), ORIGIN);
  if (message.action !== 'INSERT') return ignoring(`${message.action.slice(0, 40)} is not a push`);
  const time = valueAt(event.data, ['message', 'publishTime']) ?? event.time;
  const pushedAt = parseInput(instantSchema.optional(), time, `${ORIGIN}: publishTime`);
  const tagged = message.tag ? requireImage(message.tag, `${ORIGIN}: tag`) : undefined;
  const exact = message.digest ? requireImage(message.digest, `${ORIGIN}: digest`) : tagged;
  if (!exact) throw new InputError(`${ORIGIN}: has neither digest nor tag`);
  if (tagged && tagged.repository !== exact.repository)
    throw new InputError(`${ORIGIN}: tag and digest name different repositories`);
  return pushOf({ ...exact, tag: tagged?.tag }, pushedAt);
}
