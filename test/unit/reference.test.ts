import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { EXIT } from '../../infra/cli/terminal.ts';
import { jsonSchemas } from '../../infra/scripts/json-schemas.ts';
import { EVENT_REASONS } from '../../shared/kube/objects/notice.ts';
import { isOurName } from '../../shared/kube/objects/slips.ts';
import { variableOf } from '../../shared/runtime/settings/config.ts';
import { ROOT } from '../support/commands.ts';
import { storedMarks } from '../support/manual.ts';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const page = read('docs/reference.md') + storedMarks(read('docs/architecture.md'));
const found = (pattern, text) => [...new Set([...text.matchAll(pattern)].map((match) => match[1]))];

/** What the compiler finds in the source: every constant string, templates worked out, and each `env.NAME` read. */
function constantsAndVariables() {
  const { options, fileNames } = ts.parseJsonConfigFileContent(
    JSON.parse(read('tsconfig.json')),
    ts.sys,
    ROOT,
  );
  const product = fileNames.filter(
    (file) =>
      !['infra/local', 'infra/scripts', 'examples'].some((folder) => file.startsWith(join(ROOT, folder))),
  );
  const program = ts.createProgram(product, { ...options, types: [], noLib: true });
  const checker = program.getTypeChecker();
  const [strings, variables] = [new Set(), new Set()];
  const visit = (node) => {
    if (ts.isStringLiteralLike(node)) strings.add(node.text);
    if (ts.isTemplateExpression(node)) strings.add(checker.getTypeAtLocation(node).value ?? '');
    if (ts.isPropertyAccessExpression(node) && (node.expression.name ?? node.expression).text === 'env')
      variables.add(node.name.text);
    ts.forEachChild(node, visit);
  };
  for (const file of product) visit(program.getSourceFile(file));
  return { strings: [...strings], variables: [...variables] };
}
const { strings, variables } = constantsAndVariables();

function expectListed(names, known) {
  // Proves that the search still finds things.
  expect(names).toContain(known);
  expect(names.filter((name) => !new RegExp(`\`${name.replaceAll('.', '\\.')}\\*?\``).test(page))).toEqual(
    [],
  );
}

test('every annotation and label is listed, and none of ours that does not exist', () => {
  const name =
    /^(?:operator-sdk|[a-z0-9.-]*(?:kube-ripple\.dev|k14s\.io|spinnaker\.io|operatorframework\.io|emberstack\.com|mittwald\.de|stakater\.com))\/(?!v1\b|v1alpha)[a-z][\w-]*$/;
  const names = strings.filter((text) => name.test(text) && !text.startsWith('metadata.'));
  expectListed(names, 'reflector.v1.k8s.emberstack.com/reflects');
  // Else it would be taken for a slip: add it to shared/kube/objects/slips.ts.
  expect(names.filter((one) => one.startsWith('kube-ripple.dev/') && !isOurName(one))).toEqual([]);
  expect(found(/`(kube-ripple\.dev\/[\w-]+)\*?`/g, page).filter((name) => !names.includes(name))).toEqual([]);
});

test('every config key is listed with its default, and its variable follows from its name', () => {
  const { properties } = JSON.parse(jsonSchemas()['docs/schemas/config.schema.json']);
  const [, table] = page.split('generated:settings');
  const rows = [...table.matchAll(/^\| `(\w+)` +\| (.*?) *\|/gm)].map((row) => row.slice(1).join(' '));
  const shown = (value) =>
    value === undefined || ['[]', '{}', '""'].includes(JSON.stringify(value)) ? 'none' : `\`${value}\``;
  expect(rows.sort()).toEqual(
    Object.entries(properties)
      .map(([key, schema]) => `${key} ${shown(schema.default)}`)
      .sort(),
  );
  for (const key of Object.keys(properties))
    expect(variableOf(key)).toBe(`RIPPLE_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`);
  expectListed(
    variables.filter((name) => name.startsWith('RIPPLE_')),
    'RIPPLE_DEBUG',
  );
});

test('every event type is listed', () => {
  expectListed(
    strings.filter((text) => /^(dev\.kube-ripple|google\.cloud)\.[\w.-]+$/.test(text)),
    'dev.kube-ripple.sweep',
  );
});

test('every reason of a Kubernetes Event is listed', () => {
  // The type checker holds every Event to this list.
  const reasons = EVENT_REASONS;
  expect(reasons).toEqual(
    expect.arrayContaining(['PlaybookFailed', 'NotAccepted', 'Pushed', 'DeployRefused']),
  );
  expectListed(reasons, 'VersionCreated');
});

test('every exit code is listed', () => {
  expectListed(Object.values(EXIT).map(String), '130');
});
