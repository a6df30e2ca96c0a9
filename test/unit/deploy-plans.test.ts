import { describe, expect, test } from 'vitest';
import { checkAnnotations, ignoredAnnotations } from '../../shared/deploy/input/annotations.ts';
import { readBundle } from '../../shared/deploy/input/read.ts';
import { planDependencies } from '../../shared/deploy/plans/dependencies.ts';
import { readinessOf } from '../../shared/deploy/plans/readiness.ts';
import { unboundImages } from '../../shared/deploy/render/artifact-matcher.ts';
import { digest } from '../../shared/kube/values/digest.ts';
import { image, kapp, manifestText, rendered } from '../support/deploys.ts';
import { configMap, deployment, openCrd } from '../support/objects.ts';

const configOf = (sections) =>
  readBundle([
    {
      name: 'kapp.yaml',
      text: manifestText({ apiVersion: 'kapp.k14s.io/v1alpha1', kind: 'Config', ...sections }),
    },
  ]);
const EVERYTHING = [{ allMatcher: {} }];
const ofKind = (apiVersion, kind) => [{ apiVersionKindMatcher: { apiVersion, kind } }];

describe('change rules', () => {
  /** Each object is in the group of its own name. */
  const step = (name, rules = [], { action = 'create', make = deployment } = {}) => {
    const object = make('shop', name);
    object.metadata.annotations = kapp({
      'change-group': ' {name}\n',
      ...Object.fromEntries(rules.map((rule, index) => [`change-rule.${index}`, rule])),
    });
    return { action, object, origin: action === 'delete' ? undefined : `${name}.yaml` };
  };
  const waits = (steps, sections = {}) => {
    const dependencies = planDependencies(steps, configOf(sections));
    const nameOf = ({ object }) => object.metadata.name;
    return steps
      .flatMap((one) => dependencies.of(one).map((first) => `${nameOf(first)} < ${nameOf(one)}`))
      .sort();
  };
  const [deleted, config] = [{ action: 'delete' }, { make: configMap }];

  test.each([
    ['after', [step('a', ['upsert  after upserting b\n']), step('b')], ['b < a']],
    ['before', [step('a', ['upsert before upserting b']), step('b')], ['a < b']],
    ['an upsert after a delete', [step('a', ['upsert after deleting b']), step('b', [], deleted)], ['b < a']],
    ['a delete before an upsert', [step('a', ['delete before upserting b'], deleted), step('b')], ['a < b']],
    ['a rule for the other action', [step('a', ['delete after upserting b']), step('b')], []],
    ["an object's own group", [step('a', ['upsert after upserting a'])], []],
    ['a bad rule that is only in the cluster', [step('a', ['whenever'], deleted)], []],
    [
      "kapp's own groups",
      [step('a', ['upsert after upserting change-groups.kapp.k14s.io/pod-related']), step('b', [], config)],
      ['b < a'],
    ],
    [
      'delayed config, which delays workloads but not the one that it waits for',
      [step('conf', ['upsert after upserting job'], config), step('job'), step('web')],
      ['conf < web', 'job < conf', 'job < web'],
    ],
  ])('%s', (_name, steps, expected) => expect(waits(steps)).toEqual(expected));

  test('bindings give groups and rules, and one marked ignoreIfCyclical gives way', () => {
    const sections = (ignoreIfCyclical) => ({
      changeGroupBindings: [{ name: '{kind}-in-{namespace}', resourceMatchers: EVERYTHING }],
      changeRuleBindings: [
        {
          rules: ['upsert after upserting ConfigMap-in-shop'],
          ignoreIfCyclical,
          resourceMatchers: ofKind('apps/v1', 'Deployment'),
        },
      ],
    });
    const against = [step('a'), step('b', ['upsert after upserting a'], config)];
    expect(waits([step('a'), step('b', [], config)], sections(false))).toEqual(['b < a']);
    expect(waits(against, sections(true))).toEqual(['a < b']);
    expect(() => waits(against, sections(false))).toThrow('form a cycle');
  });

  test('a cycle is named, a bad rule is placed, and a group that nothing is in is warned of', () => {
    const ring = ['ab', 'bc', 'ca'].map(([name, next]) => step(name, [`upsert after upserting ${next}`]));
    expect(() => waits(ring)).toThrow(
      'Deployment shop/c waits for Deployment shop/a waits for Deployment shop/b waits for Deployment shop/c;',
    );
    expect(() => waits([step('a', ['upsert after b'])])).toThrow(
      'a.yaml: kapp.k14s.io/change-rule.0: "upsert after b" is no rule',
    );
    expect(planDependencies([step('a', ['upsert after upserting typo'])], configOf({})).warnings).toEqual([
      'a.yaml: kapp.k14s.io/change-rule.0: no manifest is in the group typo',
    ]);
  });

  test('rules without a cycle are all kept, and the default order never adds one', () => {
    for (let seed = 1; seed <= 200; seed++) {
      const bit = (...at) => parseInt(digest([seed, ...at], 2), 16) % 3 === 0;
      const names = [...'abcdef'];
      const earlier = names.map((name, index) => names.slice(0, index).filter((first) => bit(name, first)));
      const steps = names.map((name, index) =>
        step(
          name,
          earlier[index].map((first) => `upsert after upserting ${first}`),
          bit(name) ? config : {},
        ),
      );
      const found = waits(steps);
      expect(found).toEqual(
        expect.arrayContaining(
          names.flatMap((name, index) => earlier[index].map((first) => `${first} < ${name}`)),
        ),
      );
      expect(found.filter((pair) => pair[0] === pair.at(-1))).toEqual([]);
    }
  });
});

describe('readiness', () => {
  const NOTHING = { pods: [], replicaSets: [] };
  const { waitRules } = configOf({
    waitRules: [
      {
        resourceMatchers: ofKind('example.com/v1', 'Database'),
        supportsObservedGeneration: true,
        conditionMatchers: [
          { type: 'Up', status: true, success: true, supportsObservedGeneration: true },
          { type: 'Broken', status: 'True', failure: true },
          { type: 'Starting', status: 'True', unblockChanges: true },
        ],
      },
    ],
  });
  const database = (types, { seen = 2, seenByCondition = 2, annotations } = {}) => ({
    apiVersion: 'example.com/v1',
    kind: 'Database',
    metadata: { name: 'main', generation: 2, annotations },
    status: {
      observedGeneration: seen,
      conditions: types.map((type) => ({ type, status: 'True', observedGeneration: seenByCondition })),
    },
  });
  const balancer = (ingress) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web' },
    spec: { type: 'LoadBalancer' },
    status: { loadBalancer: { ingress } },
  });

  test.each([
    ['no condition', database([]), 'waiting'],
    ['success', database(['Starting', 'Up']), 'ready'],
    ['a failure beside a success', database(['Up', 'Broken']), 'failed'],
    ['a failure of an earlier generation', database(['Broken'], { seen: 1 }), 'waiting'],
    ['a success of an earlier generation', database(['Up'], { seenByCondition: 1 }), 'waiting'],
    ['unblockChanges', database(['Starting']), 'unblocking'],
    ['disable-wait', database(['Broken'], { annotations: kapp({ 'disable-wait': '' }) }), 'ready'],
    ['a CRD that is not established', openCrd('example.com', 'Box'), 'waiting'],
    ['a load balancer with no address', balancer([]), 'waiting'],
    ['a load balancer with one', balancer([{ ip: '192.0.2.1' }]), 'ready'],
    [
      'a suspended Job',
      { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'j' }, spec: { suspend: true } },
      'waiting',
    ],
    ['a kind with no rule', configMap('shop', 'flags'), 'ready'],
  ])('%s', (_name, object, state) => expect(readinessOf(object, NOTHING, waitRules).state).toBe(state));

  test.each([
    [{}, 'failed'],
    [{ 'disable-associated-resources-wait': '' }, 'waiting'],
    [{ 'apps-v1-deployment-wait-minimum-replicas-available': '1' }, 'ready'],
    [{ 'apps-v1-deployment-wait-minimum-replicas-available': '10%' }, 'ready'],
    [{ 'apps-v1-deployment-wait-minimum-replicas-available': '50%' }, 'failed'],
  ])('of four pods one is ready and one crashes: with %j the Deployment is %s', (annotations, state) => {
    const web = {
      ...deployment('shop', 'web', [], { annotations: kapp(annotations) }),
      status: { observedGeneration: 1 },
    };
    Object.assign(web.metadata, { uid: 'web', generation: 1 });
    web.spec.replicas = 4;
    const child = (uid, owner, status) => ({
      metadata: { name: uid, uid, ownerReferences: [{ uid: owner }] },
      status,
    });
    const pods = [
      child('one', 'set', { conditions: [{ type: 'Ready', status: 'True' }] }),
      child('two', 'set', { containerStatuses: [{ state: { waiting: { reason: 'CrashLoopBackOff' } } }] }),
    ];
    expect(readinessOf(web, { pods, replicaSets: [child('set', 'web')] }, []).state).toBe(state);
  });
});

describe('nothing is dropped in silence', () => {
  test('each annotation and part of a Config that does nothing is named', () => {
    const object = deployment('shop', 'web', [], {
      annotations: {
        ...kapp({ 'renew-duration': '1h', 'change-rule.x': '', 'disable-original': '' }),
        'moniker.spinnaker.io/stack': 'a',
      },
    });
    object.spec.template.metadata.annotations = kapp({ 'deploy-logs': '' });
    expect(
      ignoredAnnotations({ object, origin: 'app.yaml' }).map((line) => /\/([\w-]+)/.exec(line)[1]),
    ).toEqual(['renew-duration', 'stack', 'deploy-logs']);
    expect(configOf({ rebaseRules: [], waitRules: [{ ytt: {} }] }).warnings).toEqual([
      expect.stringContaining('rebaseRules is ignored'),
      expect.stringContaining('waitRules[0] is ignored'),
    ]);
  });

  test.each([
    'update-strategy',
    'create-strategy',
    'delete-strategy',
    'apps-v1-deployment-wait-minimum-replicas-available',
  ])('a misspelt %s is refused', (name) => {
    const object = configMap('shop', 'flags', {}, kapp({ [name]: 'orphaned' }));
    expect(() => checkAnnotations({ object, origin: 'app.yaml' })).toThrow(
      `app.yaml: kapp.k14s.io/${name}: "orphaned"`,
    );
  });

  test("a Knative Service's image is bound, and that of an unknown kind is warned of", () => {
    const artifacts = [image('example.com/app', 'example.com/app:2')];
    const like = (apiVersion, kind) => ({ ...deployment('shop', 'web'), apiVersion, kind });
    expect(rendered(like('serving.knative.dev/v1', 'Service'), { artifacts })).toContain('example.com/app:2');
    expect(
      unboundImages({ object: like('example.com/v1', 'Runner'), origin: 'app.yaml' }, artifacts),
    ).toEqual([expect.stringContaining('spec.template.spec.containers[0].image is not bound')]);
  });
});
