import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { ROOT } from '../support/commands.ts';

const files = ['shared', 'functions', 'infra'].flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(folder, name)),
);

/** Imports of types and imports on demand too, which ESLint's rule passes over. */
const imports = new Map(
  files.map((file) => [
    file,
    ts
      .preProcessFile(readFileSync(join(ROOT, file), 'utf8'))
      .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
      .map(({ fileName }) => join(dirname(file), fileName)),
  ]),
);

function circleIn(graph) {
  const done = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    if (done.has(file)) return undefined;
    done.add(file);
    return (graph.get(file) ?? []).map((next) => visit(next, [...path, file])).find(Boolean);
  };
  return [...graph.keys()].map((file) => visit(file, [])).find(Boolean);
}

test('no file imports itself through others', () => {
  expect(circleIn(imports)).toBeUndefined();
  expect(
    circleIn(new Map([...imports, ['shared/kube/values/fields.ts', ['functions/catalog.ts']]])),
  ).toContain('functions/catalog.ts');
});

test('infra knows the functions only by their catalog and their invoker', () => {
  const reached = files.filter((file) => file.startsWith('infra/')).flatMap((file) => imports.get(file));
  expect(new Set(reached.filter((file) => file.startsWith('functions/')))).toEqual(
    new Set(['functions/catalog.ts', 'functions/invoker.ts']),
  );
});
