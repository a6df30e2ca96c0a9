import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, CLI, exec, ROOT, scratchFile } from '../support/commands.ts';
import { configMap, VERSIONED } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ controllers: false });
const COMMANDS = readdirSync(join(ROOT, 'infra/cli/commands')).map((file) => file.replace('.ts', ''));
const STACK = /\n\s+at /;

/** What each command needs before it looks for a cluster. */
const ARGUMENTS = {
  completion: ['bash'],
  deploy: ['-a', 'shop', '--delete', '-y'],
  forward: ['--deliver-to', 'http://127.0.0.1:9/{function}'],
  join: ['eu', '--member-context', 'eu'],
  leave: ['eu'],
  pause: ['cm/conf'],
  promote: ['artifact/web', '--to', 'prod'],
  resume: ['cm/conf'],
  rollback: ['cm/conf'],
};

test.concurrent.for(COMMANDS)(
  '%s has help with examples on stdout, and errors on stderr',
  async (name, { expect }) => {
    const help = await cli([name, '--help']);
    expect(help).toMatchObject({ code: 0, stderr: '' });
    const [usage, examples] = help.stdout.split('\nExamples:\n');
    const calls = examples.match(new RegExp(`kube-ripple ${name}\\b[^|\\n]*`, 'g'));
    for (const flag of calls.join(' ').match(/(?<= )--?[a-zA-Z][\w-]*/g) ?? [])
      expect(usage).toMatch(new RegExp(` ${flag}[ ,]`));

    const unknown = await cli([name, ...(ARGUMENTS[name] ?? []), '--no-such-flag']);
    expect(unknown).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(/^error: /) });
    if (name === 'render' || name === 'completion') return;
    const lost = await cli([
      name,
      ...(ARGUMENTS[name] ?? []),
      '--context',
      'elsewhere',
      '--kubeconfig',
      cluster.kubeconfig,
    ]);
    expect(lost).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/^error: .*"elsewhere".*\n$/),
    });
  },
);

test.each(['status', 'doctor', 'uninstall -y'])(
  '%s exits with 1 and no stack trace when the cluster is down',
  async (args) => {
    const config = {
      'current-context': 'down',
      contexts: [{ name: 'down', context: { cluster: 'down', user: 'nobody' } }],
      clusters: [{ name: 'down', cluster: { server: 'http://127.0.0.1:1' } }],
    };
    const { code, stdout, stderr } = await cli([
      ...args.split(' '),
      '--kubeconfig',
      scratchFile('config', config),
    ]);
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('no answer from the API server')]);
    expect(stderr).not.toMatch(STACK);
  },
);

test('colour comes only on a terminal, and never against NO_COLOR', async () => {
  await cluster.create(configMap('default', 'conf', {}, VERSIONED));
  const terminal = ['--require', scratchFile('terminal.cjs', 'process.stdout.isTTY = true;')];
  const hasColour = async (node, args, NO_COLOR) => {
    const env = { KUBECONFIG: cluster.kubeconfig, TERM: 'xterm', CI: 'true', NO_COLOR };
    const { code, stdout } = await exec(process.execPath, [...node, CLI, ...args.split(' ')], { env });
    expect([code, stdout]).toEqual([0, expect.stringMatching(/\w/)]);
    return stdout.includes('\u001b[');
  };
  for (const args of ['status', 'doctor --no-probe', 'uninstall --dry-run', 'sweep --dry-run']) {
    const seen = await Promise.all([
      hasColour(terminal, args, ''),
      hasColour(terminal, args, '1'),
      hasColour([], args, ''),
    ]);
    expect([args, ...seen]).toEqual([args, true, false, false]);
  }
});
