import { http, HttpResponse } from 'msw';
import { beforeEach, expect, test, vi } from 'vitest';
import { changeEvent } from '../../shared/events/change.ts';
import { RECONCILE_REQUESTED, SWEEP } from '../../shared/events/event.ts';
import { decode } from '../../shared/events/in/decode.ts';
import { openDestination } from '../../shared/events/out/destination.ts';
import { follow } from '../../shared/runtime/delivery/follow.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { emptyReport } from '../../shared/runtime/loop/task.ts';
import { useGoogleApis } from '../support/google-apis.ts';

vi.mock('../../shared/kube/client/http/google-identity.ts', () => ({
  googleAccessToken: async () => 'google-token',
}));

let requests;
useGoogleApis(
  http.post(/\/v1\/projects\/p\/topics\/missing:publish$/, () =>
    HttpResponse.json({ error: { message: 'Resource not found' } }, { status: 404 }),
  ),
  http.post(/:publish$/, async ({ request }) => {
    const text = await request.text();
    const { messages } = JSON.parse(text);
    requests.push({
      url: request.url,
      token: request.headers.get('authorization'),
      bytes: text.length,
      messages,
    });
    return HttpResponse.json({ messageIds: messages.map((_, index) => String(index)) });
  }),
);
beforeEach(() => {
  requests = [];
  vi.stubEnv('PUBSUB_EMULATOR_HOST', '');
});

const topic = (name = 'events') =>
  openDestination(`projects/p/topics/${name}`, { source: '//test', token: 'ours' });
const published = () => requests.flatMap(({ messages }) => messages);
const received = async () =>
  decode(
    published().map((message) => ({ message })),
    { resolve: undefined },
  );

test("an event is published in the binding's binary mode, with Google's token and never ours", async () => {
  await topic().send([{ type: RECONCILE_REQUESTED, subject: 'shop/café', data: { owner: 'é' } }]);
  expect(requests).toMatchObject([
    {
      url: 'https://pubsub.googleapis.com/v1/projects/p/topics/events:publish',
      token: 'Bearer google-token',
    },
  ]);
  const [{ attributes, data }] = published();
  expect(attributes).toEqual({
    'content-type': expect.stringMatching(/^application\/json/),
    'ce-specversion': '1.0',
    'ce-id': expect.any(String),
    'ce-time': expect.any(String),
    'ce-source': '//test',
    'ce-type': RECONCILE_REQUESTED,
    'ce-subject': 'shop/caf%C3%A9',
  });
  expect(Buffer.from(data, 'base64').toString()).toBe('{"owner":"é"}');
});

test('the emulator gets no token', async () => {
  vi.stubEnv('PUBSUB_EMULATOR_HOST', '127.0.0.1:8085');
  await topic().send([{ type: SWEEP, data: {} }]);
  expect(requests).toMatchObject([
    { url: 'http://127.0.0.1:8085/v1/projects/p/topics/events:publish', token: null },
  ]);
});

test("changes share messages, within Eventarc's and Pub/Sub's limits, and all come out again", async () => {
  const changes = Array.from({ length: 2500 }, (_, index) => ({
    ...{ verb: 'update', group: '', resource: 'secrets', name: `s${index}` },
    paths: ['é'.repeat(index < 1000 ? 1 : 3000)],
  }));
  await topic().send(changes.map(changeEvent));
  expect(requests.length).toBe(2);
  expect(Math.max(...requests.map(({ bytes }) => bytes))).toBeLessThan(10_000_000);
  expect(published().length).toBeLessThan(40);
  expect(Math.max(...published().map((message) => JSON.stringify(message).length))).toBeLessThan(500_000);
  expect((await received()).changes).toEqual(changes);
});

test('other events get a message each, so that any consumer can read them, and at most 1,000 a request', async () => {
  await topic().send(Array.from({ length: 1001 }, (_, data) => ({ type: RECONCILE_REQUESTED, data })));
  expect(requests.map(({ messages }) => messages.length)).toEqual([1000, 1]);
});

test('a refusal names the topic and the reason; an event too large to be carried is not sent', async () => {
  await expect(topic('missing').send([{ type: SWEEP, data: {} }])).rejects.toThrow(
    'Pub/Sub answered 404 for projects/p/topics/missing: Resource not found',
  );
  await expect(topic().send([{ type: SWEEP, data: 'x'.repeat(400_000) }])).rejects.toThrow('Eventarc');
  expect(requests).toEqual([]);
});

test('over Pub/Sub, a sweep that runs out of time asks for its own next slice, until every task has run', async () => {
  const ran = [];
  const run = (id) => async () => (
    ran.push(id),
    { ...emptyReport(), failures: id === 'a' ? ['broken'] : [] }
  );
  const controller = {
    predicates: () => [],
    sweep: async () => ['c', 'a', 'b'].map((id) => ({ id, run: run(id) })),
  };
  const logs = [];
  const log = createLog({ logLevel: 'info', logFormat: 'json' }, (line) => logs.push(JSON.parse(line)));
  const config = { deliverTo: 'projects/p/topics/to-{function}', requestTimeout: 30_000 };
  const context = {
    config,
    log,
    member: { cache: (create) => create() },
    deadline: 0,
    signal: new AbortController().signal,
  };
  for (let sweeps = [{ namespace: 'shop' }]; sweeps.length > 0; { sweeps } = await received()) {
    expect(sweeps).toMatchObject([{ namespace: 'shop' }]);
    expect(requests.every(({ url }) => url.endsWith('/to-version:publish'))).toBe(true);
    requests = [];
    await follow(context, 'version', controller, { changes: [], sweeps });
  }
  expect(ran).toEqual(['a', 'b', 'c']);
  expect(logs.filter(({ sweep }) => sweep === 'failed')).toMatchObject([{ severity: 'ERROR' }]);
});
