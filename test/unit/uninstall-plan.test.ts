import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bindObject } from '../../shared/binding/plans/workload.ts';
import { planNamespaceUnbinding } from '../../shared/binding/uninstall/namespace-plan.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { DEPLOYMENTS, SECRETS } from '../../shared/kube/objects/resources.ts';
import { versionsAmong } from '../../shared/sources/versions/family.ts';
import { newVersion } from '../../shared/sources/versions/version.ts';
import { podSpec } from '../support/bindings.ts';
import { deployment, secret, VERSIONED, workload } from '../support/objects.ts';

const source = (value) => secret('shop', 'login', { value }, VERSIONED);
const supplyOf = (family) => ({ families: [family], artifacts: [], templateRules: [], compat: [] });

/** With versions 1 to `count`. */
function familyOf(count) {
  const objects = Array.from({ length: count }, (_, index) =>
    newVersion(source(`${index + 1}`), `login-ver-${index + 1}`, index + 1),
  );
  return {
    key: keyOf(SECRETS, { namespace: 'shop', name: 'login' }),
    source: source(`${count}`),
    versions: versionsAmong(objects),
  };
}

const pulling = (names, options = {}) =>
  workload('Deployment', 'shop', 'web', {
    pod: { imagePullSecrets: names.map((name) => ({ name })) },
    ...options,
  });
const pulled = (object) => podSpec(object).imagePullSecrets.map(({ name }) => name);
const reading = deployment('shop', 'web', [], { container: { envFrom: [{ secretRef: { name: 'login' } }] } });
const boundTo = (count, object = reading) => bindObject(object, supplyOf(familyOf(count))).desired;

function plan(object, family, choices = {}) {
  const observed = {
    namespace: { kind: 'Namespace', metadata: { name: 'shop' } },
    referrers: [{ resource: DEPLOYMENTS, object }],
    inputs: supplyOf(family),
  };
  return planNamespaceUnbinding(observed, { keepPinned: false, secrets: true, ...choices });
}

test('whatever a workload names, one patch leaves it with the same content, and a second finds nothing', () => {
  const names = fc.uniqueArray(
    fc.constantFrom('login', 'login-ver-1', 'login-ver-2', 'login-ver-77', 'other'),
    { minLength: 1 },
  );
  const property = fc.property(
    names,
    fc.integer({ min: 1, max: 3 }),
    fc.boolean(),
    fc.boolean(),
    (written, at, bind, keepPinned) => {
      const object = bind ? boundTo(at, pulling(written)) : pulling(written);
      const after = plan(object, familyOf(3), { keepPinned }).writes[0]?.desired ?? object;
      const foreign = (one) => pulled(one).filter((name) => ['login-ver-77', 'other'].includes(name));
      expect(foreign(after)).toEqual(foreign(object));
      expect(new Set(pulled(after)).size).toBe(pulled(after).length);
      const contents = (one) => new Set(pulled(one).map((name) => (name === 'login' ? 'login-ver-3' : name)));
      expect(contents(after)).toEqual(contents(object));
      if (!keepPinned) expect(pulled(after)).not.toContain('login-ver-3');
      if (!pulled(after).some((name) => /-ver-\d$/.test(name)))
        expect(JSON.stringify(after)).not.toContain('kube-ripple.dev/');
      expect(plan(after, familyOf(3), { keepPinned }).writes).toEqual([]);
    },
  );
  fc.assert(property, { seed: 9, numRuns: 300 });
});

test('a source that is gone is made from the version in use, not the newest, before anything points at it', () => {
  const { writes } = plan(boundTo(2), { ...familyOf(3), source: undefined });
  expect(writes).toMatchObject([
    { verb: 'create', object: { metadata: { name: 'login' }, data: source('2').data } },
  ]);
});

test("a version that a workload's owner names is left, and said to be", () => {
  const object = pulling(['login-ver-1'], { annotations: { 'operator-sdk/primary-resource': 'shop/app' } });
  expect(plan(object, familyOf(2))).toMatchObject({
    writes: [],
    staying: ['Deployment shop/web: login-ver-1, since its owner names it'],
  });
});

test.each([
  ['its version and its source are both gone', { ...familyOf(1), source: undefined }, {}, 'are both gone'],
  ['Secrets may not be read', familyOf(2), { secrets: false }, 'RIPPLE_SECRETS=true'],
])('a workload is an obstacle, and keeps its records, when %s', (_, family, choices, message) => {
  expect(plan(boundTo(2), family, choices)).toMatchObject({
    writes: [],
    obstacles: [expect.stringContaining(message)],
  });
});
