import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { locateScripts } from '../../shared/operators/ansible/scripts.ts';
import { dependentKinds } from '../../shared/operators/watches/dependent-kinds.ts';
import { loadWatches, parseWatches } from '../../shared/operators/watches/watches.ts';
import { scratchFolder } from '../support/commands.ts';

const ENTRY = '- group: shop.example.com\n  version: v1\n  kind: Till\n  playbook: till.yml\n';
const parse = (text, env = {}) => parseWatches(text, 'watches.yaml', env);
const entryWith = (lines, env = {}) => parse(`${ENTRY}  ${lines}\n`, env).watches[0];

test("an entry with four keys gets the operator SDK's defaults, but for markUnsafe", () => {
  expect(parse(ENTRY).watches[0]).toMatchObject({
    apiVersion: 'shop.example.com/v1',
    manageStatus: true,
    watchDependentResources: true,
    watchClusterScopedResources: false,
    watchAnnotationsChanges: false,
    snakeCaseParameters: true,
    markUnsafe: true,
    maxRunnerArtifacts: 20,
    blacklist: [],
  });
  expect(loadConfig({ env: {} }).reconcilePeriod).toBe(36_000_000);
});

test.each([
  ['manageStatus: False', { manageStatus: false }],
  ['manageStatus: no', { manageStatus: false }],
  ['MANAGESTATUS: off', { manageStatus: false }],
  ['manageStatus:', { manageStatus: true }],
  ['reconcilePeriod: 2h45m', { reconcilePeriod: 9_900_000 }],
  ['maxRunnerArtifacts: "30"', { maxRunnerArtifacts: 30 }],
  ['maxRunnerArtifacts: 0', { maxRunnerArtifacts: 20 }],
  ['vars: {KeepCase: null}', { vars: { KeepCase: null } }],
  [
    'selector: {MatchLabels: {Tier: 1, live: true}}',
    { selector: { matchLabels: { Tier: '1', live: 'true' } } },
  ],
  ['finalizer: {Name: a.b/c, vars: {state: absent}}', { finalizer: { name: 'a.b/c' } }],
])('%s is read as an operator reads it', (lines, expected) => {
  expect(entryWith(lines)).toMatchObject(expected);
});

test('an unknown key is a warning that names the entry, at any depth', () => {
  expect(parse(`${ENTRY}  maxWorkers: 4\n  selector: {matchLabel: {a: b}}\n`).warnings).toEqual([
    'watches.yaml: entry 1 (Till): unknown key "maxWorkers" is ignored',
    'watches.yaml: entry 1 (Till): unknown key "selector.matchLabel" is ignored',
  ]);
});

test.each([
  [ENTRY + ENTRY, /entry 2 \(Till\): kind: entry 1 has the same/],
  [`${ENTRY}  reconcilePeriod: soon`, /entry 1 \(Till\): reconcilePeriod: must be a duration/],
  [`${ENTRY}  reconcilePeriod: 5`, /reconcilePeriod: must be a duration/],
  [`${ENTRY}  finalizer: {role: x}`, /finalizer.name: is required/],
  [`${ENTRY}  finalizer: {name: x}`, /finalizer: needs a playbook, a role or vars/],
  [`${ENTRY}  sink: http://127.0.0.1/`, /sink: cannot stand beside a playbook/],
  [`${ENTRY}  manageStatus: maybe`, /manageStatus: must be true or false/],
  [`${ENTRY}  selector: {matchExpressions: [{key: a, operator: Near}]}`, /matchExpressions\[0\].operator/],
  ['- {version: v1, kind: Pod}', /playbook: is missing; give a playbook, a role or a sink/],
  ['- {version: v1, kind: Pod, sink: nowhere}', /sink: must be an http\(s\) URL or a Pub\/Sub topic/],
  ['- {kind: Pod, role: x}', /version: is required/],
  ['kind: Pod', /must be a list/],
])('a bad file is refused, naming entry and key: %#', (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test('variables come from the environment, and an unset one stays as it is', () => {
  const text = ENTRY.replace('v1', '"${API_V}"') + '  vars: {a: $API_V, b: "${NOPE}", c: "5$"}\n';
  expect(parse(text, { API_V: 'v7' }).watches[0]).toMatchObject({
    version: 'v7',
    vars: { a: 'v7', b: '${NOPE}', c: '5$' },
  });
  expect(() => parse(ENTRY.replace('v1', '${API_V}'))).toThrow(
    'version: must be an API version such as v1alpha1, not "${API_V}"',
  );
});

test('a file with a byte order mark, CRLF and empty documents reads as a clean one', () => {
  expect(parse(`\uFEFF---\n---\n${ENTRY}---\n`.replaceAll('\n', '\r\n'))).toEqual(parse(ENTRY));
});

test.each([
  { RIPPLE_WATCHES_TEXT: `# tills\n${ENTRY}` },
  { RIPPLE_WATCHES_TEXT: ENTRY },
  { RIPPLE_WATCHES: ENTRY },
])('the entries can stand in an environment variable: %#', (env) =>
  expect(loadWatches(loadConfig({ env })).watches).toMatchObject([{ kind: 'Till' }]),
);

test('dependents adds kinds; blacklist takes away exact matches, and so does secrets: false', () => {
  const watch = entryWith(`dependents: [{group: a.io, version: v1, kind: Cert}]
  blacklist: [{version: v1, kind: ConfigMap}, {group: apps, version: v1beta1, kind: Deployment}]`);
  const kinds = dependentKinds(watch, { secrets: false }).map(({ kind }) => kind);
  expect(kinds).toEqual(expect.arrayContaining(['Cert', 'Deployment', 'Service']));
  expect(kinds.filter((kind) => ['ConfigMap', 'Secret'].includes(kind))).toEqual([]);
});

test('playbooks and roles are found beside the file, and a missing one names its entry and key', () => {
  const folder = scratchFolder();
  const locate = (watch) => locateScripts(watch, { watches: join(folder, 'watches.yaml') });
  const watch = entryWith('finalizer: {name: x, role: tidy}');
  expect(() => locate(watch)).toThrow(/entry 1 \(Till\): playbook: no such file/);
  writeFileSync(join(folder, 'till.yml'), '');
  expect(() => locate(watch)).toThrow(/entry 1 \(Till\): finalizer.role: no such folder/);
  mkdirSync(join(folder, 'roles/tidy'), { recursive: true });
  expect(locate(watch)).toEqual({
    main: { playbook: join(folder, 'till.yml') },
    finalizer: { role: join(folder, 'roles/tidy') },
  });
  expect(locate({ ...watch, playbook: undefined, role: 'acme.shop.till' }).main).toEqual({
    role: 'acme.shop.till',
  });
});

test('whatever a key holds, the file is read or refused with an InputError', () => {
  const keys = [...Object.keys(parse(ENTRY).watches[0]), 'finalizer', 'selector', 'sink', 'reconcilePeriod'];
  const property = fc.property(fc.constantFrom(...keys), fc.jsonValue(), (key, value) => {
    try {
      expect(
        parse(JSON.stringify([{ version: 'v1', kind: 'Pod', role: 'x', [key]: value }])).watches,
      ).toHaveLength(1);
    } catch (error) {
      expect(error).toBeInstanceOf(InputError);
    }
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});
