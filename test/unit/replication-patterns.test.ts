import fc from 'fast-check';
import picomatch from 'picomatch';
import { describe, expect, test } from 'vitest';
import { readPull } from '../../shared/compat/replicators.ts';
import { COPY_PROBLEMS, formatProblems, parseProblems } from '../../shared/copies/problems.ts';
import { readRule } from '../../shared/copies/rule.ts';
import { parseGlobs } from '../../shared/kube/objects/name-patterns.ts';
import { InputError, orFault } from '../../shared/kube/values/input-error.ts';
import { parseKeyList } from '../../shared/sources/keys.ts';
import { toSource } from '../../shared/sources/source.ts';
import { configMap, secret } from '../support/objects.ts';
import { KEYS, LABELS, MATCHING, TO, withLabels } from '../support/replication.ts';

const seeded = { seed: 5, numRuns: 500 };
const COMPAT = ['reflector', 'replicator'];
const ruleOf = (object) => readRule(toSource(object), COMPAT);
const textOf = (letters, minLength = 1) =>
  fc.string({ unit: fc.constantFrom(...letters), minLength, maxLength: 8 });

const REFLECTOR = 'reflector.v1.k8s.emberstack.com/reflection-';
const REPLICATOR = 'replicator.v1.mittwald.de/';
const AUTO = { [`${REFLECTOR}allowed`]: 'true', [`${REFLECTOR}auto-enabled`]: 'True' };
const NAMES = ['team-a', 'team-ab', 'my-team-a', 'web'];

function targets(annotations) {
  const rule = ruleOf(configMap('hub', 'conf', {}, annotations));
  return NAMES.filter((name) =>
    rule?.targets({ metadata: { name, labels: name === 'web' ? { tier: 'web' } : {} } }),
  );
}

describe('which namespaces a source targets', () => {
  test.each([
    [{ [TO]: '*' }, NAMES],
    [{ [TO]: '' }, []],
    [{ [TO]: '\uFEFF team-? ,\r\n web,\r\n' }, ['team-a', 'web']],
    [{ [TO]: 'team-a', [MATCHING]: 'tier = web\r\n' }, ['team-a', 'web']],
    [AUTO, NAMES],
    [{ ...AUTO, [`${REFLECTOR}allowed`]: 'false' }, []],
    [{ [`${REFLECTOR}allowed`]: 'true' }, []],
    [{ ...AUTO, [`${REFLECTOR}auto-namespaces`]: 'team-*' }, []],
    [{ ...AUTO, [`${REFLECTOR}auto-namespaces`]: 'team-a|web' }, ['team-a', 'web']],
    [
      { ...AUTO, [`${REFLECTOR}auto-namespaces`]: 'team-.*', [`${REFLECTOR}allowed-namespaces`]: '.*-a' },
      ['team-a'],
    ],
    [
      {
        ...AUTO,
        [`${REFLECTOR}allowed-namespaces`]: 'team-a',
        [`${REFLECTOR}allowed-namespaces-selector`]: 'tier',
      },
      ['team-a', 'web'],
    ],
    [{ [`${REPLICATOR}replicate-to`]: 'team.a' }, ['team-a']],
    [{ [`${REPLICATOR}replicate-to`]: 'team-a|web' }, ['team-a', 'team-ab', 'web']],
    [
      { [`${REPLICATOR}replicate-to`]: 'team-a', [`${REPLICATOR}replicate-to-matching`]: 'tier=web\n' },
      ['team-a', 'web'],
    ],
  ])('%j', (annotations, expected) => expect(targets(annotations)).toEqual(expected));

  test.each([
    [{ [TO]: 'Team-A' }, 'is not a name or a glob'],
    [{ [TO]: 'a*,'.repeat(101) }, 'more than 100 patterns'],
    [{ ...AUTO, [`${REFLECTOR}allowed`]: 'ture' }, 'must be true or false'],
    [{ ...AUTO, [`${REFLECTOR}auto-namespaces`]: '(?!kube).*' }, 'RE2 syntax'],
    [{ ...AUTO, [`${REFLECTOR}auto-namespaces`]: 'a)|(.*' }, 'RE2 syntax'],
    [{ [`${REPLICATOR}replicate-to`]: '(.?){999},(.?){998}' }, 'too large'],
  ])('%j is refused', (annotations, message) => expect(() => targets(annotations)).toThrow(message));

  test('patterns that a backtracking engine would never finish give their answer', () => {
    const annotations = { [TO]: `${'*a'.repeat(30)}*b`, [`${REPLICATOR}replicate-to`]: '(a*)*b,(a|aa)+c' };
    const rule = ruleOf(configMap('hub', 'conf', {}, annotations));
    expect(rule.targets({ metadata: { name: 'a'.repeat(63) } })).toBe(false);
    expect(rule.targets({ metadata: { name: `${'a'.repeat(62)}c` } })).toBe(true);
  });

  test('globs agree with picomatch', () => {
    const property = fc.property(textOf('ab-*?'), textOf('ab-'), (glob, name) => {
      expect(parseGlobs(glob)(name)).toBe(picomatch(glob.replace(/\*+/g, '*'))(name));
    });
    fc.assert(property, seeded);
  });
});

test.each([
  [configMap, undefined, { role: 'db' }],
  [configMap, 'false', { role: 'db' }],
  [configMap, 'true', {}],
  [secret, 'false', {}],
])("replicator's strip-labels works as in replicator (%#)", (make, strip, labels) => {
  const annotations = { [`${REPLICATOR}replicate-to`]: 'web', [`${REPLICATOR}strip-labels`]: strip };
  expect(ruleOf(withLabels(make('hub', 'conf', {}, annotations), { role: 'db' })).labels).toEqual(labels);
});

test('any annotation text is read or refused with the name of the annotation', () => {
  const names = [
    TO,
    MATCHING,
    KEYS,
    LABELS,
    `${REFLECTOR}auto-namespaces`,
    `${REPLICATOR}replicate-to`,
    `${REPLICATOR}replicate-from`,
  ];
  const text = fc.oneof(fc.string({ unit: 'binary' }), textOf('a=,*()[]{}\\/|!. \n', 0));
  const property = fc.property(fc.constantFrom(...names), text, (name, value) => {
    const object = configMap('hub', 'conf', { a: '1' }, { ...AUTO, [name]: value });
    const read = orFault(() => readPull(object, COMPAT) ?? ruleOf(object));
    if (read instanceof InputError) expect(read.message.startsWith(`${name}: `)).toBe(true);
    else expect(read).toBeDefined();
  });
  fc.assert(property, seeded);
});

test('a key list reads the same however it is spaced', () => {
  const pairs = fc.uniqueArray(fc.tuple(textOf('ab_-'), textOf('ab_-')), {
    selector: ([to]) => to,
    minLength: 1,
  });
  const property = fc.property(pairs, fc.constantFrom(',', ' , ', '\r\n', ',\n'), (keys, gap) => {
    expect(parseKeyList(keys.map(([to, from]) => `${from} = ${to}`).join(gap) + gap)).toEqual(new Map(keys));
  });
  fc.assert(property, seeded);
});

test('the list of problems on a source reads back as it was written', () => {
  const trouble = fc.record({
    namespace: textOf('ab-'),
    reason: fc.constantFrom(...COPY_PROBLEMS),
    message: fc.string(),
  });
  const property = fc.property(
    fc.record({ problems: fc.array(trouble), truncated: fc.boolean() }),
    (list) => {
      expect(parseProblems(formatProblems(list))).toEqual(list);
    },
  );
  fc.assert(property, seeded);
});
