import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { jsonSchemas } from '../../infra/scripts/json-schemas.ts';
import { parseYaml } from '../../shared/kube/yaml/read.ts';
import { parseWatches } from '../../shared/operators/watches/watches.ts';
import { ROOT, scratchFile } from '../support/commands.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

/** Whether the schema and the product's own reader take the text. */
function verdicts(name, reader) {
  const validate = new Ajv({ strict: false }).compile(
    JSON.parse(jsonSchemas()[`docs/schemas/${name}.schema.json`]),
  );
  return (text) => {
    const schema = validate(parseYaml(text, name) ?? null);
    try {
      reader(text);
      return { schema, reader: true };
    } catch {
      return { schema, reader: false };
    }
  };
}

describe('the schema of the config file agrees with its reader', () => {
  const judge = verdicts('config', (text) => loadConfig({ env: {}, file: scratchFile('config.yaml', text) }));
  const rule = (matcher) =>
    `templateRules: [{resourceMatchers: [${matcher}], affectedResources: {objectReferences: [{path: [spec, {allIndexes: true}]}]}}]`;

  test.each([
    '# nothing yet',
    'namespaces: [shop, team-*]\ndryRun: true\nsettle: 1.5s\ngrace: 0\nconcurrency: 4',
    'namespaces: shop, team-*\ndryRun: "Yes"\nconcurrency: "4"\ncompat: reloader\ngrace: 1h30m',
    'token:\ntrustedSources:\n',
    'referrers: [widgets.example.com]\ndeployHosts: [api.github.com]\nwatches: watches.yaml',
    rule('{apiVersionKindMatcher: {apiVersion: v1, kind: ConfigMap}}'),
    rule('{notMatcher: {matcher: {apiVersionKindMatcher: {APIVersion: v1, kind: Secret}}}}'),
  ])('both take %j', (text) => expect(judge(text)).toEqual({ schema: true, reader: true }));

  test.each([
    'dry_run: true',
    'dryRun: maybe',
    'settle: 5',
    'grace: 10 minutes',
    'concurrency: 0',
    'compat: [spinnaker]',
    'logLevel: loud',
    '- settle: 1s',
    rule('{apiVersionKindMatcher: {kind: ConfigMap}}'),
    rule('{kindMatcher: {}}'),
  ])('both refuse %j', (text) => expect(judge(text)).toEqual({ schema: false, reader: false }));
});

describe('the schema of watches.yaml agrees with its reader', () => {
  const judge = verdicts('watches', (text) => parseWatches(text, 'watches.yaml', { PERIOD: '1m' }));
  const entry = (more) => `- group: example.com\n  version: v1\n  kind: App\n  role: app\n  ${more}`;

  test.each([
    read('examples/app-service/watches.yaml'),
    read('examples/sink/watches.yaml'),
    '- {Group: example.com, Version: v1, Kind: App, Playbook: site.yml}',
    entry('manageStatus: "False"\n  reconcilePeriod: ${PERIOD}\n  vars:\n  somethingNew: 1'),
    entry('selector: {matchLabels: {tier: 1, live: true}}'),
    entry('finalizer: {name: example.com/cleanup, vars: {state: absent}}'),
    entry('blacklist: [{group: "", version: v1, kind: ConfigMap}]'),
  ])('both take %j', (text) => expect(judge(text)).toEqual({ schema: true, reader: true }));

  test.each([
    'kind: App',
    '- {group: example.com, version: v1, role: app}',
    entry('reconcilePeriod: 30'),
    entry('ManageStatus: sometimes'),
    entry('blacklist: [ConfigMap]'),
    entry('selector: {matchExpressions: [{key: a, operator: Near}]}'),
  ])('both refuse %j', (text) => expect(judge(text)).toEqual({ schema: false, reader: false }));
});
