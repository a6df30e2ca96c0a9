import { describe, expect, test } from 'vitest';
import { identify } from '../../shared/kube/objects/kube-object.ts';
import { toSource } from '../../shared/sources/source.ts';
import { toRolloutRecord } from '../../shared/sources/stages/record.ts';
import { describeValue, versionsNamedBy } from '../../shared/sources/stages/spec.ts';
import { offerTo } from '../../shared/sources/stages/staging.ts';
import { rejecting } from '../../shared/sources/stages/transitions.ts';
import { versionsAmong } from '../../shared/sources/versions/family.ts';
import { newVersion } from '../../shared/sources/versions/version.ts';
import { artifact } from '../support/artifacts.ts';
import { configMap } from '../support/objects.ts';

const STAGED = { 'kube-ripple.dev/rollout': 'canary' };
const conf = configMap('shop', 'conf', { mode: 'two' }, STAGED);
const web = {
  ...artifact('shop', 'web', { name: 'web', reference: 'web:1' }, STAGED),
  status: { reference: 'web:1', sequence: 1 },
};
const versions = versionsAmong(
  ['one', 'two'].map((mode, at) => newVersion({ ...conf, data: { mode } }, `conf-ver-${at + 1}`, at + 1)),
);
const release = (version, image) => ({
  sources: { 'ConfigMap/conf': { version }, 'Artifact/web': { image, sequence: 1 } },
});

describe('a record of several sources', () => {
  const spec = {
    stable: release('conf-ver-1', 'web:1'),
    candidate: release('conf-ver-2', 'web:1'),
    admitted: ['Deployment/a'],
  };
  const record = toRolloutRecord({ metadata: { name: 'shop' }, spec });
  const offer = (object, target) =>
    offerTo(toSource(object, record, { key: conf.metadata, source: conf, versions }).staging, [target]).value;

  test('offers each source its own part of stable and of the candidate', () => {
    expect([offer(conf, 'Deployment/a'), offer(conf, 'Deployment/b')]).toEqual([
      { version: 'conf-ver-2' },
      { version: 'conf-ver-1' },
    ]);
    expect(offer(web, 'Deployment/a')).toEqual({ image: 'web:1', sequence: 1 });
  });

  test('keeps the versions of each source from being pruned, and of no other', () => {
    expect(versionsNamedBy(record.spec, identify(conf))).toEqual(['conf-ver-1', 'conf-ver-2']);
    expect(versionsNamedBy(record.spec, { kind: 'Secret', name: 'conf' })).toEqual([]);
  });

  test('goes back as one', () => {
    const after = rejecting(record.spec, record.spec.candidate, { reason: 'Failed', message: '' }, 0);
    expect([after.stable, after.rejected.map(describeValue)]).toEqual([
      spec.stable,
      ['conf-ver-2 with web:1'],
    ]);
  });
});
