import fc from 'fast-check';
import { expect, test } from 'vitest';
import { planAdmission } from '../../shared/binding/admission/plan.ts';
import { versionForPod } from '../../shared/binding/decisions/pod.ts';
import { bindObject, rollsPods } from '../../shared/binding/plans/workload.ts';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { setAt } from '../../shared/kube/values/fields.ts';
import { toSource } from '../../shared/sources/source.ts';
import { EMPTY_SPEC } from '../../shared/sources/stages/spec.ts';
import { versionsAmong } from '../../shared/sources/versions/family.ts';
import { newVersion } from '../../shared/sources/versions/version.ts';
import { readStamp } from '../../shared/workloads/marks.ts';
import { configReadBy } from '../../shared/workloads/references/read-by-pods.ts';
import { configOf } from '../support/bindings.ts';
import { configMap, workload } from '../support/objects.ts';
import { TRACKED } from '../support/staged-world.ts';
const NOW = Date.parse('2026-01-01T12:00:00Z');
const ID = 'configmap/conf';
const key = { group: '', resource: 'configmaps', namespace: 'shop', name: 'conf' };
const wrote = (manager, second, fieldsV1) => [
  { manager, operation: 'Apply', time: timestamp(NOW + second * 1000), fieldsV1 },
];

/** The source has been `one`, which is stable, and became `two` at second 0. */
function world(spec = {}, { manager = 'tool', mode = 'two', annotations = {} } = {}) {
  const content = (value) =>
    configMap('shop', 'conf', { mode: value }, { 'kube-ripple.dev/rollout': 'canary', ...annotations });
  const source = content(mode);
  source.metadata.managedFields = wrote(manager, 0, { 'f:data': { 'f:mode': {} } });
  const versions = versionsAmong(
    ['one', 'two']
      .slice(0, mode === 'one' ? 1 : 2)
      .map((value, at) => newVersion(content(value), `conf-ver-${at + 1}`, at + 1)),
  );
  for (const { object } of versions) object.metadata.creationTimestamp = timestamp(NOW);
  const family = { key, source, versions };
  const record = { spec: { ...EMPTY_SPEC, stable: { version: 'conf-ver-1' }, ...spec } };
  const stagings = new Map([['ConfigMap/conf', toSource(source, record, family).staging]]);
  return { families: [family], artifacts: [], templateRules: [], compat: [], stagings };
}
const AT_REST = world({}, { mode: 'one' });
const CANDIDATE = { candidate: { version: 'conf-ver-2' } };
const REJECTED = { rejected: [{ version: 'conf-ver-2' }], history: [{ result: 'RolledBack' }] };

function stored(options = {}) {
  const object = workload('Deployment', 'shop', 'web', {
    container: { envFrom: [{ configMapRef: { name: 'conf' } }] },
    ...TRACKED,
    ...options,
  });
  object.metadata.uid = 'web';
  return bindObject(object, AT_REST).desired;
}

function applied(object, change, { manager = 'tool', second = 1 } = {}) {
  const next = structuredClone(object);
  change(next.spec.template);
  next.metadata.managedFields = wrote(manager, second, {
    'f:spec': { 'f:template': { 'f:spec': { 'f:containers': { 'k:{"name":"main"}': {} } } } },
  });
  return next;
}
const newImage = ({ spec }) => void (spec.containers[0].image = 'example.com/app:2');
const newChecksum = ({ metadata }) =>
  void (metadata.annotations = { ...metadata.annotations, checksum: '2' });
const withDigest = ({ spec }) => void (spec.containers[0].image += '@sha256:abcd');
const HELM = { annotations: { 'meta.helm.sh/release-name': 'app' } };

test.each([
  ['a new image, just after the config', {}, newImage, {}, 'conf-ver-2'],
  ['a new image, just before it', {}, newImage, { second: -30 }, 'conf-ver-2'],
  ['the same under Helm, which writes config first', HELM, newImage, { second: -30 }, 'conf-ver-1'],
  ['a new image, two minutes later', {}, newImage, { second: 120 }, 'conf-ver-1'],
  ['a new image from another manager', {}, newImage, { manager: 'ci' }, 'conf-ver-1'],
  ['a checksum', {}, newChecksum, {}, 'conf-ver-1'],
  ['a digest beside the tag', {}, withDigest, {}, 'conf-ver-1'],
])('%s', (_, options, change, write, version) => {
  const old = stored(options);
  expect(readStamp(planAdmission(applied(old, change, write), old, world(CANDIDATE)))[ID]).toBe(version);
});

test('a released workload keeps its config through a rejection and a hold, until the source goes back', () => {
  const old = stored();
  const released = planAdmission(applied(old, newImage), old, world(CANDIDATE));
  const after = (inputs) => {
    const { desired, decisions } = bindObject(released, inputs);
    return [readStamp(desired)[ID], decisions[0].reason];
  };
  expect(after(world(REJECTED))).toEqual(['conf-ver-2', 'Exposed']);
  expect(after(world({}, { annotations: { 'kube-ripple.dev/hold': 'conf-ver-1' } }))).toEqual([
    'conf-ver-2',
    'Exposed',
  ]);
  expect(after(AT_REST)[0]).toBe('conf-ver-1');
});

test.each([
  ['env', {}, true, false],
  ['a mount', { pod: { volumes: [{ name: 'conf', configMap: { name: 'conf' } }] } }, true, true],
  [
    'a mount, under a record of an earlier release',
    { pod: { volumes: [{ name: 'conf', configMap: { name: 'conf' } }] } },
    undefined,
    false,
  ],
])('opting in with %s', (_, options, bindsMounts, rolls) => {
  const object = stored(options);
  expect(rollsPods(object, bindObject(object, world({ bindsMounts }, { mode: 'one' })))).toBe(rolls);
});

test('whatever is applied in whichever phase, Git keeps its fields, and only an admitted workload has Pods on the candidate', () => {
  const phases = {
    waits: CANDIDATE,
    admitted: { ...CANDIDATE, admitted: ['Deployment/web'] },
    rejected: REJECTED,
  };
  const step = fc.record({
    phase: fc.constantFrom(...Object.keys(phases)),
    checksum: fc.option(fc.nat(3)),
    admits: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 8 }), (steps) => {
      let object = stored();
      for (const { phase, checksum, admits } of steps) {
        const inputs = world(phases[phase]);
        const written = applied(
          object,
          ({ metadata }) =>
            checksum === null || setAt(metadata, ['annotations', 'checksum'], String(checksum)),
        );
        object = bindObject(admits ? planAdmission(written, object, inputs) : written, inputs).desired;
        const { desired, decisions } = bindObject(object, inputs);
        const pod = { apiVersion: 'v1', kind: 'Pod', ...object.spec.template };
        const version = versionForPod(pod, [...configReadBy(pod)][0], { object, decisions }, inputs);
        expect([configOf(object), version.name]).toEqual([
          ['conf'],
          phase === 'admitted' ? 'conf-ver-2' : 'conf-ver-1',
        ]);
        expect(desired).toEqual(object);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('a workload that gets its stamp keeps its baselines, so that it is not taken for a replace', () => {
  const seenOf = ({ metadata }) => Object.keys(metadata.labels).filter((name) => name.includes('/seen-'));
  const object = stored();
  const stamped = bindObject(object, world({ ...CANDIDATE, admitted: ['Deployment/web'] })).desired;
  expect([readStamp(stamped)[ID], seenOf(stamped)]).toEqual(['conf-ver-2', seenOf(object)]);
});
