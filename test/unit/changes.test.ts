import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { afterApply } from '../../infra/cli/preview/merge.ts';
import { alignedLines, markdownCell } from '../../infra/cli/table.ts';
import { withHistory } from '../../shared/binding/plans/history.ts';
import { changeOfAuditEvent } from '../../shared/events/in/native-audit.ts';
import { HISTORY, historyOn } from '../../shared/kube/objects/history.ts';
import { withMetadata } from '../../shared/kube/objects/metadata.ts';
import { versionsAmong } from '../../shared/sources/versions/family.ts';
import { planCurrent } from '../../shared/sources/versions/plan.ts';
import { sameTemplate } from '../../shared/workloads/kinds.ts';
import { CHANGE_CAUSE } from '../../shared/workloads/marks.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';

const key = { group: '', resource: 'configmaps', namespace: 'shop', name: 'conf' };
const T = Date.UTC(2030, 0, 1);
const owning = (manager, seconds, ...keys) => ({
  manager,
  operation: 'Update',
  time: new Date(T + seconds * 1000).toISOString(),
  fieldsV1: { 'f:data': Object.fromEntries(keys.map((one) => [`f:${one}`, {}])) },
});

/** The versions after the source has got this content. */
function edited(versions, data, managedFields = [], heard = undefined) {
  const source = configMap('shop', 'conf', data, VERSIONED);
  source.metadata.managedFields = managedFields;
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
  const [{ object }] = planCurrent({
    key,
    source,
    versions,
    namespace,
    taken: [],
    now: T + 99_000,
    graceMs: 0,
    heard,
  });
  return versionsAmong([object]);
}

describe("a version's record", () => {
  const first = edited([], { a: '1', b: '1' }, [owning('helm', 0, 'a', 'b')]);
  const both = [owning('helm', 20, 'b'), owning('kubectl-edit', 10, 'a')];
  test.each([
    ['the manager of the key that changed', { a: '2', b: '1' }, both, undefined, 'kubectl-edit'],
    ['the user of that write', { a: '2', b: '1' }, both, { by: 'alice', at: T + 10_900 }, 'alice'],
    [
      'not the user of another write',
      { a: '2', b: '1' },
      both,
      { by: 'bob', at: T + 20_000 },
      'kubectl-edit',
    ],
    ['nobody for a key that an edit removed', { a: '1' }, [owning('helm', 0, 'a')], undefined, undefined],
    ['the applier that removed a key', { a: '1' }, [owning('helm', 5, 'a')], undefined, 'helm'],
    ['the user who removed a key', { a: '1' }, [owning('helm', 0, 'a')], { by: 'bob', at: T + 7000 }, 'bob'],
  ])('names %s', (_, data, managers, heard, by) => {
    expect(historyOn(edited(first, data, managers, heard)[0].object)[0].by).toBe(by);
  });

  test('holds the last twenty changes with one version kept, and fewer if they are large', () => {
    const after = (dataOf) =>
      Array.from({ length: 30 }).reduce((versions, _, index) => edited(versions, dataOf(index)), [])[0]
        .object;
    expect(historyOn(after((index) => ({ a: `${index}` }))).map(({ n }) => n)).toEqual(
      Array.from({ length: 20 }, (_, index) => 30 - index),
    );
    const large = after((index) =>
      Object.fromEntries(Array.from({ length: 50 }, (_, at) => [`${at}`.padEnd(253, 'k'), `${index}`])),
    );
    expect(large.metadata.annotations[HISTORY].length).toBeLessThan(4096);
    expect(historyOn(large)[0]).toMatchObject({ n: 30, moreKeys: 40 });
  });

  test.each(['{', '{"n":1}', '[null,{"n":"x"}]'])('starts again after %s', (damaged) => {
    const versions = versionsAmong([withMetadata(first[0].object, { annotations: { [HISTORY]: damaged } })]);
    expect(historyOn(edited(versions, { a: '2' })[0].object)).toMatchObject([{ n: 2, keys: ['~a', '-b'] }]);
  });
});

test.each([
  [{ user: { username: 'alice' } }, 'alice'],
  [{ user: { username: 'proxy' }, impersonatedUser: { username: 'bob' } }, 'bob'],
  [{ user: { username: 'us' }, userAgent: 'kube-ripple' }, undefined],
])('an audit event with %j is by %s', (fields, by) => {
  const event = {
    stage: 'ResponseComplete',
    verb: 'patch',
    objectRef: key,
    requestReceivedTimestamp: new Date(T).toISOString(),
  };
  expect(changeOfAuditEvent({ ...event, ...fields }).author).toEqual(by && { by, at: T });
});

describe('the change cause', () => {
  const ARGO = { 'argocd.argoproj.io/tracking-id': 'shop' };
  const OURS = 'kube-ripple: since 2030-01-01T00:00:00Z, configmap/conf';
  const restart = { id: 'configmap/conf', fields: [], seen: { changed: true } };
  test.each([
    ['is ours alone', {}, 'Update', OURS],
    ["follows the user's", { [CHANGE_CAUSE]: 'v7 | kube-ripple: since then' }, 'Update', `v7 | ${OURS}`],
    ['is no drift to a GitOps tool', { ...ARGO, [CHANGE_CAUSE]: 'v7' }, 'Update', 'v7'],
    ['is no conflict for a server-side apply', {}, 'Apply', undefined],
  ])('%s after a restart', (_, annotations, operation, expected) => {
    const stored = deployment('shop', 'web', ['conf'], { annotations });
    stored.metadata.managedFields = [{ manager: 'helm', operation }];
    const written = withHistory(stored, { stored, decisions: [restart], inputs: { families: [] }, now: T });
    expect([written.metadata.annotations[CHANGE_CAUSE], written.spec, historyOn(written).length]).toEqual([
      expected,
      stored.spec,
      1,
    ]);
  });
});

describe('an apply, as preview works it out,', () => {
  const live = (metadata) => ({
    ...configMap('shop', 'conf', { a: '1', old: '1', injected: '1' }),
    metadata: { name: 'conf', namespace: 'shop', ...metadata },
  });
  const lastApplied = { 'kubectl.kubernetes.io/last-applied-configuration': '{"data":{"a":"1","old":"1"}}' };
  test.each([
    ['kubectl', { annotations: lastApplied }, ['a', 'injected']],
    [
      'a server-side apply',
      { managedFields: [{ ...owning('flux', 0, 'a', 'old'), operation: 'Apply' }] },
      ['a', 'injected'],
    ],
    [
      'Helm 3',
      { managedFields: [owning('helm', 0, 'a', 'old'), owning('other', 0, 'injected')] },
      ['a', 'injected'],
    ],
    ['no apply', { managedFields: [owning('kubectl-create', 0, 'a', 'old')] }, ['a', 'old', 'injected']],
  ])('removes only the keys that came by %s', (_, metadata, keys) => {
    expect(Object.keys(afterApply(live(metadata), configMap('shop', 'conf', { a: '' })).data)).toEqual(keys);
  });

  test('leaves the marks that helm adds to what helm template prints', () => {
    const managedFields = [
      {
        manager: 'helm',
        operation: 'Apply',
        fieldsV1: { 'f:metadata': { 'f:annotations': { 'f:meta.helm.sh/release-name': {}, 'f:old': {} } } },
      },
    ];
    const stored = live({ managedFields, annotations: { 'meta.helm.sh/release-name': 'shop', old: '' } });
    expect(afterApply(stored, configMap('shop', 'conf')).metadata.annotations).toEqual({
      'meta.helm.sh/release-name': 'shop',
    });
  });

  test("keeps the API server's defaults and another's container, and sees a shorter list", () => {
    const app = (container, pod = {}) =>
      deployment('shop', 'web', [], { container: { envFrom: undefined, ...container }, pod });
    const ports = [{ containerPort: 53 }, { containerPort: 53, protocol: 'UDP' }];
    const stored = JSON.parse(
      JSON.stringify(
        app(
          { args: ['a', 'b'], ports: [{ containerPort: 53, protocol: 'TCP' }, ports[1]] },
          { dnsPolicy: 'ClusterFirst' },
        ),
      ),
    );
    stored.spec.template.spec.containers.push({ name: 'sidecar' });
    const rolls = (container) =>
      !sameTemplate(
        stored,
        afterApply(stored, app({ ports, ...container }, { volumes: [], nodeSelector: {} })),
      );
    expect([
      rolls({ args: ['a', 'b'] }),
      rolls({ args: ['a'] }),
      rolls({ args: ['a', 'b'], env: [{ name: 'A' }] }),
    ]).toEqual([false, true, true]);
  });
});

test('any text stays text in a Markdown cell and in a terminal', () => {
  expect(
    ['shop', 'it is paused', '@all', '#1', 'a|b', '`x`', 'a\\|b', '<img>', 'www.a.b'].map(markdownCell),
  ).toEqual([
    ...[
      'shop',
      'it is paused',
      '`@all`',
      '`#1`',
      '`a\\|b`',
      '`` `x` ``',
      '`a\\u005c\\|b`',
      '`<img>`',
      '`www.a.b`',
    ],
  ]);
  const text = fc.string({ unit: fc.constantFrom(...'a |`\\\n\r\u001b\u202e<[*') });
  const property = fc.property(text, (written) => {
    const cell = markdownCell(written);
    expect(cell + alignedLines([[written]])).not.toMatch(/[\p{Cc}\u202e]/u);
    expect(cell).not.toMatch(/(?<!\\)\||\\\\\|/);
    const [, fence, code] = /^(`+)(.*)\1$/.exec(cell) ?? [];
    if (fence) expect(code).not.toContain(fence);
    else expect(cell).toMatch(/^[a ]*$/);
  });
  fc.assert(property, { seed: 20, numRuns: 500 });
});
