import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { changeOfLogEntry } from '../../shared/events/in/gke-audit.ts';
import { changeOfAuditEvent } from '../../shared/events/in/native-audit.ts';
import { formatKey } from '../../shared/kube/objects/key.ts';
import { logEntryOf } from '../support/log-entries.ts';

const audited = (verb, objectRef, rest = {}) => ({
  stage: 'ResponseComplete',
  verb,
  objectRef,
  responseStatus: { code: 200 },
  ...rest,
});
const pod = { resource: 'pods', namespace: 'shop', name: 'web' };
const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: 'u1' };
const body = (metadata) => ({ kind: 'Pod', metadata: { name: 'web', uid: 'u2', ...metadata }, spec: {} });
const told = (change) => change && [change.verb, formatKey(change), change.subresource].join(' ').trim();

test.each([
  ['io.k8s.core.v1.configmaps.create', 'core/v1/namespaces/a/configmaps/b.c', 'create configmaps/a/b.c'],
  ['io.k8s.core.v1.configmaps.create', 'core/v1/namespaces/a/configmaps', 'create configmaps/a'],
  [
    'io.k8s.apps.v1.deployments.deletecollection',
    'apps/v1/namespaces/a/deployments',
    'delete deployments.apps/a',
  ],
  [
    'io.k8s.apps.v1.deployments.scale.update',
    'apps/v1/namespaces/a/deployments/b/scale',
    'update deployments.apps/a/b scale',
  ],
  [
    'io.k8s.coordination.v1.leases.update',
    'coordination.k8s.io/v1/namespaces/a/leases/b',
    'update leases.coordination.k8s.io/a/b',
  ],
  [
    'com.example.v1beta2.caches.patch',
    'example.com/v1beta2/namespaces/a/caches/b',
    'update caches.example.com/a/b',
  ],
  ['io.k8s.core.v1.nodes.delete', 'core/v1/nodes/a', 'delete nodes/a'],
  ['io.k8s.core.v1.namespaces.create', 'core/v1/namespaces/a', 'create namespaces/a'],
  ['io.k8s.core.v1.namespaces.patch', 'core/v1/namespaces/a/namespaces/a', 'update namespaces/a'],
  [
    'io.k8s.core.v1.namespaces.finalize.update',
    'core/v1/namespaces/a/finalize',
    'update namespaces/a finalize',
  ],
  ['io.k8s.core.v1.pods.get', 'core/v1/namespaces/a/pods/b', undefined],
  ['io.k8s.post', 'some/other/url', undefined],
])('GKE: %s on %s', (methodName, resourceName, expected) => {
  expect(told(changeOfLogEntry({ protoPayload: { serviceName: 'k8s.io', methodName, resourceName } }))).toBe(
    expected,
  );
});

describe.each([
  ['the audit webhook', changeOfAuditEvent],
  ["GKE's log", (event) => changeOfLogEntry(logEntryOf(event))],
])('%s', (_, read) => {
  test.each(
    Object.entries({
      'a failed request': audited('update', pod, { responseStatus: { code: 409 } }),
      'a dry run': audited('update', pod, { requestURI: '/api/v1/pods?fieldManager=a&dryRun=All' }),
      'a dry run asked for in the body': audited('delete', pod, { requestObject: { dryRun: ['All'] } }),
      'a read': audited('list', pod),
      'kubectl exec': audited('create', { ...pod, subresource: 'exec' }),
    }),
  )('%s causes no work', (_, event) => expect(read(event)).toBeUndefined());

  test('without a body, nothing is claimed about owners or labels', () => {
    expect(read(audited('delete', pod))).toEqual({ verb: 'delete', group: '', ...pod });
  });

  test('a body gives the uid, the owners and our labels, and nothing else', () => {
    const primary = { 'operator-sdk/primary-resource-type': 'Cache.example.com' };
    const labels = { 'kube-ripple.dev/app': 'a' };
    const responseObject = body({
      ownerReferences: [owner],
      labels: { ...labels, team: 'b' },
      annotations: { ...primary, note: 'c' },
    });
    expect(read(audited('patch', pod, { responseObject }))).toEqual({
      ...{ verb: 'update', group: '', ...pod },
      ...{ uid: 'u2', ownerReferences: [owner], labels, annotations: primary },
    });
  });

  test('a Status, a Scale and a patch are not taken for an object without owners', () => {
    const status = { kind: 'Status', metadata: {}, details: { uid: 'u2' } };
    expect(read(audited('delete', pod, { responseObject: status }))).toEqual({
      verb: 'delete',
      group: '',
      ...pod,
      uid: 'u2',
    });
    const scaled = audited('update', { ...pod, subresource: 'scale' }, { responseObject: body() });
    for (const event of [scaled, audited('patch', pod, { requestObject: body() })])
      expect(read(event).ownerReferences).toBeUndefined();
  });

  test('a generated name is taken from the answer', () => {
    const event = audited(
      'create',
      { ...pod, name: undefined },
      { responseObject: body({ name: 'web-x1' }) },
    );
    expect(told(read(event))).toBe('create pods/shop/web-x1');
  });

  test('the patch that takes off the last finalizer is a deletion, and so is an eviction', () => {
    const patched = (metadata) =>
      read(
        audited('patch', pod, {
          responseObject: body({ deletionTimestamp: '2020-01-01T00:00:00Z', ...metadata }),
        }),
      );
    expect(patched({ deletionGracePeriodSeconds: 0 }).verb).toBe('delete');
    expect(patched({ finalizers: ['example.com/hold'] }).verb).toBe('update');
    expect(patched({ deletionGracePeriodSeconds: 30 }).verb).toBe('update');
    expect(told(read(audited('create', { ...pod, subresource: 'eviction' })))).toBe('delete pods/shop/web');
  });

  test('any object keeps its key, whatever its names look like', () => {
    const word = fc.constantFrom('namespaces', 'status', 'finalize', 'v1', 'core', 'web', 'create');
    const refs = fc.record({
      apiGroup: fc.constantFrom(undefined, 'apps', 'rbac.authorization.k8s.io', 'v1.example.com'),
      resource: fc.constantFrom('secrets', 'caches'),
      namespace: fc.option(word, { nil: undefined }),
      name: fc.oneof(word, fc.constantFrom('a.b', 'system:node')),
      subresource: fc.constantFrom(undefined, 'status'),
    });
    const check = ({ apiGroup, ...ref }) =>
      expect(read(audited('update', { apiGroup, ...ref }))).toEqual({
        verb: 'update',
        group: apiGroup ?? '',
        ...ref,
      });
    fc.assert(
      fc.property(refs, (ref) => void check(ref)),
      { seed: 3, numRuns: 500 },
    );
  });
});

test('the webhook: only the last stage counts, a Namespace is not inside itself, and an apply may create', () => {
  expect(changeOfAuditEvent(audited('update', pod, { stage: 'RequestReceived' }))).toBeUndefined();
  const namespace = { resource: 'namespaces', namespace: 'shop', name: 'shop' };
  const applied = audited('patch', namespace, { responseStatus: { code: 201 } });
  expect(told(changeOfAuditEvent(applied))).toBe('create namespaces/shop');
});
