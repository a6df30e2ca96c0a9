import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { loadConfig } from '../../functions/catalog.ts';
import { loadProject } from '../../shared/operators/ansible/project.ts';
import { concurrencyOf, splitArguments, verbosityOf } from '../../shared/operators/ansible/sdk-options.ts';
import { timeLimitWarning } from '../../shared/operators/playbook/time-limit.ts';
import { missingAdvice } from '../../shared/operators/proxy/advice.ts';
import { SeenSecrets } from '../../shared/operators/proxy/seen-secrets.ts';
import { UserMetrics } from '../../shared/operators/proxy/user-metrics.ts';
import { scratchFolder } from '../support/commands.ts';

afterEach(() => vi.unstubAllEnvs());

test("a project's folders are added to the configured paths, and the environment wins over its ansible.cfg", () => {
  const folder = scratchFolder();
  const watches = join(folder, 'watches.yaml');
  mkdirSync(join(folder, 'roles'));
  writeFileSync(
    join(folder, 'ansible.cfg'),
    '\ufeff[defaults]\r\n Roles_Path: a:$SITE/b \r\ncallback_plugins=hooks\r\nallow_broken_conditionals = no\r\n[other]\r\nroles_path = c\r\n',
  );
  const { rolesPath, callbackPath, env } = loadProject({ watches }, { SITE: '/site' });
  expect(rolesPath.slice(0, 3)).toEqual([join(folder, 'a'), '/site/b', join(folder, 'roles')]);
  expect(callbackPath).toEqual([join(folder, 'hooks')]);
  expect(env).toMatchObject({
    ANSIBLE_CONFIG: join(folder, 'ansible.cfg'),
    ANSIBLE_ALLOW_BROKEN_CONDITIONALS: 'no',
  });
  expect(loadProject({ watches }, { ANSIBLE_ROLES_PATH: '/own' }).rolesPath.slice(0, 2)).toEqual([
    '/own',
    join(folder, 'roles'),
  ]);
  chmodSync(folder, 0o777);
  expect(loadProject({ watches }, {}).env.ANSIBLE_CONFIG).not.toBe(join(folder, 'ansible.cfg'));
});

test.each([
  ['', []],
  [' --tags  a,b ', ['--tags', 'a,b']],
  [`-e 'a=b c' -e x="y \\"z\\"" '' a\\ b $(id)`, ['-e', 'a=b c', '-e', 'x=y "z"', '', 'a b', '$(id)']],
])('ansibleArgs %j is split as in a shell', (written, words) =>
  expect(splitArguments(written)).toEqual(words),
);

test('an open quote in ansibleArgs is refused', () =>
  expect(() => splitArguments(`-e 'a`)).toThrow(/ansibleArgs: a quote/));

test("the SDK's variables for a kind are read, and a malformed one is named and passed over", () => {
  const [watch, log] = [{ group: 'shop.io', kind: 'Till' }, { warn: vi.fn() }];
  expect([concurrencyOf(watch, log), verbosityOf(watch, log)]).toEqual([undefined, 0]);
  vi.stubEnv('WORKER_TILL_SHOP_IO', '3');
  expect(concurrencyOf(watch, log)).toBe(3);
  vi.stubEnv('MAX_CONCURRENT_RECONCILES_TILL_SHOP_IO', ' 5 ');
  vi.stubEnv('ANSIBLE_VERBOSITY_TILL_SHOP_IO', '8');
  expect([concurrencyOf(watch, log), verbosityOf(watch, log)]).toEqual([5, 0]);
  expect(log.warn.mock.calls).toEqual([[expect.stringMatching(/^ANSIBLE_VERBOSITY_TILL_SHOP_IO .* 0 to 7/)]]);
});

test.each([
  [{}, undefined, 8, false],
  [{ playbookTimeout: '1h' }, undefined, 120, false],
  [{ playbookTimeout: '1h', deadline: '9m' }, undefined, 9, true],
  [{ playbookTimeout: '1h', deliverTo: 'projects/p/topics/{function}' }, undefined, 8, true],
  [{ playbookTimeout: '1h' }, 'playbook', 8, true],
])('with %j and K_SERVICE %s, the deadline is %i minutes', (flags, service, minutes, warns) => {
  vi.stubEnv('K_SERVICE', service);
  const config = loadConfig({ env: {}, flags });
  expect([config.deadline, timeLimitWarning(config) !== undefined]).toEqual([minutes * 60_000, warns]);
});

test.each([
  ["the role 'till' was not found in operator_sdk.util:ansible.legacy:/opt/roles", /^Put the role in roles/],
  ["the role 'acme.shop.till' was not found in /opt/roles", /install acme.shop"/],
  ["couldn't resolve module/action 'k8s_status'. This often", /install operator_sdk.util"/],
  ["couldn't resolve module/action 'acme.shop.count'. This often", /install acme.shop"/],
  ["couldn't resolve module/action 'debgu'. This often", /^$/],
])('the advice for "%s" fits it', (error, advice) => expect(missingAdvice(error) ?? '').toMatch(advice));

test('a host in a Secret does not hide the objects that it names, but a password does', () => {
  const secrets = new SeenSecrets();
  secrets.note({ stringData: { host: 'shop-db', password: 'admin' } });
  secrets.noteNames({ items: ['shop-db', 'shop-db-0', 'admin'].map((name) => ({ metadata: { name } })) });
  expect(secrets.redact('shop-db shop-db-0 shop-db-1 admin')).toBe('shop-db shop-db-0 [secret]-1 [secret]');
});

test('metrics of every type are kept, and a bad one is refused with its reason', async () => {
  const metrics = new UserMetrics();
  for (const posted of [
    { name: 'sales', counter: { increment: null, add: null } },
    { name: 'sales', counter: { increment: true } },
    { name: 'stock', gauge: { set: 5 } },
    { name: 'stock', gauge: { subtract: 7 } },
    { name: 'wait', histogram: { observe: 2 } },
    { name: 'size', summary: { observe: 3 } },
  ])
    metrics.take(posted);
  expect((await metrics.page()).split('\n')).toEqual(
    expect.arrayContaining(['sales 1', 'stock -2', 'wait_sum 2', 'size_sum 3']),
  );
  expect(() => metrics.take({ name: 'sales', gauge: {} })).toThrow('sales is a counter');
  expect(() => metrics.take({ name: 'sales', counter: { add: -1 } })).toThrow('cannot decrease');
  expect(() => metrics.take({ name: 'sales' })).toThrow('exactly one');
  expect(() => metrics.take({ name: 'a-b', gauge: {} })).toThrow('name: must hold only');
  expect(() => metrics.take({ name: 'kube_ripple_watch_up', gauge: {} })).toThrow('choose another');
});
