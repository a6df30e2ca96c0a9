import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseHomes } from '../../shared/kube/objects/name-patterns.ts';
import { orFault } from '../../shared/kube/values/input-error.ts';
import {
  accessInArgoCd,
  accessInKubeconfig,
  credentialsFor,
  isGoogleEndpoint,
} from '../../shared/members/access.ts';
import { MINUTE, SECOND, SimulatedFleet } from '../support/simulated-fleet.ts';

const SERVER = 'https://127.0.0.1:6443';
const kubeconfig = (user, cluster = {}) =>
  JSON.stringify({
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server: SERVER, ...cluster } }],
    users: [{ name: 'a', user }],
  });
const refusal = (read) => orFault(() => credentialsFor(read())).message;

describe('a stored kubeconfig is data', () => {
  test.each([
    ['exec', { exec: { command: 'hush' } }, {}],
    ['auth-provider', { 'auth-provider': { config: { 'cmd-path': 'hush' } } }, {}],
    ['tokenFile', { tokenFile: 'hush' }, {}],
    ['token-file', { 'token-file': 'hush' }, {}],
    ['client-key', { 'client-certificate': 'hush', 'client-key': 'hush' }, {}],
    ['certificate-authority', { token: 'hush' }, { 'certificate-authority': 'hush' }],
    ['insecure-skip-tls-verify', { token: 'hush' }, { 'insecure-skip-tls-verify': true }],
    ['proxy-url', { token: 'hush' }, { 'proxy-url': 'http://hush' }],
    ['https', { token: 'hush' }, { server: 'http://hush.example.com' }],
    ['https', { token: 'hush' }, { server: 'https://me:hush@example.com' }],
    ['token', { token: ['hush'] }, {}],
  ])('the refusal names %s, and quotes no value', (field, user, cluster) => {
    const message = refusal(() => accessInKubeconfig(kubeconfig(user, cluster)));
    expect([message.includes(field), message.includes('hush')]).toEqual([true, false]);
  });

  test.each([
    ['execProviderConfig', { execProviderConfig: { command: 'hush' } }],
    ['awsAuthConfig', { awsAuthConfig: { clusterName: 'hush' } }],
    ['insecure', { bearerToken: 'hush', tlsClientConfig: { insecure: true } }],
  ])("so is Argo CD's %s", (field, config) => {
    expect(refusal(() => accessInArgoCd(SERVER, JSON.stringify(config)))).toContain(field);
  });

  test('text that does not parse is not quoted either', () => {
    expect(refusal(() => accessInKubeconfig('token: "hush'))).toBe('its kubeconfig is not YAML or JSON');
  });

  test('with a BOM and CRLF it reads the same, and a token is used although a program is named too', async () => {
    const text = `\uFEFF${JSON.stringify(JSON.parse(kubeconfig({ token: 'a\n', exec: {} })), null, 1).replaceAll('\n', '\r\n')}`;
    const { headers } = await credentialsFor(accessInKubeconfig(text)).authorize();
    expect(headers).toEqual({ Authorization: 'Bearer a' });
  });
});

test.each([
  ['https://connectgateway.googleapis.com/v1/projects/1/locations/global/gkeMemberships/eu', true],
  ['https://us-east1-connectgateway.googleapis.com/v1', true],
  ['https://gke-1a.us-east1.gke.goog', true],
  ['https://gke-1a.gke.goog.example.com', false],
  ['https://connectgateway.googleapis.com@example.com/', false],
  ['https://example.com/.gke.goog', false],
  ['http://gke-1a.gke.goog', false],
])('our Google identity goes to %s: %s', (server, expected) =>
  expect(isGoogleEndpoint(server)).toBe(expected),
);

test.each([
  ['*', ['platform']],
  ['platform', ['platform']],
  ['hub/platform', ['hub/platform']],
  ['hub/*', ['hub/platform', 'hub/ReplicatedConfigMap']],
  [' hub/ReplicatedConfigMap,\r\nplat*', ['platform', 'hub/ReplicatedConfigMap']],
])('a consent to %j means the hub only where it says so', (text, expected) => {
  expect(['platform', 'hub/platform', 'hub/ReplicatedConfigMap'].filter(parseHomes(text))).toEqual(expected);
});

const NAMES = ['eu', 'us', 'ap'];
const stageOf = (name) => ({
  name,
  clusterSelector: { matchLabels: { 'kube-ripple.dev/cluster': name } },
  soak: '5m',
});
const fleetOf = (policy = {}) =>
  new SimulatedFleet({ stages: NAMES.map(stageOf), ...policy }, 3, (shop, index) =>
    shop.moveTo(NAMES[index]),
  );

describe('a member that does not answer', () => {
  test('has no stale health that lets the next stage go first', () => {
    const fleet = fleetOf().edit('two').until('Soaking');
    fleet.shops[0].downSince = fleet.now;
    expect(fleet.until('Halted MemberUnreachable').run(60 * MINUTE).values).toEqual(['two', 'one', 'one']);
    fleet.shops[0].downSince = undefined;
    expect(fleet.until('Complete').values).toEqual(['two', 'two', 'two']);
  });

  test('soaks from when it gets the change, however long ago that was admitted', () => {
    const fleet = fleetOf().edit('two');
    fleet.onWrite = (_, { admitted }) =>
      (fleet.shops[0].downSince ??= admitted.length ? fleet.now : undefined);
    fleet.until('Halted MemberUnreachable').run(60 * MINUTE);
    [fleet.onWrite, fleet.shops[0].downSince] = [];
    const [eu, us] = fleet.until('Complete').shops;
    expect(us.rolledAt - eu.rolledAt).toBeGreaterThanOrEqual(5 * MINUTE);
  });

  test('is passed over within maxFailures once another has vouched for its stage, and catches up', () => {
    const fleet = fleetOf({ stages: [{ name: 'all', batches: [1] }], maxFailures: 1 });
    fleet.shops[1].downSince = fleet.now;
    expect(fleet.edit('two').until('Complete').values).toEqual(['two', 'one', 'two']);
    fleet.shops[1].downSince = undefined;
    expect(fleet.run(MINUTE).values).toEqual(['two', 'two', 'two']);
  });

  test('whenever members come and go, no good change is rejected, and a bad one reaches the first alone', () => {
    const outage = fc.tuple(fc.nat(2), fc.nat(180), fc.integer({ min: 1, max: 240 }));
    const holds = (value, outages) => {
      const fleet = fleetOf().edit(value);
      const startedAt = fleet.now;
      const weather = () => {
        const tick = (fleet.now - startedAt) / (5 * SECOND);
        for (const [index, shop] of fleet.shops.entries()) {
          const isDown = outages.some(
            ([one, from, length]) => one === index && from <= tick && tick < from + length,
          );
          shop.downSince = isDown ? (shop.downSince ?? fleet.now) : undefined;
        }
      };
      fleet.run(36 * MINUTE, weather).until(value === 'two' ? 'Complete' : 'RolledBack');
      const rolledAt = fleet.run(MINUTE).shops.map((shop) => shop.rolledAt);
      if (value === 'two')
        expect([fleet.values, rolledAt]).toEqual([NAMES.map(() => 'two'), rolledAt.toSorted()]);
      else
        expect([fleet.values, rolledAt.slice(1)]).toEqual([NAMES.map(() => 'one'), [undefined, undefined]]);
    };
    fc.assert(
      fc.property(fc.constantFrom('two', 'crash', 'hang'), fc.array(outage, { maxLength: 4 }), holds),
      {
        seed: 7,
        numRuns: 30,
      },
    );
  });
});
