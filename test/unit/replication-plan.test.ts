import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { homeOf, originOf, released } from '../../shared/copies/marks.ts';
import { Occupants } from '../../shared/copies/occupants.ts';
import { planCopies } from '../../shared/copies/plans/source.ts';
import { copyPolicy } from '../../shared/copies/policy.ts';
import { readRule } from '../../shared/copies/rule.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { withMetadata } from '../../shared/kube/objects/metadata.ts';
import { CONFIG_MAPS, REPLICATED_CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { operationsBetween } from '../../shared/kube/objects/write.ts';
import { warningsIn } from '../../shared/runtime/plan.ts';
import { toSource } from '../../shared/sources/source.ts';
import { configMap } from '../support/objects.ts';
import { ACCEPT, MATCHING, PROBLEMS, replicatedConfigMap, TO, withLabels } from '../support/replication.ts';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const A = { a: '1' };
const policy = copyPolicy({ compat: [], grace: 600_000, trustedSources: [] }, CONFIG_MAPS);

function namespace(name, { accepts = true, selected = true } = {}) {
  const labels = { 'rcm-sync': String(selected) };
  return {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, labels, annotations: { [ACCEPT]: accepts ? 'hub' : 'other' } },
  };
}

function observed({ source, namespaces, objects = [], scope = undefined, readIn = [] }) {
  const clusterScoped = source?.kind === 'ReplicatedConfigMap';
  const key = clusterScoped
    ? keyOf(REPLICATED_CONFIG_MAPS, source.metadata)
    : keyOf(CONFIG_MAPS, { namespace: 'hub', name: 'conf' });
  const occupants = new Occupants(homeOf(key));
  for (const object of objects) occupants.add(object);
  return {
    key,
    resource: CONFIG_MAPS,
    scope: scope && new Set(scope),
    occupants: occupants.byNamespace,
    namespaces: namespaces.filter(({ metadata }) => scope?.includes(metadata.name) ?? true),
    source: source && toSource(source),
    rule: source && readRule(toSource(source), []),
    allNamespaces: namespaces,
    unread: new Set(namespaces.map(({ metadata }) => metadata.name).filter((name) => !readIn.includes(name))),
    owners: [],
    policy,
    now: NOW,
  };
}

/** Plans and takes the planned objects for the new state, until nothing is left to write. */
function settle(start) {
  let { source } = start;
  const objects = new Map((start.objects ?? []).map((object) => [object.metadata.namespace, object]));
  for (let round = 0; round < 5; round++) {
    const state = { ...start, source, objects: [...objects.values()] };
    const { writes, statuses } = planCopies(observed(state));
    if (writes.length === 0) return { ...state, problems: warningsIn(statuses) };
    for (const { verb, object, desired = object } of writes) {
      const at = object.metadata.namespace;
      if (at === source?.metadata.namespace) source = { ...source, ...desired };
      else if (verb === 'delete') objects.delete(at);
      else objects.set(at, desired);
    }
  }
  throw new Error('the plan does not settle');
}

const annotated = () => configMap('hub', 'conf', A, { [MATCHING]: 'rcm-sync=true' });
const copyIn = (name) => settle({ source: annotated(), namespaces: [namespace(name)] }).objects[0];

test('from any start, exactly the consenting targets hold a copy, and foreign objects are as they were', () => {
  const place = fc.record({
    accepts: fc.boolean(),
    selected: fc.boolean(),
    holds: fc.constantFrom('nothing', 'copy', 'edited', 'immutable', 'foreign', 'clone'),
  });
  const property = fc.property(fc.array(place, { maxLength: 8 }), (places) => {
    const objects = places.map(({ holds }, at) => {
      const copy = copyIn(`n${at}`);
      const clone = { ...copy, metadata: { ...copyIn('elsewhere').metadata, namespace: `n${at}` } };
      const edited = { ...copy, data: { b: '2' } };
      return {
        copy,
        edited,
        clone,
        immutable: { ...edited, immutable: true },
        foreign: configMap(`n${at}`, 'conf'),
      }[holds];
    });
    const namespaces = places.map((one, at) => namespace(`n${at}`, one));
    const end = settle({ source: annotated(), namespaces, objects: objects.filter(Boolean) });
    for (const [at, { accepts, selected, holds }] of places.entries()) {
      const found = end.objects.find(({ metadata }) => metadata.namespace === `n${at}`);
      const foreign = holds === 'foreign' || holds === 'clone';
      if (foreign) expect(found).toBe(objects[at]);
      else expect(found?.data).toEqual(accepts && selected ? A : undefined);
      const reported = end.source.metadata.annotations[PROBLEMS]?.includes(`n${at}: `) ?? false;
      expect(reported).toBe(selected && (foreign || !accepts));
    }
  });
  fc.assert(property, { seed: 5, numRuns: 200 });
});

test.each([
  [undefined, ['patch'], 600_000],
  ['2030-01-01T11:55:00Z', [], 300_000],
  ['2030-01-01T11:50:00Z', ['delete'], undefined],
  ['2999-01-01T00:00:00Z', ['patch'], 600_000],
  ['soon', ['patch'], 600_000],
])('a copy orphaned at %s gets the writes %j and a revisit after %s ms', (since, verbs, afterMs) => {
  const copy = copyIn('shop');
  if (since) copy.metadata.annotations['kube-ripple.dev/orphaned-at'] = since;
  const plan = planCopies(observed({ source: undefined, namespaces: [namespace('shop')], objects: [copy] }));
  expect(plan.writes.map(({ verb }) => verb)).toEqual(verbs);
  expect(plan.requeueAt && plan.requeueAt - NOW).toBe(afterMs);
});

test('a released copy keeps its data and is no longer ours', () => {
  const copy = copyIn('shop');
  const other = { apiVersion: 'v1', kind: 'Node', name: 'shop', uid: '2' };
  copy.metadata.ownerReferences = [
    { apiVersion: 'repl.k8s.isenberg.us/v1', kind: 'ReplicatedConfigMap', name: 'conf', uid: '1' },
    { apiVersion: 'v1', kind: 'Namespace', name: 'shop', uid: '3' },
    other,
  ];
  expect(originOf(copy)).toBe('hub');
  expect(released(copy)).toEqual({
    ...configMap('shop', 'conf', A),
    metadata: { namespace: 'shop', name: 'conf', labels: {}, annotations: {}, ownerReferences: [other] },
  });
});

describe('at 10,000 namespaces', () => {
  const many = (length, options = undefined) =>
    Array.from({ length: 10_000 }, (_, at) => namespace(String(at).padStart(length, '0'), options));
  const rcm = (data) => replicatedConfigMap('conf', { data });

  test('status lists them all, and takes in one more with a single patch step', () => {
    const state = settle({ source: rcm(A), namespaces: many(30) });
    expect(state.source.status.namespaces).toHaveLength(10_000);
    const grown = { ...state, namespaces: [namespace('0'), ...state.namespaces], scope: ['0'] };
    const { objects, source } = settle({ ...grown, objects: [] });
    expect(source.status).toMatchObject({
      copies: 10_001,
      namespaces: ['0', ...state.source.status.namespaces],
    });
    const [{ object, desired }] = planCopies(observed({ ...grown, objects })).writes;
    expect(operationsBetween(object, desired)).toHaveLength(1);
  });

  test('the longest names and the most data still fit in one object', () => {
    const { source } = settle({ source: rcm({ a: 'x'.repeat(1024 * 1024 - 1) }), namespaces: many(63) });
    expect(source.status).toMatchObject({ copies: 10_000, namespacesTruncated: true });
    expect(JSON.stringify(source).length).toBeLessThan(1.5 * 1024 * 1024);
  });

  test('refusals are bounded, and do not crowd out a conflict', () => {
    const namespaces = [...many(63, { accepts: false }), namespace('zoo')];
    const { source, problems } = settle({
      source: configMap('hub', 'conf', A, { [TO]: '*' }),
      namespaces,
      objects: [configMap('zoo', 'conf')],
    });
    const lines = source.metadata.annotations[PROBLEMS].split('\n');
    expect(lines).toHaveLength(21);
    expect([lines[0], lines[20]]).toEqual([
      expect.stringMatching(/^zoo: Conflict/),
      expect.stringMatching(/^and more/),
    ]);
    expect(problems).toHaveLength(20);
  });
});

describe('doubt never deletes a copy', () => {
  const verbs = (state) => planCopies(observed(state)).writes.map(({ verb }) => verb);
  const restored = (copy, minutesAgo) => ({
    ...copy,
    metadata: {
      ...copy.metadata,
      creationTimestamp: new Date(NOW - minutesAgo * 60_000).toISOString(),
      labels: { ...copy.metadata.labels, 'velero.io/restore-name': 'nightly' },
    },
  });

  test.each([{ accepts: false }, { selected: false }])(
    'a restored one waits out grace in a Namespace that is still %o',
    (state) => {
      const after = (minutes) =>
        verbs({
          source: annotated(),
          namespaces: [namespace('a', state)],
          objects: [restored(copyIn('a'), minutes)],
        });
      expect([after(9).includes('delete'), after(11).includes('delete')]).toEqual([false, true]);
    },
  );

  test('a problem in one namespace does not make a replace look like the removal of the annotation', () => {
    const paused = namespace('a');
    paused.metadata.annotations['kube-ripple.dev/paused'] = 'true';
    const { objects } = settle({
      source: configMap('hub', 'conf', A),
      namespaces: [paused, namespace('b')],
      objects: [copyIn('a'), copyIn('b')],
    });
    expect(objects.map(({ metadata }) => metadata.namespace)).toEqual(['a', 'b']);
  });
});

describe('a copy that is no longer wanted', () => {
  const ADOPT = 'kube-ripple.dev/adopt-from';
  const to = (annotations) =>
    withLabels(configMap('hub', 'conf', A, annotations), { 'kube-ripple.dev/replication-source': 'true' });
  const replaced = { ...namespace('shop'), metadata: { name: 'shop' } };
  const fateOf = (state, copy = copyIn('shop')) => {
    const [left] = settle({
      namespaces: [namespace('shop'), namespace('zoo')],
      objects: [copy],
      ...state,
    }).objects.filter(({ metadata }) => metadata.namespace === 'shop');
    if (!left || !originOf(left)) return left ? 'let go' : 'deleted';
    return left.metadata.annotations['kube-ripple.dev/orphaned-at'] ? 'waits' : 'stays';
  };
  const marked = (annotations) => withMetadata(copyIn('shop'), { annotations });

  test.each([
    ['another target is named', { source: to({ [TO]: 'zoo' }) }, 'deleted'],
    ['the annotation is removed', { source: to({}) }, 'deleted'],
    [
      'consent names others',
      { source: annotated(), namespaces: [namespace('shop', { accepts: false })] },
      'deleted',
    ],
    ['its name is misspelt', { source: to({ [TO]: 'shpo,zoo' }) }, 'waits'],
    ['the annotation is misspelt', { source: to({ 'kube-ripple.dev/replicateTo': 'shop' }) }, 'waits'],
    ['its Namespace is replaced', { source: annotated(), namespaces: [replaced] }, 'waits'],
    ['its source is gone', { source: undefined }, 'waits'],
  ])('because %s: after grace it goes only if it is unread and was never adopted', (_, state, atOnce) => {
    const late = { 'kube-ripple.dev/orphaned-at': '2030-01-01T11:00:00Z' };
    expect([
      fateOf(state),
      fateOf(state, marked(late)),
      fateOf({ ...state, readIn: ['shop'] }, marked(late)),
      fateOf(state, marked({ ...late, [ADOPT]: 'hub' })),
    ]).toEqual([atOnce, 'deleted', 'waits', 'let go']);
  });

  test.each([
    ['shpo,zoo', ['"shpo" matches no namespace; did you mean "shop"?']],
    ['all', ['"all" matches no namespace; did you mean "*"?']],
    ['shop,later', []],
  ])('replicate-to: %s is warned of with %j', (list, expected) => {
    const namespaces = [namespace('shop'), namespace('zoo')];
    const { problems } = settle({ source: to({ [TO]: list }), namespaces, objects: [copyIn('shop')] });
    expect(problems.map(({ message }) => message)).toEqual(
      expected.map((text) => expect.stringContaining(text)),
    );
  });
});
