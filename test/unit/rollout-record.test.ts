import fc from 'fast-check';
import { expect, test } from 'vitest';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { CONFIG_MAPS, STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import { planMembership } from '../../shared/rollouts/groups/membership-plan.ts';
import { specOfPart } from '../../shared/sources/stages/group.ts';
import { decidingRecord, toRolloutRecord } from '../../shared/sources/stages/record.ts';
import { describeValue, versionsNamedBy } from '../../shared/sources/stages/spec.ts';
import { offerTo, stagingOf } from '../../shared/sources/stages/staging.ts';
import { rejecting } from '../../shared/sources/stages/transitions.ts';
import { configMap } from '../support/objects.ts';

const release = (version, image) => ({
  sources: { 'ConfigMap/conf': { version }, 'Artifact/web': { image, sequence: 1 } },
});
const recordOf = (name, spec) => toRolloutRecord({ metadata: { namespace: 'shop', name }, spec });
const group = recordOf('group-g', {
  stable: release('conf-ver-1', 'web:1'),
  candidate: release('conf-ver-2', 'web:2'),
  admitted: ['Deployment/a'],
});

test.each(['conf-ver-1', 'conf-ver-2', 'conf-ver-3'])(
  'a member is offered its part of what the record says, also while its source has %s',
  (has) => {
    const record = decidingRecord('ConfigMap/conf', recordOf('configmap-conf', { group: 'g' }), group);
    const staging = stagingOf(configMap('shop', 'conf'), record, {
      isCurrent: ({ version }) => version === has,
    });
    const [admitted, other] = ['Deployment/a', 'Deployment/b'].map((target) => offerTo(staging, [target]));
    expect([admitted.value, other.value]).toEqual([{ version: 'conf-ver-2' }, { version: 'conf-ver-1' }]);
    expect(admitted.mark).not.toBe(other.mark);
  },
);

test("a group keeps each member's versions from being pruned, and goes back as one", () => {
  expect(versionsNamedBy(specOfPart(group.spec, 'ConfigMap/conf'))).toEqual(['conf-ver-1', 'conf-ver-2']);
  const after = rejecting(group.spec, group.spec.candidate, { reason: 'Failed', message: '' }, 0);
  expect([after.stable, after.rejected.map(describeValue)]).toEqual([
    group.spec.stable,
    ['conf-ver-2 with web:2'],
  ]);
});

test('however joins and leaves are cut short and interleaved, each source keeps its stable and its rejected value', () => {
  const NAMES = ['a', 'b', 'c'];
  const step = fc.record({
    name: fc.constantFrom(...NAMES),
    wanted: fc.constantFrom('g', 'h', undefined),
    writes: fc.nat(4),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
      const values = (name) => ({
        stable: { version: `${name}-ver-1` },
        rejected: [{ version: `${name}-ver-2` }],
      });
      const store = new Map(NAMES.map((name) => [`configmap-${name}`, values(name)]));
      const read = (name) => (store.has(name) ? recordOf(name, store.get(name)) : undefined);
      const recordsOf = (name, own = read(`configmap-${name}`)) => ({
        own,
        group: read(`group-${own.spec.group}`),
      });
      function write(name, wanted) {
        const at = { namespace: 'shop', name };
        const keys = {
          key: keyOf(CONFIG_MAPS, at),
          recordKey: keyOf(STAGED_ROLLOUTS, { ...at, name: `configmap-${name}` }),
        };
        const [{ verb, object, desired = object, subresource } = {}] = planMembership({
          ...keys,
          ...recordsOf(name),
          wanted,
        });
        if (verb === 'delete') store.delete(object.metadata.name);
        else if (verb && !subresource)
          store.set(object.metadata.name, JSON.parse(JSON.stringify(desired.spec)));
        for (const one of NAMES) {
          const { own, group: its } = recordsOf(one);
          expect(decidingRecord(`ConfigMap/${one}`, own, its).spec).toMatchObject(values(one));
        }
      }
      for (const { name, wanted, writes } of steps)
        for (let made = 0; made < writes; made++) write(name, wanted);
      for (const name of NAMES) for (let made = 0; made < 4; made++) write(name, undefined);
      expect(store.size).toBe(NAMES.length);
    }),
    { seed: 1 },
  );
});

test('a source that leaves its group takes the newest actions along, and reuses no number of a run', () => {
  const retries = (from) =>
    Array.from({ length: 15 }, (_, age) => ({ verb: 'retry', at: timestamp((from - age) * 1000) }));
  const at = { namespace: 'shop', name: 'conf' };
  const leave = (own) =>
    planMembership({
      key: keyOf(CONFIG_MAPS, at),
      recordKey: keyOf(STAGED_ROLLOUTS, { ...at, name: 'configmap-conf' }),
      own: recordOf('configmap-conf', own),
      group: recordOf('group-g', { stable: release('conf-ver-1', 'web:1'), run: 3, actions: retries(100) }),
    })[0];
  const { spec } = leave({ group: 'g', run: 5, actions: retries(90) }).desired;
  expect([spec.run, spec.actions]).toEqual([5, [...retries(100), ...retries(85).slice(0, 5)]]);
  expect(leave(spec).summary).toBe('ConfigMap/conf leaves the group');
});
