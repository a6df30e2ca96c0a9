import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { restartRuleOf, reloaderFaults } from '../../shared/compat/reloader.ts';
import { sendNotification } from '../../shared/events/out/notification.ts';
import { Exchange } from '../../shared/outbound/exchange.ts';
import { proxyFor } from '../../shared/outbound/proxy.ts';
import { Repository } from '../../shared/registries/client/answers.ts';
import { chooseImage } from '../../shared/registries/client/choice.ts';
import { highestTag, ruleFault } from '../../shared/registries/tag-rule.ts';
import { sha } from '../support/artifacts.ts';
import { configMap, secret, workload } from '../support/objects.ts';

async function serve(handle) {
  const server = createServer((request, response) => {
    const send = (status, body = {}, headers = {}) =>
      response.writeHead(status, headers).end(JSON.stringify(body));
    handle(new URL(request.url, `http://${request.headers.host}`), send, request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void (server.closeAllConnections(), server.close()));
  return `http://127.0.0.1:${server.address().port}`;
}

function repositoryAt(origin, { others = [], logins = [], ...flags } = {}) {
  const config = loadConfig({ env: {}, flags: { registryHosts: [origin, ...others], ...flags } });
  const caches = new Map();
  const member = { cache: (create) => caches.get(create) ?? caches.set(create, create()).get(create) };
  return new Repository(new URL(`${origin}/v2/team/web/`), logins, { member, config });
}

const TAGS = Array.from({ length: 1201 }, (_, index) => `1.${String(index).padStart(4, '0')}`);
const after = ({ searchParams }, most) =>
  TAGS.filter((tag) => tag > (searchParams.get('last') ?? '')).slice(0, most);

describe('a list of tags is whole', () => {
  const linked = (url, send, headers, path = url.pathname) => {
    const tags = after(url, 50);
    send(
      200,
      { tags },
      {
        ...headers,
        ...(tags.at(-1) !== TAGS.at(-1) && { link: `<${path}?last=${tags.at(-1)}>; rel="next"` }),
      },
    );
  };
  let calls = 0;
  test.each([
    ['honours n and sends no link', (url, send) => send(200, { tags: after(url, 1000) })],
    ['has a lower limit of its own and sends no link', (url, send) => send(200, { tags: after(url, 100) })],
    [
      'honours n and not last',
      (url, send) => send(200, { tags: TAGS.slice(0, url.searchParams.get('n') ?? Infinity) }),
    ],
    ['refuses n', (url, send) => (url.searchParams.has('n') ? send(400) : linked(url, send))],
    [
      'leaves its virtual repository out of its links',
      (url, send) =>
        url.pathname.includes('team')
          ? linked(url, send, { 'x-jfrog-version': '7' }, '/v2/web/tags/list')
          : send(404),
    ],
    ['fails now and then', (url, send) => (++calls % 10 === 0 ? send(502) : linked(url, send))],
  ])('from a registry that %s', async (_, handle) => {
    expect((await repositoryAt(await serve(handle)).tags(0)).value).toEqual(TAGS);
  });

  test('from small pages that together take longer than one may', async () => {
    const origin = await serve((url, send) => setTimeout(() => linked(url, send), 100));
    expect((await repositoryAt(origin, { registryTimeout: '2s' }).tags(0)).value).toEqual(TAGS);
  });

  test('or the look-up fails', async () => {
    const origin = await serve((_, send) => send(200, { tags: TAGS.slice(0, 1000) }));
    expect((await repositoryAt(origin).tags(0)).fault.message).toContain('lists only some of the tags');
  });
});

test('a host that redirects to a registry gets an anonymous token there, for the scope that is asked for', async () => {
  const asked = [];
  const registry = await serve((url, send, { headers }) => {
    if (url.pathname === '/token')
      return (
        asked.push([url.searchParams.getAll('scope'), headers.authorization]) && send(200, { token: 't' })
      );
    const challenge = `Bearer realm="${url.origin}/token",scope="repository:real/web:metadata_read"`;
    return headers.authorization === 'Bearer t'
      ? send(200, { tags: ['1.0'] })
      : send(401, {}, { 'www-authenticate': challenge });
  });
  const vanity = await serve((url, send) =>
    send(307, {}, { location: `${registry}/v2/real/web/tags/list${url.search}` }),
  );
  const logins = [{ id: 'a', userAndPassword: async () => 'me:secret' }];
  expect((await repositoryAt(vanity, { others: [registry], logins }).tags(0)).value).toEqual(['1.0']);
  expect(asked).toEqual([[['repository:real/web:metadata_read', 'repository:real/web:pull'], undefined]]);
});

test('a tag is taken only if its image exists, and runs where the current one does', async () => {
  const images = { '1.0.0': ['amd64', 'arm64'], '1.1.0': ['amd64', 'arm64', 'unknown'], 'v1.1.0': ['arm64'] };
  const origin = await serve(({ pathname }, send) => {
    const tag = Object.keys(images).find((one) => [one, sha(one)].includes(pathname.split('/').at(-1)));
    const manifests = images[tag]?.map((architecture) => ({
      platform: { os: architecture === 'unknown' ? 'unknown' : 'linux', architecture },
    }));
    return tag ? send(200, { manifests }, { 'docker-content-digest': sha(tag) }) : send(404);
  });
  const best = (except) =>
    highestTag(
      { by: 'semver', value: '^1' },
      ['1.2.0', ...Object.keys(images)].filter((tag) => !except.has(tag)),
    );
  expect(
    await chooseImage(repositoryAt(origin), { best, current: 'example.com/web:1.0.0', since: () => 0 }),
  ).toMatchObject({
    image: { tag: '1.1.0' },
    passedOver: ['there is no such tag 1.2.0', 'v1.1.0 has no image for linux/amd64'],
  });
});

test.each([
  ['>=1.0.0, <2.0.0', '1.5.0'],
  ['>= 1.0.0, < 2.0.0, != 1.5.0', '1.2.4'],
  ['=> 1.0, <1.3 || 0.x', '1.2.4'],
  ['~>1.2', '1.2.4'],
  ['>=2.0.0-0', '2.1.0-rc.1'],
  ['>=1.0.0 <3.0.0-0', '2.0.0'],
])('the range %s takes %s', (value, tag) => {
  expect(ruleFault({ by: 'semver', value })).toBeUndefined();
  expect(highestTag({ by: 'semver', value }, ['1.2.4', '1.2.4-alpine', '1.5.0', '2.0.0', '2.1.0-rc.1'])).toBe(
    tag,
  );
});

test('a variant in a range is refused with the fix, and a prerelease is not', () => {
  expect(ruleFault({ by: 'semver', value: '^1.2.0-alpine' }).fix).toBe(
    'write "^1.2.0", and set spec.follow.suffix to -alpine',
  );
  expect(ruleFault({ by: 'semver', value: '^1.2.0-rc.1' })).toBeUndefined();
});

describe('the outbound client', () => {
  test.each([
    ['https://quay.io', '', true],
    ['https://quay.io', '*', false],
    ['https://cdn.quay.io', 'a.com, quay.io', false],
    ['https://notquay.io', 'quay.io', true],
    ['https://quay.io', '.quay.io', true],
    ['https://quay.io:8443', 'quay.io:443', true],
    ['https://10.96.0.1', '10.0.0.0/8', false],
    ['https://11.96.0.1', '10.0.0.0/8,10.0.0.0/99', true],
    ['https://[fd00::1]', 'fd00::/8', false],
    ['https://127.0.0.1:6443', '', false],
    ['http://quay.io', '', false],
  ])('sends %s under NO_PROXY=%s through HTTPS_PROXY: %s', (url, exempt, isProxied) => {
    expect(proxyFor(new URL(url), { https_proxy: 'proxy:3128', NO_PROXY: exempt })).toBe(
      isProxied ? 'http://proxy:3128' : undefined,
    );
  });

  test('goes through the proxy that the environment names', async () => {
    vi.stubEnv('HTTP_PROXY', await serve((_, send, { url }) => send(200, { url })));
    vi.stubEnv('NO_PROXY', 'none');
    onTestFinished(() => void vi.unstubAllEnvs());
    const { body } = await new Exchange({ timeoutMs: 30_000, maxBytes: 1000 }).send({
      url: new URL('http://registry.invalid/v2/'),
    });
    expect(JSON.parse(body)).toEqual({ url: 'http://registry.invalid/v2/' });
  });

  test("tells the sender of a notification how long chat's Retry-After lasts", async () => {
    const to = await serve((_, send) => send(429, {}, { 'retry-after': '30' }));
    const data = {
      object: { apiVersion: 'v1', kind: 'ConfigMap', name: 'a' },
      reason: 'Started',
      message: '',
    };
    const before = Date.now();
    expect(
      (await sendNotification({ to, format: 'slack' }, { type: 'rollout.started', data })).retryAt,
    ).toBeGreaterThanOrEqual(before + 30_000);
  });
});

describe("Reloader's annotations", () => {
  const RELOAD = 'configmap.reloader.stakater.com/reload';
  const annotated = (annotations, inner = {}, kind = 'Deployment') => {
    const object = workload(kind, 'shop', 'web', { annotations });
    object.spec.template.metadata.annotations = inner;
    return object;
  };
  const reach = (object, config) => restartRuleOf(object, ['reloader']).reach(config);

  test("fall back to the pod template's for each kind by itself", () => {
    const object = annotated(
      { [RELOAD]: 'conf' },
      { 'secret.reloader.stakater.com/auto': 'true', 'configmap.reloader.stakater.com/auto': 'true' },
    );
    expect(
      [configMap('shop', 'conf'), configMap('shop', 'other'), secret('shop', 'login')].map((one) =>
        reach(object, one),
      ),
    ).toEqual(['named', undefined, 'referenced']);
  });

  test('go on past a bad pattern, and are anchored as there', () => {
    const object = annotated({ [RELOAD]: '(, a|b' });
    expect(['a-1', '1-b', '1-a-1'].map((name) => reach(object, configMap('shop', name)))).toEqual([
      'named',
      'named',
      undefined,
    ]);
    expect(reloaderFaults(object, ['reloader'])).toMatchObject([
      { message: expect.stringContaining('"(", which is not') },
    ]);
  });

  test.each([
    ['Job', 'reloader.stakater.com/auto', 'would delete this Job'],
    ['Deployment', 'deployment.reloader.stakater.com/pause-period', 'pause-period is not honoured'],
    ['Deployment', 'secretproviderclass.reloader.stakater.com/reload', 'is not honoured'],
  ])('on a %s, %s gets a Warning', (kind, name, words) => {
    const object = {
      ...annotated({ [name]: 'true' }, {}, kind),
      ...(kind === 'Job' && { apiVersion: 'batch/v1' }),
    };
    expect(reloaderFaults(object, ['reloader'])[0].message).toContain(words);
  });
});
