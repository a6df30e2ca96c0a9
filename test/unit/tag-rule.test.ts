import fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesRule } from '../../shared/registries/tag-rule.ts';
import { sha } from '../support/artifacts.ts';

test.each([
  ['tag', 'main', ['main'], ['main2', 'Main']],
  [
    'semver',
    '^1.4',
    ['1.4.0', 'v1.10.2', '1.6'],
    ['1.3.9', '2.0.0', '1.5.0-rc.1', '1.6-alpine', '1', 'latest'],
  ],
  ['semver', '>=1', ['3.0'], ['20250101', '1234567']],
  ['semver', '>=1.5.0-0', ['1.5.0-rc.1'], ['1.4.9']],
  ['pattern', 'release-*', ['release-', 'release-7.1'], ['prerelease-1', 'release']],
  ['pattern', 'v?.*', ['v1.0'], ['v1x0', 'v10.0']],
  ['pattern', '*', ['any'], [`${sha(1).replace(':', '-')}.sig`, sha(1).replace(':', '-')]],
  ['pattern', `${'*a'.repeat(60)}b`, [`${'a'.repeat(127)}b`], ['a'.repeat(128)]],
])('%s %s takes only its tags', (by, value, taken, left) => {
  expect([...taken, ...left].filter((tag) => matchesRule({ by, value }, tag))).toEqual(taken);
});

test('a pattern means what the same regular expression means', () => {
  const of = (notifications) => fc.string({ unit: fc.constantFrom(...notifications), maxLength: 6 });
  const property = fc.property(of('ab*?'), of('ab'), (value, tag) => {
    const expression = new RegExp(`^${value.replaceAll('?', '.').replaceAll('*', '.*')}$`);
    expect(matchesRule({ by: 'pattern', value }, tag)).toBe(expression.test(tag));
  });
  fc.assert(property, { seed: 6, numRuns: 2000 });
});
