import { expect, test } from 'vitest';
import { releasedVersion, releaseLabels } from '../../shared/binding/decisions/release.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { withMetadata } from '../../shared/kube/objects/metadata.ts';
import { CONFIG_MAPS } from '../../shared/kube/objects/resources.ts';
import { toRolloutRecord } from '../../shared/sources/stages/record.ts';
import { stagingOf } from '../../shared/sources/stages/staging.ts';
import { versionsAmong } from '../../shared/sources/versions/family.ts';
import { newVersion } from '../../shared/sources/versions/version.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { TRACKED } from '../support/staged-world.ts';

const TIME = '2030-01-01T12:00:00Z';
const INPUTS = { families: [], artifacts: [], compat: [], templateRules: [] };

function applied(object, fieldsV1, more = {}) {
  const managedFields = [{ manager: 'argocd-controller', time: TIME, fieldsV1 }];
  return { ...object, metadata: { ...object.metadata, managedFields, ...more } };
}

/** The source after so many edits. Its first content is stable once there is a record. */
function sourceAfter(edits, hasRecord) {
  const contents = Array.from({ length: edits + 1 }, (_, mode) =>
    applied(configMap('shop', 'conf', { mode: String(mode) }, VERSIONED), { 'f:data': {} }),
  );
  const made = contents.map((one, index) => newVersion(one, `conf-ver-${index + 1}`, index + 1));
  const versions = versionsAmong(made.map((one) => applied(one, {}, { creationTimestamp: TIME })));
  const source = contents.at(-1);
  const record = hasRecord ? toRolloutRecord({ spec: { stable: { version: 'conf-ver-1' } } }) : undefined;
  return {
    family: { key: keyOf(CONFIG_MAPS, source.metadata), source, versions },
    staging: stagingOf(source, record, { isCurrent: () => edits === 0 }),
  };
}

/** Each look is at a workload with this image, beside a source with so many edits. The first creates it. */
function pairedAfter(looks) {
  let [labels, paired] = [{}, undefined];
  for (const [index, { image = 1, edits = 0, hasRecord = true }] of looks.entries()) {
    const { family, staging } = sourceAfter(edits, hasRecord);
    const workload = applied(
      deployment('shop', 'web', ['conf'], { ...TRACKED, container: { image: `example.com/app:${image}` } }),
      { 'f:spec': { 'f:template': { 'f:spec': { 'f:containers': {} } } } },
      { labels, uid: index > 0 ? 'web' : undefined },
    );
    const marked = withMetadata(workload, { labels: releaseLabels(workload, family, staging, INPUTS) });
    [labels, paired] = [marked.metadata.labels, releasedVersion(marked, 'configmap/conf', family.versions)];
  }
  return paired?.name;
}

test.each([
  ['created, and then its config is edited', [{}, { edits: 1 }], undefined],
  ['created with its config, and then that is edited', [{ hasRecord: false }, {}, { edits: 1 }], undefined],
  ['created after an edit', [{ edits: 1 }, { edits: 1 }], 'conf-ver-2'],
  ['created, and then released with an edit', [{}, { edits: 1 }, { image: 2, edits: 1 }], 'conf-ver-2'],
  ['created, and then released ahead of its edit', [{}, { image: 2 }, { image: 2, edits: 1 }], 'conf-ver-2'],
  ['released twice', [{}, { image: 2, edits: 1 }, { image: 3, edits: 2 }], 'conf-ver-3'],
])(
  'the config that goes with the containers of a workload that, within one second, is %s',
  (_, looks, version) => {
    expect(pairedAfter(looks)).toBe(version);
  },
);
