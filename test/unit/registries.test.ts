import { expect, test } from 'vitest';
import { readKeelPolicy } from '../../shared/compat/keel/policy.ts';
import { locate } from '../../shared/registries/client/address.ts';
import { loginsIn } from '../../shared/registries/client/logins.ts';
import { readRegistryWebhook } from '../../shared/registries/webhooks/self-hosted.ts';
import { pullSecret } from '../support/mock-registry.ts';
import { encoded } from '../support/objects.ts';

test.each([
  ['https://index.docker.io/v1/', 'docker.io/library/nginx', true],
  ['docker.io', 'docker.io/team/web', true],
  ['*.example.com', 'eu.example.com/web', true],
  ['*.example.com', 'a.eu.example.com/web', false],
  ['example.com', 'example.com.other.test/web', false],
  ['example.com', 'example.com:5000/web', false],
  ['example.com/team', 'example.com/team/web', true],
  ['example.com/team', 'example.com/other/web', false],
])('the pull secret entry %s is for %s: %s', (key, repository, fits) => {
  expect(loginsIn(pullSecret('shop', 'login', key, 'a:b'), repository)).toEqual(fits ? ['a:b'] : []);
});

test('a pull secret of the older type is read, the most specific entry first, and no Secret of another type', () => {
  const entries = {
    'example.com': { username: 'a', password: 'b:c' },
    'example.com/web': { auth: btoa('d:e') },
  };
  const secret = {
    type: 'kubernetes.io/dockercfg',
    data: encoded({ '.dockercfg': `\uFEFF${JSON.stringify(entries)}` }),
  };
  expect(loginsIn(secret, 'example.com/web')).toEqual(['d:e', 'a:b:c']);
  expect(loginsIn({ ...secret, type: 'Opaque' }, 'example.com/web')).toEqual([]);
});

test("Docker Hub's API has a host of its own, and the fix names it", () => {
  expect(String(locate('docker.io/library/nginx', ['https://registry-1.docker.io']))).toBe(
    'https://registry-1.docker.io/v2/library/nginx/',
  );
  expect(locate('docker.io/library/nginx', []).fix).toMatch(/registry-1.docker.io and auth.docker.io/);
});

const untagged = {
  package_url: 'ghcr.io/team/web:',
  container_metadata: { tag: { name: '', digest: 'sha256:ab' } },
};
test.each([
  [{ zen: 'Hello', hook_id: 1 }, /ping/],
  [{ action: 'published', package: { package_type: 'npm' } }, /not an image/],
  [
    { action: 'published', registry_package: { package_type: 'container', package_version: untagged } },
    /no tag/,
  ],
  [{ docker_url: 'quay.io/team/web', build_id: '1' }, /not a push/],
  [
    {
      source: 'aws.ecr',
      'detail-type': 'ECR Image Action',
      detail: { 'action-type': 'DELETE', result: 'SUCCESS' },
    },
    /not a successful push/,
  ],
])('the webhook %j moves nothing', (body, why) => {
  expect(readRegistryWebhook(body)).toEqual({ pushes: [], ignored: [expect.stringMatching(why)] });
});

const usual = { matchTag: false, matchPreRelease: true };
test.each([
  [
    'patch',
    {},
    '1.2.3',
    ['1.2.4', 'v1.2.10'],
    ['1.2.3', '1.2.2', '1.3.0', '1.2.5-rc.1', '1.2.4.1'],
    'v1.2.10',
  ],
  ['minor', {}, '1.2.3-alpine', ['1.3-alpine'], ['1.4.0', '2.0.0-alpine'], '1.3-alpine'],
  ['minor', { matchPreRelease: false }, '1.2.3-a', ['1.2.3-b', '1.4.0'], ['2.0.0'], '1.4.0'],
  ['major', {}, '1', ['2.0'], ['3', 'latest'], '2.0'],
  ['major', {}, 'main', [], ['1.0.0'], undefined],
  ['all', {}, '1.0.0', ['1.0.1', '2.0.0-rc.1'], ['1.0.0-rc.1'], '2.0.0-rc.1'],
  ['patch', {}, 'latest', ['3.0.0', 'dev'], [], '3.0.0'],
  ['force', {}, '1.2.0', ['1.2.0', 'dev', '1.3.0'], ['1.1.0'], '1.3.0'],
  ['force', { matchTag: true }, 'main', ['main'], ['dev'], undefined],
  ['glob:build-*', {}, 'build-5', ['build-6'], ['build-10', 'build-5', 'other'], 'build-6'],
  ['regexp:^[a-z]+-(?P<compare>\\d+)$', {}, 'm-5', ['z-4', 'a-7'], ['9'], 'a-7'],
  ['regexp:^m', {}, 'm-5', ['m-4'], [], undefined],
])(
  "Keel's %s %j on %s takes the pushes that Keel takes, and polls upwards",
  (text, options, current, taken, left, polled) => {
    const policy = readKeelPolicy(text, { ...usual, ...options });
    const all = [...taken, ...left];
    expect([all.filter((tag) => policy.takes(current, tag)), policy.choose?.(current, all)]).toEqual([
      taken,
      polled,
    ]);
  },
);

test.each(['Minor', 'regexp:(', 'glob:a:b'])('the Keel policy %s is refused', (text) => {
  expect(() => readKeelPolicy(text, usual)).toThrow(/is not a policy; write patch/);
});
