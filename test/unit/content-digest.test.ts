import { expect, test } from 'vitest';
import {
  CONTENT_DIGEST,
  contentId,
  digestLabel,
  matchesDigest,
} from '../../shared/kube/objects/content-digest.ts';

const [ONE, TWO] = ['1', '2'].map((value) => ({ data: { bulk: value.repeat(40_000) } }));
const holding = (content, label = undefined, kind = 'ConfigMap') => ({
  kind,
  metadata: { name: 'conf', labels: label && { [CONTENT_DIGEST]: label } },
  ...content,
});
const [one, two] = [ONE, TWO].map((content) => digestLabel(holding({}), content));

test.each([
  ['new content gets its digest', holding(TWO, two), ONE, one],
  ['a true label stays', holding(ONE, one), ONE, one],
  ['a copy from before there were labels is not written for one', holding(ONE), ONE, undefined],
  ['a wrong label goes', holding(ONE, two), ONE, undefined],
  ['content that did not stay as it was written is marked', holding(TWO, one), ONE, `${one}.altered`],
  [
    'and stays so, or each write would differ from the last',
    holding(TWO, `${one}.altered`),
    ONE,
    `${one}.altered`,
  ],
  ['small content has none', holding(ONE, one), { data: { a: '1' } }, undefined],
  ['a Secret has none', holding({}, undefined, 'Secret'), ONE, undefined],
])('%s', (_, object, content, label) => expect(digestLabel(object, content)).toBe(label));

test('only an object that has the content of its label may stand for others', () => {
  const objects = [holding(ONE, one), holding(TWO, one), holding(ONE, `${one}.altered`), holding(ONE)];
  expect(objects.map(matchesDigest)).toEqual([true, false, false, false]);
});

test('metadata shows equal content only while we own all of it, with the same keys', () => {
  const ownedBy = (...owners) => {
    const object = holding({}, one);
    object.metadata.managedFields = owners.map(([manager, fieldsV1]) => ({ manager, fieldsV1 }));
    return contentId(object);
  };
  const keys = { 'f:data': { 'f:a': {}, 'f:b': {} } };
  const ours = ownedBy(['kube-ripple', keys]);
  expect(ours).toBeTypeOf('string');
  expect(ownedBy(['kube-ripple', keys], ['kubectl', { 'f:metadata': {} }])).toBe(ours);
  expect(ownedBy(['kube-ripple', { 'f:data': { 'f:a': {} } }])).not.toBe(ours);
  expect(ownedBy(['kube-ripple', { ...keys, 'f:immutable': {} }])).not.toBe(ours);
  expect([ownedBy(), ownedBy(['kubectl', keys]), ownedBy(['kube-ripple', keys], ['kubectl', keys])]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});
