import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { matchesSelector, parseSelector } from '../../shared/kube/objects/selector.ts';
import { digest, labelValue } from '../../shared/kube/values/digest.ts';
import { formatDuration, parseDuration } from '../../shared/kube/values/duration.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { parseFlag, printable } from '../../shared/kube/values/text.ts';
import {
  KAPP,
  parseVersionName,
  SPINNAKER,
  stemOf,
  versionName,
} from '../../shared/sources/versions/scheme.ts';

const check = (property) => fc.assert(property, { seed: 20261225, numRuns: 500 });
const objectName = fc.stringMatching(/^[a-z][a-z0-9-]{0,251}[a-z0-9]$/, { size: 'max' });

describe('durations', () => {
  test.each([
    ['0', 0],
    ['0s', 0],
    ['500ms', 500],
    [' 1.5h ', 5_400_000],
    ['2h45m', 9_900_000],
    ['.5s', 500],
    ['+3s', 3000],
    ['1500µs', 1.5],
  ])('%j is %d ms', (text, ms) => {
    expect(parseDuration(text)).toBe(ms);
  });

  test.each(['', '5', 'soon', '1d', '-1s', '1s 2s', 's', '1..5s'])('%j is refused', (text) => {
    expect(parseDuration(text)).toBeUndefined();
  });

  test('the terms of a compound add up, and whole seconds read back as written', () => {
    check(
      fc.property(fc.nat(99), fc.nat(99), fc.nat(99), (h, m, s) => {
        const ms = ((h * 60 + m) * 60 + s) * 1000;
        expect([parseDuration(`${h}h${m}m${s}s`), parseDuration(formatDuration(ms))]).toEqual([ms, ms]);
      }),
    );
  });
});

describe('label selectors', () => {
  const word = fc.constantFrom('a', 'b', 'example.com/c', 'constructor');
  const value = fc.constantFrom('x', 'y', 'z.1');
  const space = fc.constantFrom('', ' ', '\n');
  const term = fc.tuple(word, value, value, space, fc.nat(6)).map(([key, one, other, gap, form]) =>
    [
      [`${key}${gap}=${gap}${one}`, (found) => found === one],
      [`${key}==${one}`, (found) => found === one],
      [`${key}!=${one}`, (found) => found !== one],
      [`${key} in${gap}(${one},${gap}${other})`, (found) => [one, other].includes(found)],
      [`${key} notin (${one},${other})`, (found) => ![one, other].includes(found)],
      [key, (found) => found !== undefined],
      [`!${gap}${key}`, (found) => found === undefined],
    ][form].concat(key),
  );

  test('a selector matches exactly when each of its terms does', () => {
    check(
      fc.property(
        fc.array(term, { maxLength: 3 }),
        fc.dictionary(word, value),
        space,
        (terms, labels, gap) => {
          const selector = parseSelector(terms.map(([text]) => text).join(`,${gap}`) + gap);
          expect(matchesSelector(selector, labels)).toBe(
            terms.every(([, holds, key]) => holds(new Map(Object.entries(labels)).get(key))),
          );
        },
      ),
    );
  });

  test.each(['a=b,', 'a in (b', 'a b', '=b', 'a=b=c', 'a>1', 'a=*'])(
    '%j is refused with the forms that work',
    (text) => {
      expect(() => parseSelector(text)).toThrow('write key=value');
    },
  );

  test('any text is read or refused, and never crashes', () => {
    check(
      fc.property(fc.string({ unit: fc.constantFrom(...'ab=!(), in/.-') }), (text) => {
        try {
          expect(parseSelector(text).matchExpressions.every(({ key }) => text.includes(key))).toBe(true);
        } catch (error) {
          expect(error).toBeInstanceOf(InputError);
        }
      }),
    );
  });
});

describe('names', () => {
  test.each([
    ['a-ver-1', 'a', 1],
    ['a-ver-1-ver-20', 'a-ver-1', 20],
    ['a-v000', 'a', 0],
    ['a-v1000', 'a', 1000],
  ])('%s is a version of %s', (name, stem, number) => {
    expect(parseVersionName(name)).toMatchObject({ stem, number });
  });

  test.each(['a', 'api-v2', 'a-ver-01', 'a-ver-x', '-ver-1', 'a-v0001'])('%s is no version', (name) => {
    expect(parseVersionName(name)).toBeUndefined();
  });

  test('every version name is valid and reads back, however long its source is', () => {
    check(
      fc.property(
        objectName,
        fc.constantFrom(KAPP, SPINNAKER),
        fc.nat(999_999_999),
        (source, scheme, number) => {
          const name = versionName(source, scheme, number);
          expect(name).toMatch(/^[a-z0-9][a-z0-9.-]{0,251}[a-z0-9]$/);
          expect(labelValue(source)).toMatch(/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/);
          expect(parseVersionName(name)).toEqual({ stem: stemOf(source), scheme, number });
        },
      ),
    );
  });

  test('stored digests keep their recipe: SHA-256 of JSON with sorted keys', () => {
    expect(digest({ b: 2, a: 1 })).toBe('43258cff783fe703');
  });
});

test.each([
  ['True', true],
  [' yes\n', true],
  ['1', true],
  ['Off', false],
  ['NO', false],
  ['maybe', undefined],
  ['', undefined],
])('the flag %j is %s', (text, flag) => {
  expect(parseFlag(text)).toBe(flag);
});

test('printable text holds no control character, whatever went in', () => {
  check(
    fc.property(
      fc.string({ unit: 'binary' }),
      (text) => void expect(printable(`\u001b[2J\u009b${text}`)).not.toMatch(/\p{Cc}/u),
    ),
  );
});
