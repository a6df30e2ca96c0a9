import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { parseYaml } from '../../shared/kube/yaml/read.ts';
import { toYaml } from '../../shared/kube/yaml/write.ts';
import { CLI, exec } from '../support/commands.ts';

const RUNS = { seed: 6, numRuns: 1000 };
const read = (text) => parseYaml(text, 'file.yaml');

test.each([
  ['0644', 420],
  ['0o644', 420],
  ['089', 89],
  ['1_000', 1000],
  ['Yes', true],
  ['off', false],
  ['"yes"', 'yes'],
  ['22:22', '22:22'],
  ['2030-01-31', '2030-01-31'],
  ['12e4567', '12e4567'],
  ['', null],
])('the scalar %s reads as %j', (text, value) => expect(read(`key: ${text}`)).toEqual({ key: value }));

test.each([
  ['a list', 'a:\n  b: [1,\n2\n]\n  c: |\n    x\n', { a: { b: [1, 2], c: 'x\n' } }],
  ['nested brackets', 'a:\n  - {b: [1,\n2], c: "x\ny"}\n  - z\n', { a: [{ b: [1, 2], c: 'x y' }, 'z'] }],
  ['double quotes', 'a:\n  b: "x\\"\ny"\n  c: z\n  d: w\n', { a: { b: 'x" y', c: 'z', d: 'w' } }],
  ['single quotes', "a:\n  b: 'it''\ns'\n  c: 'z\nz'\n", { a: { b: "it' s", c: 'z z' } }],
  [
    'a block scalar that looks like them',
    'a: |\n  "x\n  [\nb:\n  c: [\n1]\n',
    { a: '"x\n[\n', b: { c: [1] } },
  ],
])('%s may go on at any indentation, as for kubectl', (_, text, value) => expect(read(text)).toEqual(value));

test('a byte order mark, CRLF and empty documents change nothing', () => {
  expect(read('\uFEFF---\r\n# none\r\n---\r\na: |\r\n  x\r\n  y\r\n---\r\n')).toEqual({ a: 'x\ny\n' });
});

test('an alias is a copy, and __proto__ is a key like any other', () => {
  const value = read('a: &a {__proto__: {polluted: 1}}\nb: *a\nc: {<<: *a}');
  expect(value.b).not.toBe(value.a);
  expect([value.a, value.b, value.c].map(Object.keys)).toEqual([['__proto__'], ['__proto__'], ['__proto__']]);
  expect(value.c.polluted).toBeUndefined();
});

test.each([
  ['a: 1\n---\nb: [', 'file.yaml: document 2: line 3, column 5'],
  ['a: {b: 1, b: 2}', 'file.yaml: a.b: is written twice'],
  ['a: {{ .Values.a }}', 'a: has a key that is empty, a map or a list'],
  ['a: &a [*a]', 'a[0]: is an alias'],
  ['a:\u00a01\nb: 2', 'no-break space, which YAML takes for a letter'],
  ['a: .inf', 'a: is not a finite number'],
  ['a:\n\tb: 1', 'use spaces'],
])('%j is refused with its place', (text, message) => expect(() => read(text)).toThrow(message));

test.each([
  '*hunter2',
  '"\\Uhunter2!"',
  '|hunter2',
  '@hunter2',
  '!a!hunter2 x',
  '"x" hunter2',
  'a: hunter2',
  '[x] hunter2',
])('the error for the password %s does not quote it', (password) => {
  expect(() => read(`password: ${password}`)).toThrow(InputError);
  expect(() => read(`password: ${password}`)).not.toThrow('hunter2');
});

const pieces = fc.constantFrom(
  ...'a 0 1 e x . _ - ? : , [ ] { } " \' # | > &a *a << ! % --- yes ~'.split(' '),
  ' ',
  '  ',
  '\n',
  '\t',
  '\r',
  '\uFEFF',
  '\u0085',
  '\u2028',
);
const yamlish = fc.array(pieces, { maxLength: 14 }).map((parts) => parts.join(''));

test('any text gives plain JSON or an InputError', () => {
  const check = (text) => {
    let value;
    try {
      value = read(text) ?? null;
    } catch (error) {
      return error instanceof InputError;
    }
    return JSON.stringify(JSON.parse(JSON.stringify(value))) === JSON.stringify(value);
  };
  fc.assert(fc.property(yamlish, check), { ...RUNS, numRuns: 5000 });
});

test('what toYaml writes reads back the same', () => {
  const value = fc.dictionary(yamlish, fc.oneof(yamlish, fc.jsonValue({ maxDepth: 3 })), { minKeys: 1 });
  fc.assert(
    fc.property(value, (written) => {
      const plain = JSON.parse(JSON.stringify(written));
      expect(read(toYaml(plain))).toEqual(plain);
    }),
    RUNS,
  );
});

describe('within a heap of 192 MB', () => {
  const levels = (line) =>
    Array.from({ length: 40 }, (_, level) => `l${level + 1}: &l${level + 1} ${line(`*l${level}`)}`).join(
      '\n',
    );
  const many = (text, count) => `[${Array(count).fill(text).join(',')}]`;
  test.each([
    ['aliases of aliases', `l0: &l0 x\n${levels((alias) => many(alias, 9))}`, 'aliases expand'],
    ['aliases of empty lists', `l0: &l0 []\n${levels((alias) => many(alias, 9))}`, 'aliases expand'],
    [
      'merges of merges',
      `l0: &l0 {a: 1}\n${levels((alias) => `{a: {<<: ${alias}}, b: {<<: ${alias}}}`)}`,
      'aliases expand',
    ],
    ['many aliases of one long text', `a: &a ${'x'.repeat(1e6)}\nb: ${many('*a', 5000)}`, 'aliases expand'],
    [
      'a small bomb in each of many documents',
      `{apiVersion: v1, kind: A, metadata: {name: a}, a: &a ${many('[]', 99)}, b: ${many('*a', 99)}}\n---\n`.repeat(
        4000,
      ),
      'aliases expand',
    ],
    ['nested brackets', '['.repeat(4e6), 'levels deep'],
    ['nested JSON', '{"a":'.repeat(8e5), 'levels deep'],
    ['nested dashes', '- '.repeat(2e6), 'levels deep'],
    [
      'nested indentation',
      Array.from({ length: 2500 }, (_, depth) => `${' '.repeat(depth)}a:`).join('\n'),
      'levels deep',
    ],
    [
      'nesting through aliases',
      `l0: &l0 x\n${levels((alias) => `${'['.repeat(50)}${alias}${']'.repeat(50)}`)}`,
      'levels deep',
    ],
    ['many small nests', many('[[[[]]]]', 13_500), 'too large'],
    ['two million items', many('1', 2e6), 'too large'],
  ])('%s are refused', async (_name, input, message) => {
    const result = await exec(process.execPath, ['--max-old-space-size=192', CLI, 'render'], { input });
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });

  test('a document just under the size limit is read', async () => {
    const input = `apiVersion: v1\nkind: A\nmetadata: {name: a}\nx: ${many('[[[[]]]]', 12_800)}\n`;
    const result = await exec(process.execPath, ['--max-old-space-size=192', CLI, 'render'], { input });
    expect([result.code, result.stdout === input]).toEqual([0, true]);
  });
});
