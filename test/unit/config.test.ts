import { expect, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { cli, scratchFile } from '../support/commands.ts';

const fromFile = (content, rest = {}) =>
  loadConfig({ file: scratchFile('config.yaml', content), env: {}, ...rest });
const CLEAN = 'dryRun: true\nsettle: 2s\nnamespaces: [shop-*, hub]\n';

test.each([
  ['CRLF and a BOM', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  ['yes, stray spaces and a comma list', 'dryRun:   Yes  \nsettle: " 2s "\nnamespaces: shop-* , hub\n'],
  ['empty documents and an empty key', `---\n---\n${CLEAN}grace:\n---\n# nothing\n`],
  ['JSON', { dryRun: 'True', settle: '2000ms', namespaces: ['shop-*', 'hub'] }],
])('a file with %s reads like the clean one', (_, content) => {
  expect(fromFile(content)).toEqual(fromFile(CLEAN));
  expect(fromFile(content)).toMatchObject({
    dryRun: true,
    settle: 2000,
    grace: 600_000,
    namespaces: ['shop-*', 'hub'],
  });
});

test('flags win over the environment, and that over the file', () => {
  const env = { RIPPLE_SETTLE: '3s', RIPPLE_GRACE: '1m', RIPPLE_NAMESPACES: '["a"]', RIPPLE_DRY_RUN: '' };
  expect(fromFile(CLEAN, { env, flags: { settle: '4s' } })).toMatchObject({
    settle: 4000,
    grace: 60_000,
    namespaces: ['a'],
    dryRun: true,
  });
});

const rule = (matcher, path) => ({
  templateRules: [{ resourceMatchers: [matcher], affectedResources: { objectReferences: [{ path }] } }],
});

test.each([
  ['settle: 5', 'config.yaml: settle: must be a duration with a unit'],
  ['settle: 5m', 'settle: must be at most 1m'],
  ['dry-run: true', 'unknown key "dry-run"; did you mean "dryRun"?'],
  ['trustedSource: [hub]', 'did you mean "trustedSources"?'],
  ['namepsaces: [hub]', 'did you mean "namespaces"?'],
  ['leaseNamespace: ops', 'unknown key "leaseNamespace"; did you mean "stateNamespace"?'],
  ['trustedSources: hub certs', 'trustedSources[0]: "hub certs" holds a space; separate names with commas'],
  ['namespaces: ["!kube-system"]', 'namespaces[0]: "!kube-system" cannot leave a namespace out'],
  ['trustedImageSources: [Hub]', 'trustedImageSources[0]: "Hub" matches no namespace'],
  ['deployNamespaces: [shop-.*]', 'deployNamespaces[0]: "shop-.*" matches no namespace'],
  ['notify: [{to: "env:A", namespaces: "a b"}]', 'notify[0].namespaces[0]: "a b" holds a space'],
  ['dryRun: perhaps', 'dryRun: must be true or false'],
  ['compat: [reloder]', 'compat[0]'],
  ['referrers: [Widget]', 'referrers[0]: must be plural.group'],
  ['- settle', 'must be a map of settings'],
  ['a: [', 'line 1'],
  [
    rule({ allMatcher: {} }, ['spec', 0]),
    'objectReferences[0].path[1]: must be a field name, {allIndexes: true} or {index: N}',
  ],
  [rule({ everyMatcher: {} }, ['spec']), 'templateRules[0].resourceMatchers[0]'],
])('the error for %j names the key and the fix', (content, message) => {
  expect(() => fromFile(content)).toThrow(message);
});

test.each([
  ['watchesText', 'RIPPLE_WATCHES_TEXT', '- { version: v1, kind: App, sink: ${SINK} }'],
  ['token', 'RIPPLE_TOKEN', '{not-yaml'],
  ['githubToken', 'RIPPLE_GITHUB_TOKEN', '[not-yaml'],
])('%s is text in the environment, even where it looks like YAML', (key, variable, text) => {
  expect(loadConfig({ env: { [variable]: text } })[key]).toBe(text);
});

test.each(['["a", "b-*"]', '[a, b-*]', '- a\n- b-*', 'a, b-*'])(
  'a variable may give a list as %j',
  (text) => {
    expect(loadConfig({ env: { RIPPLE_NAMESPACES: text } }).namespaces).toEqual(['a', 'b-*']);
  },
);

test.each([
  ['RIPPLE_LEASE_NAMESPACE', 'RIPPLE_STATE_NAMESPACE'],
  ['RIPPLE_DRYRUN', 'RIPPLE_DRY_RUN'],
  ['RIPPLE_NAMESPACE', 'RIPPLE_NAMESPACES'],
  ['RIPPLE_CONFGI', 'RIPPLE_CONFIG'],
])('the variable %s is refused, and the message names %s', (written, meant) => {
  expect(() => loadConfig({ env: { [written]: 'a' } })).toThrow(`${written} is not a setting; set ${meant}`);
});

test('variables that only share our prefix are left alone', () => {
  const names = ['PORT', 'SERVICE_HOST', 'SERVICE_PORT', 'PORT_8080_TCP', 'NOTIFY_0', 'DEBUG'];
  const env = Object.fromEntries(names.map((name) => [`RIPPLE_${name}`, '1']));
  expect(loadConfig({ env })).toEqual(loadConfig({ env: {} }));
});

test('JSON in a variable meets the same limits as YAML', () => {
  const env = { RIPPLE_WATCHES: '['.repeat(500) + ']'.repeat(500) };
  expect(() => loadConfig({ env })).toThrow('RIPPLE_WATCHES: nests more than');
});

test('a bad value in the environment or a flag is named as it was written', async () => {
  expect(() => loadConfig({ env: { RIPPLE_MAX_ROLLOUTS: 'lots' } })).toThrow(
    'RIPPLE_MAX_ROLLOUTS: must be a whole number',
  );
  expect(await cli(['run', '--grace', 'soon'])).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/^error: --grace: must be a duration.*\n$/),
  });
});

test("logs are JSON lines with Cloud Logging's fields, or plain lines with no escapes in them", () => {
  const lines = [];
  for (const logFormat of ['json', 'text']) {
    createLog({ logLevel: 'info', logFormat }, (line) => lines.push(line))
      .child({ function: 'bind' })
      .warn('a\u001b[2J\nb');
  }
  expect(JSON.parse(lines[0])).toEqual({
    severity: 'WARNING',
    message: 'a\u001b[2J\nb',
    function: 'bind',
    timestamp: expect.stringMatching(/^\d{4}-.*Z$/),
  });
  expect(lines[1]).toMatch(/^\d\d:\d\d:\d\d WARNING bind a\\u001b\[2J\\u000ab\n$/);
});
