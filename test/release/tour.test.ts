import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { Daemon } from '../../infra/local/process.ts';
import { cleanEnv, cli, exec, ROOT, scratchFile, succeed } from '../support/commands.ts';

const TOUR = join(ROOT, 'dist/tour.js');

test('--once shows one edit reach every shop, and never reads the current kube context', async () => {
  const { code, stdout, stderr } = await exec(process.execPath, [TOUR, '--once', '--alerts'], {
    env: { KUBECONFIG: scratchFile('config', '{ not a kubeconfig') },
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const afterTheEdit = stdout.split('kubectl patch')[1];
  for (const shop of ['shop-eu', 'shop-us']) {
    expect(afterTheEdit).toContain(`ConfigMap ${shop}/web-conf says "bonjour"`);
    expect(afterTheEdit).toContain(`Deployment ${shop}/web names web-conf-ver-2`);
    expect(afterTheEdit).toContain(`ReplicaSet ${shop}/web-`);
  }
  expect(afterTheEdit).toContain('AppService hub/storefront is asked to reconcile');
  expect(stdout.split('kubectl patch')[2]).toMatch(
    /failed in shop-eu: CrashLoopBackOff.*shop-eu is back on "bonjour".*shop-us never got it/s,
  );
  expect(stdout.split('kubectl patch')[3]).toMatch(
    /stays ready.*failed in shop-eu: the alert HighErrorRate is firing.*shop-us never got it/s,
  );
}, 300_000);

test('--once exits non-zero, without a stack trace, when it cannot do a step', async () => {
  const { code, stderr } = await exec(process.execPath, [
    TOUR,
    '--once',
    '--kubeconfig',
    scratchFile('config', 'clusters: []'),
  ]);
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(/^error: the kubeconfig has no current context.*\n$/),
  ]);
});

test('it stays up for kubectl, and Ctrl-C leaves no process and no file behind', async () => {
  // In a process group of its own, as a shell would run it.
  const tour = new Daemon(process.execPath, [TOUR], { detached: true, env: cleanEnv() });
  let output = '';
  tour.child.stdout.on('data', (chunk) => (output += chunk));
  try {
    await tour.ready(() => output.includes('status -A'));
    const [, kubeconfig, kubectl] = /export KUBECONFIG=(\S+)\s+alias kubectl=(\S+)/.exec(output);
    const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${dirname(kubeconfig)}/kubectl`];
    expect(await succeed(kubectl, [...flags, 'get', 'configmaps', '-n', 'shop-eu'])).toContain(
      'web-conf-ver-2',
    );
    expect(await cli(['status', '-A', '--wait', '--healthy', `--kubeconfig=${kubeconfig}`])).toMatchObject({
      code: 0,
      stdout: expect.not.stringContaining('blocked'),
    });
    process.kill(-tour.child.pid, 'SIGINT');
    await tour.ended;
    expect(() => process.kill(-tour.child.pid, 0)).toThrow('ESRCH');
    expect([tour.child.exitCode, existsSync(kubeconfig)]).toEqual([0, false]);
  } finally {
    await tour.stop('SIGTERM');
  }
});
