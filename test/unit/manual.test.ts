import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { ROOT } from '../support/commands.ts';
import { commandsOf, example } from '../support/manual.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const pages = [
  ...['README.md', 'CONTRIBUTING.md', 'terraform/README.md', 'test/README.md'],
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const anchorsOf = (path) =>
  [...read(path).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link between the docs, and every test that they name, exists', () => {
  const broken = pages.flatMap((page) => {
    const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(
      ([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
      },
    );
    const tests = [...read(page).matchAll(/`(test\/[\w/.-]+)`/g)].filter(
      ([, path]) => !existsSync(join(ROOT, path)),
    );
    return [...links, ...tests].map(([text]) => `${page}: ${text}`);
  });
  expect(broken).toEqual([]);
  expect(pages.slice(1).filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});

/** The titles of a file's tests and groups, and the names in the rows of their `each` tables. */
function titlesOf(path) {
  const titles = [];
  const visit = (node) => {
    if (ts.isCallExpression(node) && /^(test|describe)\b/.test(node.expression.getText())) {
      const [first] = node.arguments;
      const names = first?.elements?.map((row) => row.elements?.[0]) ?? [first];
      titles.push(...names.filter((name) => name && ts.isStringLiteralLike(name)).map(({ text }) => text));
    }
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile(path, read(path), ts.ScriptTarget.Latest, true));
  return titles;
}

const promises = read('test/README.md')
  .split('\n## ')[1]
  .split('\n')
  .filter((line) => line.startsWith('|'))
  .slice(2)
  .map((row) =>
    row
      .split('|')
      .slice(1, 3)
      .map((cell) => cell.trim()),
  );

test('every promise names a test that exists, by its file and words from its title', () => {
  expect(promises.length).toBeGreaterThan(20);
  const faults = promises.flatMap(([promise, proof]) => {
    const named = [...proof.matchAll(/`(test\/[\w/-]+\.test\.ts)`((?: "[^"]+")*)/g)];
    if (named.length === 0 || named.some(([, , words]) => !words)) return `no test is named for: ${promise}`;
    return named.flatMap(([, path, words]) =>
      [...words.matchAll(/"([^"]+)"/g)]
        .filter(([, part]) => !titlesOf(path).some((title) => title.includes(part)))
        .map(([quoted]) => `${path} has no title with ${quoted}`),
    );
  });
  expect(faults).toEqual([]);
});

/** What no test can type here. */
const NOT_TYPED = [
  // This is the suite itself, and the tour has its own tests.
  ['README', 'npm test'],
  // They need a Docker engine and a Google Cloud project.
  ['install', 'docker build'],
  ['terraform/README', 'terraform apply'],
  // Part of a command. The audit feed's tests start the API server with these flags.
  ['install', 'kube-apiserver ...'],
];

test('every block of commands in the manual is typed by a test', () => {
  const calls = readdirSync(join(ROOT, 'test'), { recursive: true })
    .filter((path) => path.endsWith('.test.ts'))
    .flatMap((path) => [...read(`test/${path}`).matchAll(/\bexample\('([\w-]+)', '([^']+)'\)/g)])
    .map(([, page, words]) => [page, words]);
  const covered = new Set([...calls, ...NOT_TYPED].map(([page, words]) => example(page, words)));
  const blocks = pages.flatMap((page) => commandsOf(page.replace(/^docs\/|\.md$/g, '')));
  expect(blocks.length).toBeGreaterThan(20);
  expect(blocks.filter((block) => !covered.has(block))).toEqual([]);
});
