import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HOLD, PAUSED, withMetadata } from '../../shared/kube/objects/metadata.ts';
import { warningsIn } from '../../shared/runtime/plan.ts';
import { readArtifact, referenceToHold } from '../../shared/sources/artifacts/artifact.ts';
import { planPush } from '../../shared/sources/artifacts/push-plan.ts';
import { planArtifacts } from '../../shared/sources/artifacts/status-plan.ts';
import { artifact, at, sha } from '../support/artifacts.ts';

const WEB = 'example.com/web';
const image = (tag, build = tag) => `${WEB}:${tag}@${sha(build)}`;

/** One Artifact, with the plans' writes carried out on it. Each step ends with a status plan that is empty. */
function simulate(spec, workloads = []) {
  let object = artifact('shop', 'web', { name: WEB, ...spec });
  let now = Date.parse(at(1000));
  const plan = () => planArtifacts({ artifacts: [readArtifact(object)], workloads, historyLimit: 5, now });
  const step = (next) => {
    [object, now] = [next, now + 2000];
    for (let round = 0; round < 2; round++) object = plan().writes[0]?.desired ?? object;
    expect(plan().writes).toEqual([]);
    return object.status;
  };
  step(object);
  const web = {
    status: () => object.status,
    problems: () => warningsIn(plan().statuses),
    push(tag, seconds, reference = image(tag)) {
      const push = { reference, tag, pushedAt: seconds && Date.parse(at(seconds)) };
      return step(planPush({ artifact: readArtifact(object), push, now }).writes[0]?.desired ?? object);
    },
    annotate: (annotations) => step(withMetadata(object, { annotations })),
    restore: () => step({ ...object, status: undefined }),
    respecify: (changed) => step({ ...object, spec: { name: WEB, ...changed } }),
    rollback: (to = undefined) => web.annotate({ [HOLD]: referenceToHold(readArtifact(object), to) }),
  };
  return web;
}

test.each([
  [{ pattern: '1.*' }, (push) => push.seconds],
  [{ semver: '^1' }, (push) => push.minor * 1000 + push.seconds],
])('in any order and with any redeliveries, %j stands at the best push so far', (follow, rank) => {
  const push = fc.record({ minor: fc.nat(11), build: fc.nat(3), seconds: fc.integer({ min: 1, max: 900 }) });
  const pushes = fc.uniqueArray(push, {
    selector: ({ seconds }) => seconds,
    minLength: 1,
    maxLength: 40,
    size: 'max',
  });
  const deliveries = pushes.chain((all) => fc.shuffledSubarray([...all, ...all], { minLength: all.length }));
  const referenceOf = ({ minor, build }) => image(`1.${minor}.0`, build);
  const property = fc.property(deliveries, (order) => {
    const web = simulate({ follow });
    let best;
    for (const one of order) {
      const before = web.status();
      if (!best || rank(one) > rank(best)) best = one;
      const {
        reference,
        sequence,
        history,
        pushes: noted,
      } = web.push(`1.${one.minor}.0`, one.seconds, referenceOf(one));
      expect(reference).toBe(referenceOf(best));
      expect(sequence).toBe((before.sequence ?? 0) + (reference === before.reference ? 0 : 1));
      expect(history[0]).toMatchObject({ reference, sequence });
      expect(history.length <= 5 && noted.length <= 20).toBe(true);
    }
  });
  fc.assert(property, { seed: 6, numRuns: 40 });
});

test('whatever holds and pauses come between the pushes, resuming ends at the newest', () => {
  const property = fc.property(
    fc.array(fc.constantFrom('push', 'hold', 'pause', 'resume'), { maxLength: 12 }),
    (steps) => {
      const web = simulate({ follow: { tag: 'main' } });
      let count = 0;
      let restrained = false;
      const act = {
        push: () => web.push('main', ++count, image('main', count)),
        hold: () => web.annotate({ [HOLD]: image('main', 1) }),
        pause: () => web.annotate({ [PAUSED]: 'true' }),
        resume: () => web.annotate({ [HOLD]: undefined, [PAUSED]: undefined }),
      };
      for (const name of ['push', ...steps, 'resume']) {
        const before = web.status().reference;
        if (name !== 'push') restrained = name !== 'resume';
        const { reference } = act[name]();
        if (!restrained) expect(reference).toBe(image('main', count));
        else if (name !== 'hold') expect(reference).toBe(before);
      }
    },
  );
  fc.assert(property, { seed: 6 });
});

test.each([[5], [undefined]])(
  'two pushes with the time %s keep their order through a redelivery',
  (seconds) => {
    const web = simulate({ follow: { tag: 'main' } });
    for (const build of ['a', 'b', 'a']) web.push('main', seconds, image('main', build));
    expect(web.status()).toMatchObject({ reference: image('main', 'b'), sequence: 2 });
  },
);

test('a tag that is moved back to an earlier image is followed', () => {
  const web = simulate({ follow: { tag: 'main' } });
  ['a', 'b', 'a'].forEach((build, index) => web.push('main', index + 1, image('main', build)));
  expect(web.status()).toMatchObject({ reference: image('main', 'a'), sequence: 3 });
});

test('a known digest is not given up for the bare tag', () => {
  const web = simulate({ follow: { tag: 'main' } });
  expect(web.push('main', 2, `${WEB}:main`).reference).toBe(`${WEB}:main`);
  expect(web.push('main', 1).reference).toBe(image('main'));
  expect(web.push('main', 3, `${WEB}:main`).reference).toBe(image('main'));
});

test('the first push that is heard of does not downgrade what runs, or what was pinned', () => {
  const adopted = simulate({ follow: { semver: '^1.4' } }, [
    { name: 'Deployment/web', images: [`${WEB}:1.6.0`] },
  ]);
  expect(adopted.push('1.4.9', 1).reference).toBeUndefined();
  expect(adopted.status().conditions[0].message).toMatch(/a higher version is running/);
  expect(adopted.push('1.6.0', 2).reference).toBe(image('1.6.0'));

  const unpinned = simulate({ reference: image('1.6.0') });
  unpinned.respecify({ follow: { semver: '^1.4' } });
  expect(unpinned.push('1.4.9', 1).reference).toBe(image('1.6.0'));
  expect(unpinned.respecify({ follow: { semver: '~1.4' } }).reference).toBe(image('1.4.9'));
});

test('following again after a pin does not go back to a push from before the pin', () => {
  const web = simulate({ follow: { tag: 'main' } });
  web.push('main', 1);
  web.respecify({ reference: image('hotfix') });
  web.respecify({ follow: { tag: 'main' } });
  expect(web.push('main', 1).reference).toBe(image('hotfix'));
  expect(web.push('main', 2, image('main', 2)).reference).toBe(image('main', 2));
});

test("an Artifact that is given another repository drops the old one's reference", () => {
  const web = simulate({ reference: image('1') });
  const status = web.respecify({ name: 'example.com/other', follow: { tag: 'main' } });
  expect([status.reference, status.sequence]).toEqual([undefined, 2]);
  expect(() => web.rollback()).toThrow(/no earlier reference/);
});

test.each([
  [{ name: 'Web App', reference: 'x:1' }, /spec.name: "Web App" is not an image name/],
  [{ name: `${WEB}:1`, reference: `${WEB}:1` }, /spec.name: .* has a tag or digest; write example.com\/web$/],
  [{ reference: 'example.com/other:1' }, /spec.reference: .* write example.com\/web:TAG/],
  [{ reference: WEB }, /spec.reference: .* is not a tag or digest/],
  [{ follow: { semver: 'newest' } }, /spec.follow.semver: "newest" is not a range/],
  [{ follow: { semver: ' ' } }, /spec.follow.semver: "" is not a range/],
  [{ follow: { tag: 'release-*' } }, /use spec.follow.pattern/],
  [{ follow: { pattern: '^v[0-9]+$' } }, /spec.follow.pattern: .* with \* and \?/],
])('a bad spec %j is named, and moves nothing', (spec, message) => {
  const web = simulate({ reference: image('1') });
  const { reference, conditions } = web.respecify(spec);
  expect([image('1'), undefined]).toContain(reference);
  expect(conditions).toMatchObject([{ status: 'False', reason: 'InvalidSpec' }]);
  expect(web.problems()).toMatchObject([{ message: expect.stringMatching(message) }]);
});

test('a mistyped rule or hold loses no push that was noted, and lets none through', () => {
  const web = simulate({ follow: { pattern: 'v*' } });
  web.push('v1', 1);
  web.annotate({ [HOLD]: 'yes' });
  expect(web.push('v2', 2)).toMatchObject({
    reference: image('v1'),
    conditions: [{ reason: 'InvalidHold' }],
  });
  web.respecify({ follow: { pattern: 'v[' } });
  web.respecify({ follow: { pattern: ' v*\n' } });
  expect(web.annotate({ [HOLD]: undefined }).reference).toBe(image('v2'));
});

test('each further rollback goes further back, and one after a resume skips the release that was fled', () => {
  const web = simulate({ follow: { pattern: '*' } });
  ['a', 'b', 'bad'].forEach((tag, index) => web.push(tag, index + 1));
  expect(web.rollback().reference).toBe(image('b'));
  expect(web.rollback().reference).toBe(image('a'));
  expect(() => web.rollback()).toThrow(/no earlier reference; --to takes one of:\n {2}5 /);
  expect(web.rollback(2).reference).toBe(image('b'));
  web.push('worse', 9);
  web.annotate({ [HOLD]: undefined });
  expect(web.rollback().reference).toBe(image('b'));
});

test('the list of workloads is bounded, and the count is not', () => {
  const workloads = Array.from({ length: 150 }, (_, index) => ({
    name: `Deployment/w${index}`,
    images: [image(index ? '1' : '0')],
  }));
  const status = simulate({ reference: image('1') }, workloads).status();
  expect([status.workloads.length, status.bound]).toEqual([100, '149/150']);
});

test.each([
  [{ semver: '^6', suffix: '-alpine' }, ['6.2.6-alpine', '6.2.6', '6.0.17-alpine', '6.3.0-rc.1-alpine']],
  [{ semver: '^6', suffix: 'alpine' }, ['6.2.6-alpine', '6.0.17-alpine']],
  [{ semver: '^24.04' }, ['24.10', '24.04', '24', '25.04']],
  [{ semver: '>=2024' }, ['2024.10.01', '2024.09.30', '20250101']],
  [{ semver: '^1' }, ['1.2.3.10', '1.2.3.9', 'V1.2.3', '1.2.2_build7']],
  [{ regexp: '^main-(?P<compare>\\d+)-\\w+$', order: 'numerical' }, ['main-10-a', 'main-9-f', 'dev-11-a']],
  [{ regexp: '^\\w+$', order: 'numerical' }, ['20250101120000000001', '20250101120000000000', 'latest']],
  [{ regexp: '^r-', order: 'alphabetical' }, ['r-9', 'r-10']],
])('in any order, %j ends on the first of %j', (follow, tags) => {
  for (const order of [tags, tags.toReversed()]) {
    const web = simulate({ follow });
    order.forEach((tag, index) => web.push(tag, index + 1));
    expect(web.status().reference).toBe(image(tags[0]));
  }
});

test('an Artifact says which pushes it passed over and why, for as long as that is true', () => {
  const web = simulate({ follow: { semver: '^1' } });
  for (const tag of ['7', '2.0', '1.2-alpine', '7']) web.push(tag, 1);
  expect(web.status().passedOver).toEqual([
    { tag: '1.2-alpine', why: expect.stringMatching(/prerelease.*set spec.follow.suffix/) },
    { tag: '2.0', why: 'it is outside ^1' },
    { tag: '7', why: 'it is not a version of two or more numbers' },
  ]);
  expect(web.respecify({ follow: { semver: '^2' } }).passedOver.map(({ tag }) => tag)).toEqual(['7']);
});

test('images come of age though pushes never stop, and a later minAge takes none back', () => {
  const web = simulate({ follow: { tag: 'main' }, minAge: '101s' });
  // Each step takes two seconds.
  const references = Array.from(
    { length: 120 },
    (_, index) => web.push('main', index + 1, image('main', index)).reference,
  );
  expect(references.slice(0, 45).filter(Boolean)).toEqual([]);
  expect(new Set(references).size).toBeGreaterThan(10);
  expect(references.at(-1)).not.toBe(image('main', 119));
  expect(web.respecify({ follow: { tag: 'main' }, minAge: '9h' }).reference).toBe(references.at(-1));
});

test.each([
  [{ poll: '5' }, /spec.poll: must be a duration with a unit/],
  [{ poll: '1ms' }, /spec.poll: must be at least 1s/],
  [{ minAge: '1d' }, /spec.minAge: must be a duration/],
  [{ match: { tags: '^a' } }, /spec.match.tags: must be a tag/],
  [{ follow: { regexp: '(?=a)' } }, /spec.follow.regexp: .* RE2/],
])('the bad option %j is named', (spec, message) => {
  expect(simulate({ follow: { tag: 'main' }, ...spec }).problems()).toMatchObject([
    { reason: 'InvalidSpec', message: expect.stringMatching(message) },
  ]);
});

test('a restore, which drops the status, loses no reference, history or push', () => {
  const web = simulate({ follow: { pattern: '*' } });
  web.push('old', 1);
  const { reference, sequence, history, pushes } = web.push('new', 2);
  expect(web.restore()).toMatchObject({ reference, sequence, history, pushes });
  expect(web.push('old', 1).reference).toBe(image('new'));
  expect(web.rollback().reference).toBe(image('old'));
});
