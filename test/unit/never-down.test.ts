import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bindObject } from '../../shared/binding/plans/workload.ts';
import { readArtifact } from '../../shared/sources/artifacts/artifact.ts';
import { artifact } from '../support/artifacts.ts';
import { podSpec } from '../support/bindings.ts';
import { workload } from '../support/objects.ts';

const DB = 'example.com/db';
const SEMVER = { follow: { semver: '^15.4' } };
const running = (tag) => workload('Deployment', 'shop', 'db', { container: { image: `${DB}:${tag}` } });
const tagOf = (object) => podSpec(object).containers[0].image.split(':')[1];
const applying = (object, tag) => ({
  ...object,
  spec: { ...object.spec, template: { ...object.spec.template, spec: podSpec(running(tag)) } },
});

/** `tags`: its history, the newest first. */
function bind(object, spec, tags, annotations = undefined) {
  const history = tags.map((tag, at) => ({
    sequence: tags.length - at,
    reference: `${DB}:${tag}`,
    cause: 'Pushed',
    since: '',
  }));
  const status = { reference: history[0]?.reference, sequence: tags.length, history };
  const artifacts = [readArtifact({ ...artifact('shop', 'db', { name: DB, ...spec }, annotations), status })];
  return bindObject(object, { families: [], artifacts, templateRules: [], compat: [] });
}

const HELD = { 'kube-ripple.dev/hold': `${DB}:15.5` };
const PINNED = { reference: `${DB}:15.5` };
const COPY = { 'kube-ripple.dev/copied-rule': '{"by":"semver","value":"^15.4"}' };
const ROLLED_BACK = { ...COPY, 'kube-ripple.dev/rolled-back': 'true' };

test.each([
  ['17.2', SEMVER, {}, '17.2'],
  ['17', SEMVER, {}, '17'],
  ['17.2-alpine', SEMVER, {}, '17.2-alpine'],
  ['17.2', { follow: { tag: '15.5' } }, {}, '17.2'],
  ['15.9', SEMVER, {}, '15.9'],
  ['17.2', SEMVER, HELD, '17.2'],
  ['17.2', PINNED, COPY, '17.2'],
  ['15.9', PINNED, ROLLED_BACK, '15.9'],
  ['15.9', SEMVER, HELD, '15.5'],
  ['17.2', PINNED, {}, '15.5'],
  ['15.4', SEMVER, {}, '15.5'],
  ['latest', SEMVER, {}, '15.5'],
  ['20250101', SEMVER, {}, '15.5'],
])(
  'its author deployed %s, and an Artifact at 15.5 has %j and %j: it runs %s',
  (tag, spec, annotations, expected) => {
    const { desired, decisions } = bind(running(tag), spec, ['15.5'], annotations);
    expect([tagOf(desired), decisions[0].reason === 'Ahead']).toEqual([expected, expected === tag]);
  },
);

test.each([
  ['its rule is narrowed', { follow: { semver: '~15.5' } }, ['15.5', '15.9'], {}, '15.5'],
  ['its source is rolled back', PINNED, ['15.5', '15.9'], ROLLED_BACK, '15.5'],
  ['it comes from an old backup', SEMVER, ['15.5'], {}, '15.9'],
  ['its source comes from an old backup', PINNED, ['15.5', '15.9'], COPY, '15.9'],
  ['it is made again and knows nothing', SEMVER, [], {}, '15.9'],
])('an Artifact gave out 15.9, and %s', (_, spec, tags, annotations, expected) => {
  const { desired } = bind(running('15.4'), SEMVER, ['15.9']);
  const after = [desired, applying(desired, '15.4')].map((one) =>
    tagOf(bind(one, spec, tags, annotations).desired),
  );
  expect(after).toEqual([expected, expected]);
});

test('whatever is deployed, pushed or forgotten, we never take an image down', () => {
  const step = fc.tuple(fc.constantFrom('deploy', 'push', 'forget'), fc.integer({ min: 4, max: 12 }));
  const property = fc.property(fc.array(step, { maxLength: 15 }), (steps) => {
    const minorOf = (tag) => Number(tag.split('.')[1]);
    let [object, tags] = [running('15.4'), []];
    for (const [action, minor] of steps) {
      if (action === 'deploy') object = applying(object, `15.${minor}`);
      if (action === 'push' && minor > minorOf(tags[0] ?? '15.0')) tags = [`15.${minor}`, ...tags];
      if (action === 'forget') tags = tags.slice(minor - 3);
      const least = Math.max(minorOf(tagOf(object)), minorOf(tags[0] ?? '15.0'));
      object = bind(object, SEMVER, tags).desired;
      expect(minorOf(tagOf(object))).toBeGreaterThanOrEqual(least);
    }
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
});
