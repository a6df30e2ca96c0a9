import { describe, expect, test } from 'vitest';
import { planStuckPods } from '../../shared/binding/plans/stuck-pods.ts';
import { bindObject } from '../../shared/binding/plans/workload.ts';
import { planCopies } from '../../shared/copies/plans/source.ts';
import { copyPolicy } from '../../shared/copies/policy.ts';
import { namespaceStops } from '../../shared/events/predicate.ts';
import { isPaused, withMetadata } from '../../shared/kube/objects/metadata.ts';
import { ARTIFACTS } from '../../shared/kube/objects/resources.ts';
import { readArtifact } from '../../shared/sources/artifacts/artifact.ts';
import { planKept, withKept } from '../../shared/sources/keep-plan.ts';
import { awaitedRecord } from '../../shared/sources/restored.ts';
import { versionsAmong } from '../../shared/sources/versions/family.ts';
import { planVersions } from '../../shared/sources/versions/plan.ts';
import { newVersion } from '../../shared/sources/versions/version.ts';
import { artifact } from '../support/artifacts.ts';
import { configOf, podSpec } from '../support/bindings.ts';
import { configMap, deployment, VERSIONED, workload } from '../support/objects.ts';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const GRACE = 600_000;
const PAUSED = 'kube-ripple.dev/paused';
const ago = (minutes) => new Date(NOW - minutes * 60_000).toISOString();
const having = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const annotated = (object, annotations) => withMetadata(object, { annotations });
const verbs = ({ writes }) => writes.map(({ verb, object }) => `${verb} ${object.metadata.name}`);

const key = { group: '', resource: 'configmaps', namespace: 'shop', name: 'conf' };
const shop = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', uid: 'new' } };
const restoredShop = annotated(having(shop, { creationTimestamp: ago(1) }), {
  'kube-ripple.dev/first-uid': 'shop old',
});
const conf = (a) => configMap('shop', 'conf', { a: String(a) }, VERSIONED);
const version = (number) => newVersion(conf(number), `conf-ver-${number}`, number);
const superseded = (number) => annotated(version(number), { 'kube-ripple.dev/superseded-at': ago(999) });

describe('a restore into a Namespace that still exists', () => {
  const byVelero = (object, minutes = 1) =>
    withMetadata(having(object, { creationTimestamp: ago(minutes) }), {
      labels: { 'velero.io/restore-name': 'a' },
    });
  const byKubectl = (object) =>
    having(object, {
      creationTimestamp: ago(1),
      managedFields: [{ manager: 'kubectl-create', fieldsV1: { 'f:metadata': { 'f:labels': {} } } }],
    });

  test.each([
    ['a source that Velero brought waits for its versions', byVelero(conf(3)), [], []],
    ['but no longer than grace', byVelero(conf(3), 11), [], ['create conf-ver-1']],
    ['a new source waits for nothing', byKubectl(conf(1)), [], ['create conf-ver-1']],
    ['an old version waits for the current one', conf(3), [byKubectl(superseded(2))], []],
    ['the current version waits for its source', undefined, [byKubectl(version(3))], []],
    ['with both there, an edit is followed', conf(4), [byKubectl(version(3))], ['create conf-ver-4']],
    [
      'an old version that nothing uses yet is kept',
      annotated(conf(3), { 'kapp.k14s.io/num-versions': '1' }),
      [version(3), byVelero(superseded(1))],
      [],
    ],
  ])('%s', (_, source, objects, expected) => {
    const family = { key, source, versions: versionsAmong(objects) };
    const facts = { namespace: shop, taken: [], inUse: new Set(), now: NOW, graceMs: GRACE };
    expect(verbs(planVersions({ ...family, ...facts }))).toEqual(expected);
  });

  test('a staged source waits for its record, for grace', () => {
    const sources = [byVelero(conf(3)), byVelero(conf(3), 11), byKubectl(conf(3))];
    expect(sources.map((source) => awaitedRecord(source, GRACE, NOW)?.reason)).toEqual([
      'Restoring',
      undefined,
      undefined,
    ]);
  });

  const bind = (object, inputs) =>
    bindObject(object, {
      families: [],
      artifacts: [],
      templateRules: [],
      compat: [],
      recentSince: NOW - GRACE,
      ...inputs,
    }).desired;
  const undone = (first, second) => {
    const earlier = bind(deployment('shop', 'web', ['conf']), first);
    return { ...bind(earlier, second), spec: earlier.spec };
  };

  test('a workload that was rolled back waits for its version', () => {
    const at = (number) => ({
      families: [{ key, source: conf(number), versions: versionsAmong([version(number)]) }],
    });
    const web = annotated(undone(at(1), at(2)), { 'kube-ripple.dev/rolled-at': ago(60) });
    const after = (minutes) => configOf(bind(having(web, { creationTimestamp: ago(minutes) }), at(2)));
    expect([after(9), after(11)]).toEqual([['conf-ver-1'], ['conf-ver-2']]);
  });

  test('an undo of an image stays, though its Artifact counts from 1 again', () => {
    const at = (tag, sequence) => {
      const reference = `example.com/app:${tag}`;
      const object = artifact('shop', 'app', { name: 'example.com/app', reference });
      return { artifacts: [readArtifact({ ...object, status: { reference, sequence } })] };
    };
    const imageAt = (inputs) => podSpec(bind(undone(at(2, 2), at(3, 3)), inputs)).containers[0].image;
    expect([imageAt(at(3, 1)), imageAt(at(4, 1))]).toEqual(['example.com/app:2', 'example.com/app:4']);
  });
});

test('the forwarder tells a restored Namespace from another, and does not throw on it', () => {
  expect([restoredShop, shop].map((one) => namespaceStops.remember(one) !== undefined)).toEqual([
    true,
    false,
  ]);
});

describe('a pause after a replace', () => {
  const manifest = having(conf(1), { uid: '1' });
  const replaced = ({ metadata: { managedFields } }, by = manifest) => having(by, { managedFields });
  const settled = (object) => planKept(key, object)[0]?.desired ?? object;
  const paused = withKept(manifest, { [PAUSED]: 'true' });

  test.each([
    ['stays if the command set it', replaced(paused), true],
    ['stays if it has come through a backup', replaced(settled(having(paused, { managedFields: [] }))), true],
    ['goes if it was written by hand', replaced(settled(annotated(manifest, { [PAUSED]: 'true' }))), false],
    ['goes if the manifest says no', replaced(paused, annotated(manifest, { [PAUSED]: 'false' })), false],
    [
      'does not return once removed by hand',
      replaced(settled(annotated(paused, { [PAUSED]: undefined }))),
      false,
    ],
  ])('%s', (_, object, expected) => {
    expect([isPaused(object), isPaused(settled(object)), planKept(key, settled(object))]).toEqual([
      expected,
      expected,
      [],
    ]);
  });
});

describe("an Artifact's copy in a namespace that does not accept it", () => {
  const policy = copyPolicy({ compat: [], grace: GRACE, trustedImageSources: [] }, ARTIFACTS);
  const copy = artifact('shop', 'app', {}, { 'kube-ripple.dev/copy': 'hub/app in shop' });

  test.each([
    ['goes', annotated(shop, { 'kube-ripple.dev/accept-images-from': '' }), copy, ['delete app']],
    ['is only marked where the consent may have been lost', shop, copy, ['patch app']],
    ['stays while it is paused', shop, annotated(copy, { [PAUSED]: 'true' }), []],
    [
      'is not deleted again while a finalizer holds it',
      shop,
      having(copy, { deletionTimestamp: ago(1) }),
      [],
    ],
    ['stays during a restore', restoredShop, copy, []],
  ])('%s', (_, namespace, object, expected) => {
    const observed = {
      key: { namespace: 'hub', name: 'app' },
      resource: ARTIFACTS,
      occupants: new Map([['shop', { object, origin: 'hub' }]]),
      unread: new Set(['shop']),
      policy,
      now: NOW,
    };
    expect(verbs(planCopies({ ...observed, namespaces: [namespace] }))).toEqual(expected);
  });
});

describe('an unready Pod of a revision that we have replaced', () => {
  const bound = (value) => ({ 'kube-ripple.dev/bound': value });
  const metadata = {
    name: 'db-0',
    creationTimestamp: ago(5),
    annotations: bound('old'),
    ownerReferences: [{ uid: '1' }],
  };

  test.each([
    ['is deleted', {}, ['delete db-0']],
    ['stays if the time of our rollout is forged', { 'kube-ripple.dev/rolled-at': ago(-60) }, []],
    ['stays if binding has been turned off', { 'kube-ripple.dev/bind': 'off' }, []],
  ])('%s', (_, changes, expected) => {
    const annotations = { 'kube-ripple.dev/rolled-at': ago(1), ...changes };
    const set = having(workload('StatefulSet', 'shop', 'db', { annotations }), { uid: '1', generation: 2 });
    set.spec.template.metadata.annotations = bound('new');
    set.status = { observedGeneration: 2, replicas: 1 };
    const pods = [{ apiVersion: 'v1', kind: 'Pod', metadata }];
    expect(verbs(planStuckPods(set, { pods, now: NOW }))).toEqual(expected);
  });
});
