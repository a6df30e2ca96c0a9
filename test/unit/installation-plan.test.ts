import fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { globMatcher, mayOverlap } from '../../shared/kube/values/globs.ts';
import {
  conflictWith,
  installationOf,
  joined,
  readInstallation,
} from '../../shared/runtime/settings/installation-plan.ts';

const of = (flags = {}) => installationOf(loadConfig({ env: {}, flags }));
const started = (...settings) => settings.reduce((all, flags, at) => joined(all, of(flags), 'host', at), []);
const A = { managedBy: 'a', trustedSources: ['hub', 'certs'] };
const RED = { managedBy: 'a', namespaces: ['red-*'] };
const B = { ...A, managedBy: 'b' };

test.each([
  [
    'the same settings in another order, at another pace',
    [A],
    { trustedSources: ['certs', 'hub'], grace: '1m' },
  ],
  ['its own settings, changed', [A], { managedBy: 'a' }],
  [
    'other namespaces and its own state',
    [RED],
    { namespaces: ['blue-*'], stateNamespace: 'blue', compat: ['keel'] },
  ],
  ['a change by the older of two that shared', [A, B], { managedBy: 'a' }],
])('a process may start with %s', (_, before, flags) => {
  expect(conflictWith(started(...before), of(flags))).toBeUndefined();
});

test.each([
  [
    'other settings',
    [A],
    {},
    'the installation a has other settings: trustedSources is ["hub","certs"] there and [] here',
  ],
  ['other settings under another name', [A], { managedBy: 'b' }, '"of-a.yaml":null'],
  ['a name, beside one that has none', [{ compat: ['keel'] }], { managedBy: 'b' }, 'that runs on host'],
  ['some of the same namespaces', [RED], { namespaces: ['*-1'], stateNamespace: 'blue' }, 'namespaces is'],
  ['the same state namespace', [RED], { namespaces: ['blue-*'] }, 'namespaces is'],
  [
    "the other's state namespace among its own",
    [RED],
    { namespaces: ['kube-*'], stateNamespace: 'blue' },
    'namespaces is',
  ],
  ['a change by the younger of two that shared', [A, B], { managedBy: 'b' }, 'the installation a'],
  [
    "namespaces that were a younger one's",
    [RED, { managedBy: 'b', namespaces: ['blue'], stateNamespace: 'blue' }],
    { managedBy: 'a' },
    'the installation b',
  ],
])('a process is refused with %s', (_, before, flags, message) => {
  expect(Object.values(conflictWith(started(...before), of(flags))).join()).toContain(message);
});

test("an earlier release's settings stand in nobody's way, and tell where its state was", () => {
  const all = [readInstallation('{"namespaces": [], "compat": ["keel"], "leaseNamespace": "ops"}', 'test')];
  expect(conflictWith(all, of(A))).toBeUndefined();
  expect(joined(all, of(A), 'host', 0)).toMatchObject([{ managedBy: 'a', stateWasIn: 'ops' }]);
});

test('globs that some name matches are never taken for apart', () => {
  const glob = fc
    .array(fc.constantFrom('a', 'b', '-', '*', '?', '[ab]', '{a,bb}', '@(a|b)'), {
      minLength: 1,
      maxLength: 3,
    })
    .map((parts) => parts.join(''));
  const names = [1, 2, 3].reduce(
    (all) => [...all, ...all.flatMap((name) => [...'ab-'].map((letter) => name + letter))],
    [''],
  );
  const property = fc.property(glob, glob, (one, other) => {
    if (names.filter((name) => globMatcher([one])(name)).some((name) => globMatcher([other])(name)))
      expect(mayOverlap(one, other)).toBe(true);
  });
  fc.assert(property, { seed: 3, numRuns: 2000 });
});
