import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { modeOf } from '../../shared/binding/mode.ts';
import { handedBack } from '../../shared/binding/plans/hand-back.ts';
import { bindObject } from '../../shared/binding/plans/workload.ts';
import { currentVersion, versionsAmong } from '../../shared/sources/versions/family.ts';
import { planVersions } from '../../shared/sources/versions/plan.ts';
import { newVersion } from '../../shared/sources/versions/version.ts';
import { ObjectReferences } from '../../shared/workloads/references/references.ts';
import { matcherSchema, matchesAny } from '../../shared/workloads/references/template-rules.ts';
import { configOf, podSpec } from '../support/bindings.ts';
import { configMap, deployment, secret, VERSIONED, workload } from '../support/objects.ts';

const key = { group: '', resource: 'configmaps', namespace: 'shop', name: 'conf' };
const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };

/** Carries out version's plans on a family until they are empty. */
function withContent(family, a, { annotations = VERSIONED, inUse = undefined } = {}) {
  let next = { key, source: configMap('shop', 'conf', { a }, annotations), versions: family?.versions ?? [] };
  for (let round = 0; round < 5; round++) {
    const { writes } = planVersions({ ...next, namespace, taken: [], inUse, now: 1000, graceMs: 0 });
    if (writes.length === 0) return next;
    const objects = new Map(next.versions.map(({ name, object }) => [name, object]));
    for (const { verb, object, desired = object } of writes)
      objects[verb === 'delete' ? 'delete' : 'set'](object.metadata.name, desired);
    next = { ...next, versions: versionsAmong([...objects.values()]) };
  }
  throw new Error('the plans did not settle');
}

const bind = (object, family) =>
  bindObject(object, { families: [family], artifacts: [], templateRules: [], compat: [] });
const undo = (object, earlier) => ({ ...object, spec: earlier.spec });
const naming = (object, name) => {
  const copy = structuredClone(object);
  podSpec(copy).containers[0].envFrom = [{ configMapRef: { name } }];
  return copy;
};

describe('the rollback table', () => {
  const one = withContent(undefined, 'A');
  const two = withContent(one, 'B');
  const fresh = deployment('shop', 'web', ['conf']);
  const onOne = bind(fresh, one).desired;
  const onTwo = bind(onOne, two).desired;

  test.each([
    ['a new workload is bound', fresh, two, 'conf-ver-2', 'behind'],
    ['a re-apply is bound', naming(onTwo, 'conf'), two, 'conf-ver-2', 'behind'],
    ["the author's pin is left", naming(fresh, 'conf-ver-1'), two, 'conf-ver-1', 'pinned'],
    ['a pin on a workload that we bound is left', naming(onTwo, 'conf-ver-1'), two, 'conf-ver-1', 'pinned'],
    ['a rollback stays', undo(onTwo, onOne), two, 'conf-ver-1', 'held'],
    ['a rollback stays through a re-apply', naming(undo(onTwo, onOne), 'conf'), two, 'conf-ver-1', 'behind'],
    ['a rollback to before we bound stays', undo(onTwo, fresh), two, 'conf', 'held'],
    ['new content ends a rollback', undo(onTwo, onOne), withContent(two, 'C'), 'conf-ver-3', 'behind'],
    [
      'a source that is ahead of its versions moves nothing',
      onOne,
      { ...two, source: configMap('shop', 'conf', { a: 'C' }, VERSIONED) },
      'conf-ver-1',
      'behind',
    ],
  ])('%s', (_, object, family, name, state) => {
    const { desired, decisions } = bind(object, family);
    expect([configOf(desired), decisions.map((decision) => decision.state)]).toEqual([[name], [state]]);
  });

  test('the stored records keep their format', () => {
    expect(onTwo.spec.template.metadata.annotations).toEqual({
      'kube-ripple.dev/bound': '{"configmap/conf":"conf-ver-2"}',
    });
    expect(onTwo.metadata.labels).toEqual({ 'kube-ripple.dev/bound-be17149041': '2.b2e09c690b' });
  });
});

test('after any history, a workload has the latest content or the one it was rolled back to, and plans are silent', () => {
  const step = fc.constantFrom('A', 'B', 'C', 'undo', 're-apply');
  const scheme = fc.constantFrom(
    { ...VERSIONED, 'kapp.k14s.io/num-versions': '1' },
    { 'strategy.spinnaker.io/versioned': 'true', 'strategy.spinnaker.io/max-version-history': '2' },
  );
  const property = fc.property(scheme, fc.array(step, { maxLength: 25 }), (annotations, steps) => {
    let family = withContent(undefined, 'A', { annotations });
    let object = bind(deployment('shop', 'web', ['conf']), family).desired;
    let [previous, expected] = [object, 'A'];
    const contentOf = (one) => family.versions.find(({ name }) => name === configOf(one)[0]).object.data.a;
    for (const action of steps) {
      const before = object;
      if (action === 'undo') [object, expected] = [undo(object, previous), contentOf(previous)];
      else if (action === 're-apply') object = naming(object, 'conf');
      else if (action !== family.source.data.a) {
        family = withContent(family, (expected = action), {
          annotations,
          inUse: new Set([object, previous].flatMap(configOf)),
        });
      }
      object = bind(object, family).desired;
      if (configOf(object)[0] !== configOf(before)[0]) previous = before;
      expect(contentOf(object)).toBe(expected);
      expect(currentVersion(family).object.data).toEqual(family.source.data);
      expect(bind(object, family).desired).toEqual(object);
    }
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test.each([
  [{}, 'reference'],
  [{ annotations: { 'kube-ripple.dev/bind': 'False' } }, 'off'],
  [{ ownerReferences: [{ kind: 'Shop', name: 'main' }] }, 'off'],
  [
    {
      ownerReferences: [{ kind: 'Shop', name: 'main' }],
      annotations: { 'kube-ripple.dev/bind': 'reference' },
    },
    'reference',
  ],
  [{ labels: { 'kube-ripple.dev/app': 'shop' } }, 'off'],
  [{ labels: { 'kapp.k14s.io/app': '1' } }, 'off'],
  [{ labels: { 'helm.toolkit.fluxcd.io/name': 'shop' } }, 'restart'],
  [{ managedFields: [{ manager: 'argocd-controller' }] }, 'restart'],
  [{ annotations: { 'cert-manager.io/cluster-issuer': 'acme' } }, 'off'],
])('the mode with %j is %s', (metadata, mode) => {
  expect(modeOf({ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata }, { compat: [] }).name).toBe(
    mode,
  );
});

test.each([
  [{ allMatcher: {} }, true],
  [{ anyMatcher: { matchers: [] } }, false],
  [{ andMatcher: { matchers: [{ allMatcher: {} }, { customResourceMatcher: {} }] } }, false],
  [{ notMatcher: { matcher: { customResourceMatcher: {} } } }, true],
  [{ APIVersionKindMatcher: { APIVersion: 'v1', Kind: 'ConfigMap' } }, true],
  [{ apiGroupKindMatcher: { apiGroup: 'apps', kind: 'ConfigMap' } }, false],
  [{ kindNamespaceNameMatcher: { kind: 'ConfigMap', namespace: 'shop', name: 'conf' } }, true],
  [{ hasAnnotationMatcher: { keys: ['kapp.k14s.io/versioned', 'other'] } }, false],
  [{ hasNamespaceMatcher: {} }, true],
  [{ hasNamespaceMatcher: { names: ['hub'] } }, false],
  [{ emptyFieldMatcher: { path: ['binaryData'] } }, true],
  [{ emptyFieldMatcher: { path: ['data'] } }, false],
])("kapp's matcher %j gives %s", (matcher, matches) => {
  expect(matchesAny([matcherSchema.parse(matcher)], configMap('shop', 'conf', { a: '1' }, VERSIONED))).toBe(
    matches,
  );
});

test("every field of Carvel's kinds in kapp's table is found, and nulls on the way are passed over", () => {
  const [configMapRef, secretRef] = [{ name: 'c' }, { name: 's' }];
  const from = [{ configMapRef }, { secretRef }];
  const inline = { pathsFrom: from };
  const cluster = { kubeconfigSecretRef: secretRef };
  const count = (apiVersion, kind, spec) => {
    const references = new ObjectReferences({ apiVersion, kind, metadata: { name: 'x' }, spec }, []);
    return [configMap('shop', 'c'), secret('shop', 's')].map((target) => references.to(target).length);
  };
  const fetch = [
    null,
    {
      inline,
      imgpkgBundle: { secretRef },
      http: { secretRef },
      git: { secretRef },
      helmChart: { repository: { secretRef } },
    },
  ];
  const template = [
    {
      ytt: { inline, valuesFrom: from },
      helmTemplate: { valuesFrom: from },
      cue: { valuesFrom: from },
      sops: { pgp: { privateKeySecretRef: secretRef } },
    },
  ];
  expect(count('kappctrl.k14s.io/v1alpha1', 'App', { fetch, template, cluster })).toEqual([5, 11]);
  expect(
    count('packaging.carvel.dev/v1alpha1', 'PackageInstall', { values: [{ secretRef }], cluster }),
  ).toEqual([0, 2]);
  expect(count('packaging.carvel.dev/v1alpha1', 'PackageRepository', { fetch: { inline } })).toEqual([1, 1]);
});

test('a field goes back to the manager of its list item, not to one that edited beside it, and our records to nobody', () => {
  const volume = (fields) => ({ 'f:spec': { 'f:volumes': { 'k:{"name":"conf"}': fields } } });
  const ours = {
    ...volume({ 'f:configMap': { 'f:name': {} } }),
    'f:metadata': { 'f:labels': { '.': {}, 'f:kube-ripple.dev/bound-1': {} } },
  };
  const edit = {
    manager: 'kubectl-edit',
    operation: 'Update',
    fieldsV1: volume({ 'f:configMap': { 'f:defaultMode': {} } }),
  };
  const managedFields = [
    { manager: 'helm', operation: 'Apply', fieldsV1: volume({ '.': {}, 'f:name': {} }) },
    edit,
    { manager: 'kube-ripple-bind', fieldsV1: ours },
  ];
  const returned = handedBack({ metadata: { managedFields } });
  expect(returned.metadata.managedFields).toEqual([
    {
      manager: 'helm',
      operation: 'Apply',
      fieldsV1: volume({ '.': {}, 'f:name': {}, 'f:configMap': { 'f:name': {} } }),
    },
    edit,
  ]);
  expect(handedBack(returned)).toBeUndefined();
});

describe('a versioned pull secret', () => {
  const family = (count) => {
    const login = (number) => secret('shop', 'login', { a: String(number) }, VERSIONED);
    const versions = [1, 2].slice(0, count).map((at) => newVersion(login(at), `login-ver-${at}`, at));
    return {
      key: { ...key, resource: 'secrets', name: 'login' },
      source: login(count),
      versions: versionsAmong(versions),
    };
  };
  const pulling = (name, container = {}) =>
    workload('Deployment', 'shop', 'web', { container, pod: { imagePullSecrets: [{ name }] } });
  const reading = { envFrom: [{ secretRef: { name: 'login' } }] };

  test('keeps its plain name and rolls nothing, also beside a variable that is bound', () => {
    expect(bind(pulling('login'), family(2)).desired).toEqual(pulling('login'));
    expect(podSpec(bind(pulling('login', reading), family(2)).desired)).toMatchObject({
      containers: [{ envFrom: [{ secretRef: { name: 'login-ver-2' } }] }],
      imagePullSecrets: [{ name: 'login' }],
    });
  });

  test('that is bound already stays until it changes, and then gets its plain name', () => {
    const stored = bind(pulling('login', reading), family(1)).desired;
    stored.spec.template.spec = podSpec(pulling('login-ver-1'));
    expect(bind(stored, family(1)).desired).toEqual(stored);
    const { desired } = bind(stored, family(2));
    expect([podSpec(desired), JSON.stringify(desired).includes('bound')]).toEqual([
      podSpec(pulling('login')),
      false,
    ]);
  });
});
