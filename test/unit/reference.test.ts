import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { EXIT } from '../../infra/cli/terminal.ts';
import { jsonSchemas } from '../../infra/scripts/json-schemas.ts';
import { FAULTS } from '../../shared/artifacts/standing.ts';
import { BIND_REASONS } from '../../shared/binding/plan.ts';
import { variableOf } from '../../shared/runtime/config.ts';
import { ROOT } from '../support/commands.ts';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const page = read('docs/reference.md');
const source = ['shared', 'functions', 'infra/cli', 'infra/forwarder']
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => file.endsWith('.ts'))
  .map((file) => read(file))
  .join('\n');

const found = (pattern, text = source) => [...new Set([...text.matchAll(pattern)].map((match) => match[1]))];

function expectListed(names, known) {
  // Proves that the search still finds things.
  expect(names).toContain(known);
  expect(names.filter((name) => !new RegExp(`\`${name.replaceAll('.', '\\.')}\\*?\``).test(page))).toEqual(
    [],
  );
}

test('every annotation and label is listed, and none of ours that does not exist', () => {
  const prefixes = Object.fromEntries(
    [...source.matchAll(/const (\w+) = '([\w.-]+\.[a-z]+)\/?';/g)].map(([, name, value]) => [name, value]),
  );
  const spelled = source.replace(
    /\$\{(SDK_PREFIX|REFLECTOR|REPLICATOR|DOMAIN)\}\/?/g,
    (_, name) => `${prefixes[name]}/`,
  );
  const domains =
    /['`]((?:operator-sdk|[a-z0-9.-]*(?:kube-ripple\.dev|k14s\.io|spinnaker\.io|operatorframework\.io|emberstack\.com|mittwald\.de|stakater\.com))\/(?!v1\b|v1alpha)[a-z][\w-]*)['`]/g;
  const names = found(domains, spelled);
  expectListed(names, 'reflector.v1.k8s.emberstack.com/reflects');
  expect(found(/`(kube-ripple\.dev\/[\w-]+)\*?`/g, page).filter((name) => !names.includes(name))).toEqual([]);
});

test('every config key is listed with its variable and its default', () => {
  const { properties } = JSON.parse(jsonSchemas()['docs/schemas/config.schema.json']);
  const rows = [...page.matchAll(/^\| `(\w+)` +\| `(RIPPLE_\w+)` +\| (.*?) *\|/gm)].map((row) =>
    row.slice(1).join(' '),
  );
  const shown = (value) => (value === undefined || value.length === 0 ? 'none' : `\`${value}\``);
  expect(rows.sort()).toEqual(
    Object.entries(properties)
      .map(([key, schema]) => `${key} ${variableOf(key)} ${shown(schema.default)}`)
      .sort(),
  );
  expectListed(found(/env\.(RIPPLE_\w+)/g), 'RIPPLE_DEBUG');
});

test('every event type is listed', () => {
  expectListed(found(/'((?:dev\.kube-ripple|google\.cloud)\.[\w.]+)'/g), 'dev.kube-ripple.sweep');
});

test('every reason of a Kubernetes Event is listed', () => {
  const reasons = [
    ...found(/\bobject(?:: [^\n]+?)?,\s+reason: '([A-Z]\w+)'/g),
    ...found(/\.tell\('(\w+)'/g),
    ...found(/'(\w+)'/g, found(/(?:WARNED_OF = |cause: z\.enum\()\[(.*)\]/g).join()),
    ...Object.values(BIND_REASONS),
    ...FAULTS,
  ];
  expect(reasons).toEqual(
    expect.arrayContaining(['PlaybookFailed', 'NotAccepted', 'Pushed', 'DeployRefused']),
  );
  expectListed(reasons, 'VersionCreated');
});

test('every exit code is listed', () => {
  expectListed(
    [...Object.values(EXIT).map(String), ...found(/(?:process\.exit\(|EXIT_\w+ = )(\d+)/g)],
    '130',
  );
});
