import { expect, test } from 'vitest';
import { whyUnshareable } from '../../shared/copies/rule.ts';
import { slipsOn } from '../../shared/kube/objects/slips.ts';
import { sentence } from '../../shared/kube/values/input-error.ts';
import { annotationProblems } from '../../shared/sources/slips.ts';
import { deployment } from '../support/objects.ts';

const on = (kind, annotations, labels = undefined) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name: 'x', annotations, labels },
});
const said = (object, template = undefined) => slipsOn(object, template).map(sentence);

test.each([
  ['Secret', 'kube-ripple.dev/replicate-key', 'did you mean kube-ripple.dev/replicate-keys?', true],
  ['Secret', 'kube-ripple.dev/replicateTo', 'did you mean kube-ripple.dev/replicate-to?', true],
  ['Secret', 'kube-ripple.io/replicate-keys', 'did you mean kube-ripple.dev/replicate-keys?', true],
  ['Secret', 'kube-riple.dev/revoke-from', 'did you mean kube-ripple.dev/revoke-from?', true],
  ['Secret', 'kube-ripple.dev/replicate-except', 'ours are replicate-to,', true],
  ['Deployment', 'kube-ripple.dev/pause', 'did you mean kube-ripple.dev/paused?', false],
  ['ConfigMap', 'kube-ripple.dev/rollouts', 'did you mean kube-ripple.dev/rollout?', false],
  ['ConfigMap', 'kube-ripple.dev/versioned', 'did you mean kapp.k14s.io/versioned?', false],
  ['ConfigMap', 'kapp.k14s.io/versiond', 'did you mean kapp.k14s.io/versioned?', false],
  ['Namespace', 'kube-ripple.dev/accept-form', 'did you mean kube-ripple.dev/accept-from?', false],
  ['Deployment', 'kube-ripple.dev/rollout', 'it goes on a ConfigMap or', false],
  ['ConfigMap', 'kube-ripple.dev/bind', 'it goes on a workload', false],
  ['Secret', 'kube-ripple.dev/accept-from', 'it goes on a Namespace', false],
])('on a %s, %s gets "%s"', (kind, name, fix, stopsCopies) => {
  const object = on(kind, { [name]: 'a' });
  expect([said(object), whyUnshareable(object, []) !== undefined]).toEqual([
    [expect.stringContaining(fix)],
    stopsCopies,
  ]);
});

test('so do a label, a pod template and a value that nothing else would read yet', () => {
  const web = deployment('shop', 'web');
  web.spec.template.metadata.annotations = { 'kube-ripple.dev/bind': 'off', 'kube-ripple.dev/bound': '{}' };
  expect([
    said(on('Secret', {}, { 'kube-ripple.dev/replicate-keys': 'a' })),
    said(web, ['spec', 'template']),
    said(on('Namespace', { 'kube-ripple.dev/accept-from': 'hub certs' })),
    said(on('Secret', { 'kube-ripple.dev/adopt-from': 'platform/login' })),
    annotationProblems(on('ConfigMap', { 'kube-ripple.dev/hold': 'true' })).map(sentence),
  ]).toEqual(
    [
      'make it an annotation',
      'put it on the Deployment itself',
      'is not a name or a glob',
      'namespace alone',
      'it has no versions',
    ].map((text) => [expect.stringContaining(text)]),
  );
});

test("other tools' names, and a pause as a label, are no slips", () => {
  const others = {
    'kapp.k14s.io/versioned-keep-original': '',
    'kubernetes.io/paused': '',
    pause: '',
    'ripple.dev/bind': '',
  };
  expect(said(on('ConfigMap', others, { 'kube-ripple.dev/paused': 'true' }))).toEqual([]);
});
