import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PUBSUB_MESSAGE } from '../../shared/events/event.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { publishedEvent, readPublished } from '../../shared/registries/webhooks/published.ts';
import {
  isFromArtifactRegistry,
  readArtifactRegistry,
  readRegistryWebhook,
} from '../../shared/registries/webhooks/self-hosted.ts';
import { at, distributionEvent, gcrMessage, PUBLISHED, sha } from '../support/artifacts.ts';

const WEB = 'registry.example.com/team/web';
const DIGEST = sha(1);
const PUSH = { reference: `${WEB}:main@${DIGEST}`, tag: 'main', pushedAt: Date.parse(at(1)) };

const published = (data, time = at(1)) => readPublished({ type: PUBLISHED, time, data });
const image = (fields) => ({ type: 'docker/image', name: WEB, ...fields });
const gcr = (payload) =>
  readArtifactRegistry({ type: PUBSUB_MESSAGE, time: at(9), data: gcrMessage(payload, at(1)) });
const distribution = (...events) => readRegistryWebhook({ events: events.map(distributionEvent) });
const resources = (tag) => ({
  resources: [{ digest: DIGEST, tag, resource_url: `${WEB}${tag === DIGEST ? '@' : ':'}${tag}` }],
});
const harbor = (type, tag = 'main') =>
  readRegistryWebhook({ type, occur_at: PUSH.pushedAt / 1000, event_data: resources(tag) });
const LIST = 'application/vnd.docker.distribution.manifest.list.v2+json';

test.each([
  ['Artifact Registry', () => gcr({ action: 'INSERT', digest: `${WEB}@${DIGEST}`, tag: `${WEB}:main` })],
  ['distribution', () => distribution({ tag: 'main' })],
  ['distribution, a manifest list', () => distribution({ tag: 'main', mediaType: LIST })],
  [
    'distribution, an index',
    () => distribution({ tag: 'main', mediaType: 'application/vnd.oci.image.index.v1+json' }),
  ],
  [
    'distribution, in a zone',
    () => distribution({ tag: 'main', timestamp: '2025-01-01T02:00:01.000000123+02:00' }),
  ],
  [
    'distribution, beside a broken event',
    () => distribution({ tag: 'x', timestamp: 'noon' }, { tag: 'main' }),
  ],
  ['Harbor', () => harbor('PUSH_ARTIFACT')],
  ['an old Harbor', () => harbor('pushImage')],
  [
    "Harbor's CloudEvent",
    () => readRegistryWebhook({ type: 'harbor.artifact.pushed', time: at(1), data: resources('main') }),
  ],
  ['Spinnaker JSON', () => published(image({ reference: PUSH.reference, version: null }))],
  [
    'Spinnaker JSON, the digest as version',
    () => published(image({ reference: `${WEB}:main`, version: DIGEST })),
  ],
  ['a list of artifacts', () => published([{ type: 'gcs/object' }, image({ reference: PUSH.reference })])],
  ['a Spinnaker trigger', () => published({ artifacts: [image({ reference: PUSH.reference })] })],
  ['our own event', () => readPublished(publishedEvent(PUSH))],
])('a push has its tag, its digest and its time: %s', (_, read) => {
  expect(read().pushes).toEqual([PUSH]);
});

test("a published artifact's reference is bound as it was given, and its version is the tag", () => {
  expect(published(image({ reference: `${WEB}@${DIGEST}`, version: 'main' })).pushes).toEqual([
    { ...PUSH, reference: `${WEB}@${DIGEST}` },
  ]);
  expect(published(image({ version: 'main' })).pushes).toEqual([{ ...PUSH, reference: `${WEB}:main` }]);
});

test('a registry behind a proxy is followed under both of its hosts', () => {
  const { pushes } = distribution({
    tag: 'main',
    host: 'inner:5000',
    url: 'https://registry.example.com/v2/x',
  });
  expect(pushes.map(({ reference }) => reference)).toEqual([
    `inner:5000/team/web:main@${DIGEST}`,
    PUSH.reference,
  ]);
});

test.each([
  ['a pull', () => distribution({ action: 'pull', tag: 'main' }), /pull is not a push/],
  ['a deletion', () => distribution({ action: 'delete', mediaType: undefined }), /delete is not a push/],
  ['a blob', () => distribution({ mediaType: 'application/octet-stream' }), /blob/],
  ['a manifest inside an index', () => distribution({}), /no tag/],
  [
    "Artifact Registry's deletion",
    () => gcr({ action: 'DELETE', tag: `${WEB}:main` }),
    /DELETE is not a push/,
  ],
  [
    "Artifact Registry's untagged upload",
    () => gcr({ action: 'INSERT', digest: `${WEB}@${DIGEST}` }),
    /no tag/,
  ],
  ["Harbor's pull", () => harbor('PULL_ARTIFACT'), /not a push/],
  ["Harbor's deletion", () => harbor('harbor.artifact.deleted'), /not a push/],
  ["Harbor's push by digest", () => harbor('PUSH_ARTIFACT', DIGEST), /no tag/],
  [
    'an artifact of another type',
    () => published({ type: 'gcs/object', name: 'gs://a/b' }),
    /not gcs\/object/,
  ],
])('%s moves nothing, and says why', (_, read, reason) => {
  expect(read()).toEqual({ pushes: [], ignored: [expect.stringMatching(reason)] });
});

test.each([
  [() => published({ name: WEB }), /type: is missing/],
  [() => published(image({ reference: 'Not An Image' })), /reference: "Not An Image" is not an image/],
  [() => published(image({ reference: 'other.example.com/web:main' })), /is not an image of/],
  [() => published(image({ version: 1.6 })), /version: must be text/],
  [() => published(image({ version: 'main' }), 'yesterday'), /time: must be a time/],
  [() => gcr({ action: 'INSERT' }), /neither digest nor tag/],
  [() => gcr({ action: 'INSERT', digest: `${WEB}@${DIGEST}`, tag: 'other:main' }), /different repositories/],
  [() => readRegistryWebhook({ type: 'PUSH_ARTIFACT', event_data: resources('main') }), /occur_at/],
  [() => readRegistryWebhook(undefined), /neither distribution's JSON/],
])('a bad notification is refused by its field (%#)', (read, message) => {
  expect(read).toThrow(InputError);
  expect(read).toThrow(message);
});

test("other Pub/Sub messages are not taken for Artifact Registry's", () => {
  const accepts = (data) => isFromArtifactRegistry({ type: PUBSUB_MESSAGE, data });
  expect(accepts(gcrMessage({ action: 'INSERT' }))).toBe(true);
  expect([gcrMessage({ hello: 1 }), { message: { data: '!!' } }, {}, null].filter(accepts)).toEqual([]);
});

test('whatever a field holds, a notification is read or refused as bad input, and its pushes can be sent on', () => {
  const either = (good) =>
    fc.oneof(
      { arbitrary: fc.constant(good), weight: 4 },
      { arbitrary: fc.jsonValue({ maxDepth: 1 }), weight: 1 },
    );
  const fields = fc.record({
    tag: either('main'),
    digest: either(DIGEST),
    name: either(WEB),
    time: either(at(1)),
    seconds: either(5),
  });
  const property = fc.property(fields, ({ tag, digest, name, time, seconds }) => {
    const data = { resources: [{ tag, digest, resource_url: name }] };
    for (const read of [
      () => distribution({ tag, digest, repository: name, timestamp: time }),
      () => readRegistryWebhook({ type: 'PUSH_ARTIFACT', occur_at: seconds, event_data: data }),
      () => gcr({ action: 'INSERT', digest: name, tag }),
      () => published({ type: 'docker/image', name, version: tag }, time),
    ]) {
      let pushes = [];
      try {
        ({ pushes } = read());
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
      for (const push of pushes) expect(readPublished(publishedEvent(push)).pushes).toEqual([push]);
    }
  });
  fc.assert(property, { seed: 6, numRuns: 1000 });
});
