import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { identityOf } from '../../shared/deploy/input/manifest.ts';
import { readBundle } from '../../shared/deploy/input/read.ts';
import { inputArtifactsSchema } from '../../shared/deploy/render/object-artifacts.ts';
import { planAppVersions } from '../../shared/deploy/render/version-plan.ts';
import { parseInput } from '../../shared/kube/values/input-error.ts';
import { toYaml } from '../../shared/kube/yaml/write.ts';
import { image, KEEP_ORIGINAL, manifestText, rendered } from '../support/deploys.ts';
import { configMap, deployment, secret, VERSIONED, workload } from '../support/objects.ts';

const _ = undefined;
const RUNS = { seed: 6, numRuns: 200 };
const objects = (manifests, options = {}) => rendered(manifests, { ...options, output: 'json' });
const read = (text) => readBundle([{ name: 'app.yaml', text }]).manifests.map(({ object }) => object);
const containerOf = ([object]) => object.spec.template.spec.containers[0];
const flagsArtifact = (more = {}) => ({
  type: 'kubernetes/configMap',
  name: 'flags',
  reference: 'flags-v003',
  ...more,
});
const shop = image('shop', 'shop:2.1');

describe('reading', () => {
  const [a, b] = ['a', 'b'].map((name) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name },
    data: { brace: '"}{\\' },
  }));
  const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });
  test.each([
    ['documents with empty ones between', `---\n${toYaml(a)}---\n# none\n--- # b\n${toYaml(b)}...\n---\n`],
    [
      'two files from Windows, concatenated',
      `\uFEFF${toYaml(a)}\uFEFF---\n${toYaml(b)}`.replaceAll('\n', '\r\n'),
    ],
    ['a List in a List', toYaml(list([a, list([b]), list(null)]))],
    [
      'a typed list',
      toYaml({ ...list([a, b].map(({ metadata, data }) => ({ metadata, data }))), kind: 'ConfigMapList' }),
    ],
    ['JSON objects in a row', JSON.stringify(a, _, '\t') + JSON.stringify(b, _, 2)],
    ['JSON, then YAML with braces', `${JSON.stringify(a)}\n---\n# {{ one }}{{ two }}\n${toYaml(b)}`],
    ['a JSON array', JSON.stringify([a, b])],
    ['a key written twice', `kind: Secret\n${toYaml(a)}---\n${toYaml(b)}`],
  ])('%s are read, and rendered as the same objects', (_name, text) => {
    expect(read(text)).toEqual([a, b]);
    expect(read(rendered(text))).toEqual([a, b]);
  });

  test.each([
    [[a, { ...b, kind: _ }], 'app.yaml: document 2: kind: is missing'],
    [list([a, { ...b, metadata: {} }]), 'app.yaml: items[1]: metadata.name: is missing'],
    [
      { ...a, metadata: { name: 'a', labels: { version: 1.2 } } },
      'metadata.labels.version: must be text; put it in quotes',
    ],
    [{ ...a, metadata: { name: '../b' } }, 'metadata.name: must not hold /'],
    ['# a failed export', 'hold no objects'],
    ['<html>Sign in</html>', 'app.yaml: is not a Kubernetes object'],
    [{ ...a, spec: { id: 2 ** 60 } }, 'spec.id: is above 2^53'],
    [
      configMap(_, 'a', {}, { 'kapp.k14s.io/versioned-explicit-ref': 'name: b' }),
      'versioned-explicit-ref: apiVersion: is missing',
    ],
  ])('an error names the file, the document and the field: %#', (manifests, message) => {
    expect(() => objects(manifests)).toThrow(message);
  });

  test('any JSON objects in a row read as those objects', () => {
    const text = fc.string({ unit: fc.constantFrom('{', '}', '"', '\\', ' ', '\n', 'a', '---') });
    const gap = fc.constantFrom('', ' ', '\n', '\r\n\r\n');
    fc.assert(
      fc.property(
        fc.array(fc.dictionary(text, text), { minLength: 1 }),
        gap,
        fc.constantFrom(0, 2),
        (bodies, between, indent) => {
          const written = bodies.map((data) => JSON.stringify({ ...a, data }, _, indent));
          expect(read(written.join(between))).toEqual(written.map((one) => JSON.parse(one)));
        },
      ),
      RUNS,
    );
  });

  test.each([
    [{ type: 'docker/image', name: 'shop' }, '[0].reference: is missing'],
    [[shop, image('shop', 'Shop 2')], '[1].reference: is not an image'],
    [[{ ...shop, type: 'docker/image.' }], '[0].type: is not a type'],
    [[{ ...shop, version: 2.1 }], '[0].version: must be text'],
  ])('a bad artifact is refused: %#', (value, message) => {
    expect(() => parseInput(inputArtifactsSchema, value, 'artifacts.json')).toThrow(
      `artifacts.json: ${message}`,
    );
  });
});

describe('binding', () => {
  test("an artifact's type is read whatever its case", () => {
    const artifacts = inputArtifactsSchema.parse([flagsArtifact({ type: 'Kubernetes/configmap' })]);
    expect(artifacts).toEqual([flagsArtifact()]);
  });

  const boundImage = (written, options) =>
    containerOf(objects(deployment(_, 'web', [], { container: { image: written } }), options)).image;
  test.each([
    ['case 13', 'shop', { requiredArtifacts: [shop] }, 'shop:2.1'],
    ['case 13', 'shop:2.0', { requiredArtifacts: [shop] }, 'shop:2.1'],
    ['case 14', 'shop:2.0', { artifacts: [shop], imageMatch: 'match-name-only' }, 'shop:2.0'],
    ['case 14', 'shop', { artifacts: [shop], imageMatch: 'match-name-only' }, 'shop:2.1'],
    [
      'case 15',
      'hub:5000/t/shop:9',
      { artifacts: [image('hub:5000/t/shop', 'hub:5000/t/shop:10')] },
      'hub:5000/t/shop:10',
    ],
    ['case 15, unlike Spinnaker', 'shop:9@sha256:ab', { artifacts: [shop] }, 'shop:2.1'],
    [
      'case 16',
      'shop',
      { account: 'prod', artifacts: [{ ...shop, location: 'far', metadata: { account: 'test' } }] },
      'shop:2.1',
    ],
    ['case 19', 'shop', { artifacts: [image('shop', 'shop:1')], requiredArtifacts: [shop] }, 'shop:2.1'],
    ["Docker Hub's long name", 'docker.io/library/shop:1', { artifacts: [shop] }, 'shop:2.1'],
    ['a neighbour', 'shop-broker:1', { artifacts: [shop] }, 'shop-broker:1'],
    [
      'a version for a reference',
      'shop',
      { artifacts: [{ type: 'docker/image', name: 'shop', version: 'sha256:ab' }] },
      'shop@sha256:ab',
    ],
  ])('%s: the image %s', (_name, written, options, expected) =>
    expect(boundImage(written, options)).toBe(expected),
  );

  test.each([
    ['another location', 'shop', { location: 'far' }, 'flags'],
    ['another account', 'shop', { location: 'shop', metadata: { account: 'test' } }, 'flags'],
    ['no account', 'shop', { location: 'shop' }, 'flags-v003'],
    ['no location, for a manifest with no namespace', _, {}, 'flags-v003'],
    ['an empty location, for a manifest with no namespace', _, { location: '' }, 'flags-v003'],
    ['no location, for a manifest in another namespace', 'shop', {}, 'flags'],
    ["a Secret's type", _, { type: 'kubernetes/secret' }, 'flags'],
  ])('case 17: a ConfigMap artifact with %s', (_name, namespace, more, name) => {
    const bound = objects(deployment(namespace, 'web', ['flags']), {
      account: 'prod',
      artifacts: [flagsArtifact(more)],
    });
    expect(containerOf(bound).envFrom).toEqual([{ configMapRef: { name } }]);
  });

  test.each([
    ['kubernetes/replicaSet', 'web-v004'],
    ['kubernetes/deployment', 'web'],
  ])('case 18: an autoscaler of a ReplicaSet, given a %s', (type, name) => {
    const spec = { scaleTargetRef: { kind: 'ReplicaSet', name: 'web' } };
    const autoscaler = {
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: { name: 'web' },
      spec,
    };
    const artifacts = [{ type, name: 'web', reference: 'web-v004', version: 'v009' }];
    expect(objects(autoscaler, { artifacts })[0].spec.scaleTargetRef.name).toBe(name);
  });

  test("a manifest with no namespace gets the effective namespace's version", () => {
    const artifacts = [
      flagsArtifact({ location: 'far', reference: 'flags-v009' }),
      flagsArtifact({ location: 'shop' }),
    ];
    const bound = objects(deployment(_, 'web', ['flags']), { namespace: 'shop', artifacts });
    expect(containerOf(bound).envFrom[0].configMapRef.name).toBe('flags-v003');
    expect(bound[0].metadata).toEqual({ name: 'web' });
  });

  test("the deploy's own object beats an input artifact, even when it is not versioned", () => {
    const bound = objects([deployment(_, 'web', ['flags']), configMap(_, 'flags')], {
      artifacts: [flagsArtifact()],
    });
    expect(containerOf(bound).envFrom[0].configMapRef.name).toBe('flags');
  });

  test('an explicit ref on a workload changes its pod template', () => {
    const annotations = {
      'kapp.k14s.io/versioned-explicit-ref': 'apiVersion: v1\nkind: ConfigMap\nname: flags',
    };
    const [web] = read(
      rendered(toYaml(deployment(_, 'web', [], { annotations })), { artifacts: [flagsArtifact()] }),
    );
    expect(web.spec.template.metadata.annotations).toEqual({
      'kube-ripple.dev/explicit-versions': 'flags-v003',
    });
  });

  const kind = (apiVersion, name) => [{ apiVersionKindMatcher: { apiVersion, kind: name } }];
  const config = (from, to) => ({
    apiVersion: 'kapp.k14s.io/v1alpha1',
    kind: 'Config',
    templateRules: [
      {
        resourceMatchers: to,
        affectedResources: { objectReferences: [{ resourceMatchers: from, path: ['spec', 'uses'] }] },
      },
    ],
  });
  const widget = (name, uses, annotations) => ({
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: { name, annotations },
    spec: { uses: { name: uses } },
  });
  const widgets = kind('example.com/v1', 'Widget');

  test('a kapp Config adds rules and is not an object; one in a labelled ConfigMap is both', () => {
    const rule = config(widgets, kind('v1', 'ConfigMap'));
    const holder = {
      ...configMap(_, 'rules', { 'config.yml': toYaml(rule) }),
      metadata: { name: 'rules', labels: { 'kapp.k14s.io/config': '' } },
    };
    const bound = (extra) => objects([widget('w', 'flags'), extra], { artifacts: [flagsArtifact()] });
    expect(bound(rule)).toEqual([JSON.parse(JSON.stringify(widget('w', 'flags-v003')))]);
    expect(bound(holder)).toMatchObject([{ spec: { uses: { name: 'flags-v003' } } }, { kind: 'ConfigMap' }]);
  });

  test('versions cascade along a chain, and a ring of them is refused', () => {
    const chain = (last) => [
      config(widgets, widgets),
      widget('a', 'b', VERSIONED),
      widget('b', 'c', VERSIONED),
      widget('c', last, VERSIONED),
    ];
    expect(objects(chain('end'), { scheme: 'kapp' }).map(({ spec }) => spec.uses.name)).toEqual([
      'b-ver-1',
      'c-ver-1',
      'end',
    ]);
    expect(() => objects(chain('a'), { scheme: 'kapp' })).toThrow('names itself');
  });
});

describe('versions', () => {
  function versionOf(object, scheme, versions, names = versions.map(({ metadata }) => metadata.name)) {
    const naming = { namespace: 'shop', artifacts: [], requiredArtifacts: [], scheme, id: 'test' };
    const families = new Map([[identityOf(object), { versions, names }]]);
    return planAppVersions({ manifests: [{ object, origin: 'test' }], rules: [] }, naming, families)
      .resolved[0].version;
  }

  test.each([
    [[], 'flags-v000'],
    [['flags-v000', 'flags-v004'], 'flags-v005'],
    [['flags-v999'], 'flags-v1000'],
    [['flags-vjunk', 'flags-v-7', 'flags-v000', 'other-v008'], 'flags-v001'],
  ])('case 11: after %j comes %s', (names, next) => {
    expect(versionOf(configMap('shop', 'flags'), 'spinnaker', [], names).metadata.name).toBe(next);
  });

  test("nothing in a Secret version's metadata follows from its values", () => {
    const metadata = (value) => versionOf(secret('shop', 'creds', { value }, VERSIONED), 'kapp', []).metadata;
    expect(metadata('one')).toEqual(metadata('two'));
  });

  test('over any history a name never gets other content, and a repeat makes no version', () => {
    const make = {
      config: (value) => configMap('shop', 'x', { value }),
      pod: (value) => workload('ReplicaSet', 'shop', 'x', { container: { image: value } }),
    };
    const history = fc.array(fc.constantFrom('a', 'b', 'c'), { maxLength: 14 });
    fc.assert(
      fc.property(
        history,
        fc.constantFrom('kapp', 'spinnaker'),
        fc.constantFrom('config', 'pod'),
        (values, scheme, shape) => {
          const stored = new Map();
          for (const value of values) {
            const object = make[shape](value);
            if (scheme === 'kapp') object.metadata.annotations = VERSIONED;
            const version = versionOf(object, scheme, [...stored.values()]);
            expect(stored.get(version.metadata.name) ?? version).toEqual(version);
            stored.set(version.metadata.name, version);
          }
          const changes = values.filter((value, index) => value !== values[index - 1]).length;
          expect(stored.size).toBe(scheme === 'kapp' ? changes : new Set(values).size);
        },
      ),
      RUNS,
    );
  });

  test('render names versions only when asked, and then keeps the original as kapp does', () => {
    const text = toYaml(configMap(_, 'flags', {}, { ...VERSIONED, ...KEEP_ORIGINAL }));
    expect(rendered(text)).toBe(text);
    expect(read(rendered(text, { scheme: 'kapp' })).map(({ metadata }) => metadata.name)).toEqual([
      'flags-ver-1',
      'flags',
    ]);
  });
});

describe("the author's layout", () => {
  const pod = (containers) =>
    `apiVersion: v1\nkind: Pod\nmetadata:\n    name: web # the name\nspec:\n    containers:\n${containers}`;

  test('comments, quotes and indentation stay, across documents', () => {
    const text = `# first\n${pod(`    -   image: 'shop'  # one\n`)}# last\n---\n# only a comment\n---\n${pod('    - {image: "shop", name: b}\n')}`;
    expect(rendered(text, { artifacts: [shop] })).toBe(text.replaceAll('shop', 'shop:2.1'));
  });

  test('an alias that means something else elsewhere is written out, and the comments stay', () => {
    const text = pod(
      '    - &main\n      name: &name shop # same as the image\n      image: *name\n      stdin: yes\n    - <<: *main\n      name: second\n',
    );
    const output = rendered(text, { artifacts: [shop] });
    expect(read(output)[0].spec.containers).toEqual(
      ['shop', 'second'].map((name) => ({ name, image: 'shop:2.1', stdin: true })),
    );
    expect(output).toMatch(/# the name[^]*# same as the image/);
  });

  test('whatever the layout, the YAML holds the objects that the JSON does', () => {
    const container = fc.constantFrom(
      '    - image: shop\n',
      '    - image: >-\n        shop\n',
      '    - {image: !!str shop, name: *n}\n',
      '    - image: *n # aliased\n',
      '    - <<: {image: shop}\n',
      '    - image: other\n      image: shop\n      args:\n\n',
      '    - image: shop\n      name: |+\n        ---\n\n',
    );
    const document = fc
      .array(container, { minLength: 1, maxLength: 4 })
      .map((some) => `x: &n shop\n${pod(some.join(''))}`);
    const start = fc.constantFrom('', '---\n', '# top\n---\n', '%YAML 1.1\n---\n');
    fc.assert(
      fc.property(start, fc.array(document, { minLength: 1, maxLength: 3 }), (first, documents) => {
        const text = first + manifestText(documents);
        const expected = objects(text, { artifacts: [shop] });
        expect(read(rendered(text, { artifacts: [shop] }))).toEqual(expected);
        expect(new Set(expected.flatMap(({ spec }) => spec.containers.map((one) => one.image)))).toEqual(
          new Set(['shop:2.1']),
        );
      }),
      RUNS,
    );
  });
});
