import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { extraVars, extraVarsFile } from '../../shared/operators/ansible/extra-vars.ts';
import { withRunState } from '../../shared/operators/playbook/owner-status-plan.ts';
import { targetOf } from '../../shared/operators/proxy/api-call.ts';
import { snakeCase } from '../../shared/operators/watches/snake-case.ts';
import { parseWatches } from '../../shared/operators/watches/watches.ts';

const watchWith = (extra = {}) =>
  parseWatches(
    JSON.stringify([{ group: 'my-shop.io', version: 'v1', kind: 'CashTill', role: 'x', ...extra }]),
    'w',
    {},
  ).watches[0];
const ownerWith = (spec, metadata = {}) => ({
  kind: 'CashTill',
  metadata: { namespace: 'shop', name: 'one', ...metadata },
  spec,
});
const valuesOf = (variables) => Object.fromEntries([...variables].map(([name, { value }]) => [name, value]));

test.each([
  ['clientIPs', 'client_ips'],
  ['MaxPoolSize', '_max_pool_size'],
  ['countK8sNodes', 'count_k8s_nodes'],
  ['proxyURLPath', 'proxy_url_path'],
  ['HTTPport', 'http_port'],
  ['URLsallowed', '_urls_allowed'],
  ['rawJSONBody', 'raw_json_body'],
  ['xAxis', 'x_axis'],
  ['ZIP_CODE', '_zip_code'],
  ['two words-here', 'two_words_here'],
  ['app.kubernetes.io/part-of', 'app.kubernetes.io/part_of'],
  ['', ''],
])('the spec key %j becomes %j', (key, expected) => expect(snakeCase(key)).toBe(expected));

test('the variables are the spec, the meta, the whole owner and the vars, and later ones win', () => {
  const watch = watchWith({ vars: { size: 9, keepCase: 1 }, finalizer: { name: 'f', vars: { size: 0 } } });
  const spec = { size: 1, extraPorts: [{ nodePort: 1 }] };
  expect(valuesOf(extraVars(watch, ownerWith(spec), { reason: 'period' }))).toEqual({
    size: 9,
    keepCase: 1,
    extra_ports: [{ node_port: 1 }],
    ansible_operator_meta: { name: 'one', namespace: 'shop' },
    kube_ripple_cause: { reason: 'period' },
    _my_shop_io_cashtill: ownerWith(spec),
    _my_shop_io_cashtill_spec: spec,
  });
  expect(valuesOf(extraVars(watch, ownerWith(spec, { deletionTimestamp: 'now' }))).size).toBe(0);
  expect(valuesOf(extraVars(watchWith({ snakeCaseParameters: false }), ownerWith(spec)))).toMatchObject(spec);
});

test("a spec cannot set Ansible's own variables", () => {
  const spec = { ansiblePythonInterpreter: '/bin/other', playbookDir: '/elsewhere', size: 1 };
  const names = Object.keys(valuesOf(extraVars(watchWith(), ownerWith(spec))));
  expect(names.filter((name) => !name.startsWith('_'))).toEqual([
    'size',
    'ansible_operator_meta',
    'kube_ripple_cause',
  ]);
});

test("markUnsafe: false trusts the owner's text, but never a cause", () => {
  const cause = { reason: 'dependent', paths: ['{{ b }}'] };
  const file = extraVarsFile(
    extraVars(watchWith({ markUnsafe: false }), ownerWith({ text: '{{ a }}' }), cause),
  );
  expect(file.match(/!unsafe "[^"]*"/g)).toEqual(['!unsafe "{{ b }}"']);
});

test('any spec survives the variables file, and no brace in it goes unmarked', () => {
  const property = fc.property(fc.jsonValue({ stringUnit: 'binary' }), fc.string(), (json, text) => {
    const value = JSON.parse(JSON.stringify({ json, [`{{${text}`]: `${text}{%` }));
    const file = extraVarsFile(new Map([['value', { value, trusted: false }]]));
    const read = (resolve) =>
      parse(file, { version: '1.1', merge: false, customTags: [{ tag: '!unsafe', resolve }] });
    expect(read((marked) => marked)).toEqual({ value });
    const unmarked = file.replace(/(!unsafe )?"(?:[^"\\]|\\.)*"|[^"]/g, (part, mark) =>
      mark || part.length === 1 ? '' : part,
    );
    expect(unmarked).not.toContain('{');
  });
  fc.assert(property, { seed: 7, numRuns: 300 });
});

test('the conditions follow a run as in an operator, and the rest of the status stays', () => {
  const ansibleResult = { ok: 1, changed: 0, skipped: 0, failures: 0, completion: 'then' };
  let owner = { status: { mine: 1, conditions: [{ type: 'Mine', status: 'True', reason: 'X' }] } };
  const after = (state) => {
    owner = withRunState(owner, state, 0);
    return owner.status.conditions
      .map(({ type, status, reason }) => `${type}=${status}/${reason}`)
      .slice(1)
      .join(' ');
  };
  expect(after({ phase: 'failed', message: 'no start' })).toBe('Failure=True/Failed');
  expect(after({ phase: 'running' })).toBe('Failure=True/Failed Running=True/Running');
  expect(after({ phase: 'succeeded', ansibleResult })).toBe(
    'Failure=False/ Running=True/Successful Successful=True/Successful',
  );
  expect(after({ phase: 'running' })).toBe('Failure=False/ Running=True/Running Successful=False/Successful');
  expect(after({ phase: 'failed', message: 'm', ansibleResult })).toBe(
    'Failure=True/Failed Running=False/Running Successful=False/',
  );
  expect(owner.status).toMatchObject({
    mine: 1,
    conditions: { 0: { type: 'Mine' }, 1: { message: 'm', ansibleResult } },
  });
});

test.each([
  ['/api/v1/namespaces/a/pods', { group: '', namespace: 'a', resource: 'pods' }],
  ['/api/v1/namespaces/a', { group: '', resource: 'namespaces', name: 'a' }],
  ['/api/v1/namespaces/a/status', { group: '', resource: 'namespaces', name: 'a', subresource: 'status' }],
  [
    '/apis/apps/v1/namespaces/a/deployments/b/scale',
    { group: 'apps', namespace: 'a', resource: 'deployments', name: 'b', subresource: 'scale' },
  ],
  ['/apis/apps/v1', undefined],
  ['/version', undefined],
])('the proxy knows what %s is about', (path, expected) => expect(targetOf(path)).toEqual(expected));
