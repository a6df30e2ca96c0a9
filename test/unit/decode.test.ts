import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { AUDIT_LOG_WRITTEN, PUBSUB_MESSAGE, RESOURCE_CHANGED, SWEEP } from '../../shared/events/event.ts';
import { decode } from '../../shared/events/in/decode.ts';
import { MAX_BODY_BYTES, MAX_EVENTS, MAX_NESTING, readJson } from '../../shared/events/limits.ts';
import { knownResource } from '../../shared/kube/objects/resources.ts';
import { nestsDeeperThan } from '../../shared/kube/values/fields.ts';
import { logEntryOf, pushBody } from '../support/log-entries.ts';

const seeded = { seed: 3, numRuns: 300 };
const known = { resolve: async (id) => knownResource(id) };
const read = (received) => decode(received, known);
const bytes = (value) => Buffer.from(JSON.stringify(value));
const event = (type, data) => ({ specversion: '1.0', id: '1', source: '//test', type, data });
const ceAttributes = (type) => ({
  'ce-specversion': '1.0',
  'ce-id': '1',
  'ce-source': '//t',
  'ce-type': type,
});
const NOTHING = { changes: [], sweeps: [], others: [], unreadable: [] };

describe('every source decodes to the same key', () => {
  const change = { verb: 'update', group: 'apps', resource: 'deployments', namespace: 'shop', name: 'web' };
  const ours = event(RESOURCE_CHANGED, change);
  const objectRef = { apiGroup: 'apps', resource: 'deployments', namespace: 'shop', name: 'web' };
  const entry = logEntryOf({ verb: 'patch', objectRef });
  const kind = { apiVersion: 'apps/v1', kind: 'Deployment' };
  const at = { namespace: 'shop', name: 'web' };

  test.each(
    Object.entries({
      'structured mode': ours,
      'structured mode as bytes, with a byte order mark': Buffer.from(`\uFEFF${JSON.stringify(ours)}`),
      'binary mode with a media type that the framework does not parse': event(
        RESOURCE_CHANGED,
        bytes(change),
      ),
      data_base64: { ...event(RESOURCE_CHANGED), data_base64: bytes(change).toString('base64') },
      'batch mode': bytes([ours]),
      'a log entry through Eventarc': event(PUBSUB_MESSAGE, pushBody(entry)),
      'a log entry in a raw push': pushBody(entry),
      'a log entry in an unwrapped push': entry,
      "a log entry from Eventarc's audit trigger": event(AUDIT_LOG_WRITTEN, entry),
      'binary mode over Pub/Sub': pushBody(change, ceAttributes(RESOURCE_CHANGED)),
      'structured mode over Pub/Sub': pushBody(ours, { 'Content-Type': 'application/cloudevents+json' }),
      'structured mode over Pub/Sub with no media type': pushBody(ours),
      'a batch over Pub/Sub': pushBody([ours], { 'content-type': 'application/cloudevents-batch+json' }),
      'a Knative reference': event('dev.knative.apiserver.ref.update', { ...kind, ...at }),
      'a Knative resource': event('dev.knative.apiserver.resource.update', { ...kind, metadata: at }),
    }),
  )('%s', async (_, received) => {
    expect(await read(received)).toEqual({ ...NOTHING, changes: [expect.objectContaining(change)] });
  });
});

test("Cloud Scheduler's message is a sweep, with data or without", async () => {
  expect((await read(pushBody(undefined, ceAttributes(SWEEP)))).sweeps).toEqual([{}]);
  expect((await read(pushBody({ after: 'm' }, ceAttributes(SWEEP)))).sweeps).toEqual([{ after: 'm' }]);
});

test("a message that is neither an event nor a log entry is handed on whole, as Artifact Registry's must be", async () => {
  const body = pushBody({ action: 'INSERT', digest: 'registry.example/app@sha256:0' });
  for (const received of [body, event(PUBSUB_MESSAGE, body)]) {
    const others = [expect.objectContaining({ type: PUBSUB_MESSAGE, data: body })];
    expect(await read(received)).toEqual({ ...NOTHING, others });
  }
});

test('an event keeps its own time through Pub/Sub, and takes the time of publishing if it has none', async () => {
  const time = '2020-01-01T00:00:00Z';
  const untimed = pushBody({}, ceAttributes('x'));
  expect((await read(pushBody({}, { ...ceAttributes('x'), 'ce-time': time }))).others[0].time).toBe(time);
  expect((await read(untimed)).others[0].time).toBe(untimed.message.publishTime);
});

test("a Knative deletion gives the object's owners and our labels, and nothing else of it", async () => {
  const owner = { apiVersion: 'example.com/v1', kind: 'Cache', name: 'main', uid: 'u1' };
  const primary = { 'operator-sdk/primary-resource': 'shop/main' };
  const metadata = {
    namespace: 'shop',
    name: 'login',
    uid: 'u2',
    ownerReferences: [owner],
    labels: { 'kube-ripple.dev/app': 'shop', team: 'a' },
    annotations: { ...primary, 'kubectl.kubernetes.io/last-applied-configuration': 'hunter2' },
  };
  const object = { apiVersion: 'v1', kind: 'Secret', metadata, data: { password: 'hunter2' } };
  expect((await read(event('dev.knative.apiserver.resource.delete', object))).changes).toEqual([
    {
      ...{ verb: 'delete', group: '', resource: 'secrets', namespace: 'shop', name: 'login', uid: 'u2' },
      ...{ ownerReferences: [owner], annotations: primary, labels: { 'kube-ripple.dev/app': 'shop' } },
    },
  ]);
});

test('a Knative reference to a cluster-scoped object has no namespace, and claims to know no owners', async () => {
  const data = { apiVersion: 'v1', kind: 'Namespace', name: 'shop', namespace: '' };
  expect((await read(event('dev.knative.apiserver.ref.add', data))).changes).toEqual([
    { verb: 'create', group: '', resource: 'namespaces', name: 'shop' },
  ]);
});

test('a kind that cannot be looked up is a transient failure, not an unknown kind', async () => {
  const received = event('dev.knative.apiserver.ref.add', { apiVersion: 'a.b/v1', kind: 'C', name: 'd' });
  await expect(decode(received, { resolve: () => Promise.reject(new Error('down')) })).rejects.toThrow(
    'down',
  );
  expect((await read(received)).unreadable).toEqual([expect.stringContaining('does not serve C (a.b/v1)')]);
});

test.each([
  [Buffer.from('{"password": hunter2'), /not JSON/],
  [{ hello: 'hunter2' }, /event: type/],
  [{ message: { data: '%%hunter2%%' } }, /data: is not base64/],
  [pushBody(Buffer.from('hunter2'), { 'content-type': 'application/cloudevents+json' }), /is not JSON/],
  [pushBody({ logName: 'hunter2', textPayload: 'hunter2' }), /log entry: protoPayload/],
  [event(RESOURCE_CHANGED, { name: 'hunter2' }), /resource\.changed: resource/],
  [event(SWEEP, { after: 1 }), /sweep: after/],
])('what cannot be read is named, and never quoted: %#', async (received, reason) => {
  const delivery = await read(received);
  expect(delivery).toEqual({ ...NOTHING, unreadable: [expect.stringMatching(reason)] });
  expect(delivery.unreadable[0]).not.toContain('hunter2');
});

test('one bad event of a batch spoils no other', async () => {
  const good = event(RESOURCE_CHANGED, { resource: 'secrets', name: 'a' });
  const { changes, unreadable } = await read(bytes([null, good, event(RESOURCE_CHANGED, 7), good]));
  expect([changes.length, unreadable.length]).toEqual([2, 2]);
});

test('no JSON, in any envelope, makes the decoder throw', async () => {
  const types = [
    RESOURCE_CHANGED,
    SWEEP,
    PUBSUB_MESSAGE,
    AUDIT_LOG_WRITTEN,
    'dev.knative.apiserver.resource.add',
  ];
  const check = async (value, type, methodName, resourceName) => {
    const protoPayload = { serviceName: 'k8s.io', methodName, resourceName, request: value, response: value };
    for (const received of [value, event(type, value), pushBody(value, ceAttributes(type)), { protoPayload }])
      expect(Object.keys(await read(received))).toEqual(Object.keys(NOTHING));
  };
  const steps = fc.array(
    fc.constantFrom('', 'core', 'v1', 'namespaces', 'pods', 'status', 'create', 'delete'),
  );
  const [methods, paths] = ['.', '/'].map((mark) => steps.map((some) => some.join(mark)));
  await fc.assert(fc.asyncProperty(fc.jsonValue(), fc.constantFrom(...types), methods, paths, check), seeded);
});

describe('limits', () => {
  const nested = (depth, inner = '1') => '['.repeat(depth) + inner + ']'.repeat(depth);

  test('nesting is refused beyond the limit, parsed or not, and inside a Pub/Sub message', async () => {
    const deep = nested(MAX_NESTING + 1);
    const inMessage = pushBody(Buffer.from(deep), ceAttributes('x'));
    for (const received of [
      Buffer.from(deep),
      event('x', JSON.parse(deep)),
      inMessage,
      '['.repeat(MAX_BODY_BYTES),
    ])
      expect((await read(received)).unreadable).toEqual([expect.stringContaining('levels deep')]);
  });

  test('a body is refused beyond the limit, and read up to it', () => {
    expect(readJson(Buffer.from('1'.padEnd(MAX_BODY_BYTES)))).toBe(1);
    expect(() => readJson(Buffer.from('1'.padEnd(MAX_BODY_BYTES + 1)))).toThrow('larger than 32 MiB');
  });

  test('a batch is refused beyond the limit, and read up to it', async () => {
    const batch = (length) => read(Array.from({ length }, () => event(SWEEP)));
    expect((await batch(MAX_EVENTS)).sweeps).toHaveLength(MAX_EVENTS);
    expect(await batch(MAX_EVENTS + 1)).toEqual({
      ...NOTHING,
      unreadable: [expect.stringContaining('10000')],
    });
  });

  test('brackets and quotes inside strings are not nesting', () => {
    const tricky = fc.string({ unit: fc.constantFrom('[', '{', '"', '\\', ']', 'é') });
    const check = (strings, value, spare) => {
      const text = nested(MAX_NESTING - spare, JSON.stringify([...strings, value]));
      if (nestsDeeperThan(JSON.parse(text), MAX_NESTING)) expect(() => readJson(text)).toThrow('deep');
      else expect(readJson(text)).toEqual(JSON.parse(text));
    };
    fc.assert(fc.property(fc.array(tricky), fc.jsonValue(), fc.nat(3), check), seeded);
  });
});
