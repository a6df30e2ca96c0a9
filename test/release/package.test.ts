import { cpSync, existsSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { Daemon, freePorts } from '../../infra/local/process.ts';
import { cleanEnv, exec, ROOT, ROOT_CERTIFICATES, scratchFolder, succeed } from '../support/commands.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ install: false, controllers: false });
const INSTALL_LIMIT_MS = 900_000;

/** Packing builds, which must not happen to the dist/ that other tests are running. */
function freshCheckout() {
  const checkout = scratchFolder();
  const filter = (path) => !/^\/?(node_modules|dist|\.git)$|\/\.terraform/.test(path.slice(ROOT.length));
  cpSync(ROOT, checkout, { recursive: true, filter });
  return checkout;
}

/** Without what an enclosing `npm test` passes down about this project. */
async function npm(args, cwd) {
  const inherited = Object.keys(process.env).filter((name) =>
    /^npm_(package|lifecycle|config_local_prefix)/.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    npm_config_prefer_offline: 'true',
    ...ROOT_CERTIFICATES,
  };
  const { code, stdout, stderr } = await exec('npm', [...args, '--no-audit', '--no-fund'], { cwd, env });
  expect(code, stderr).toBe(0);
  expect(/.*(TAR_ENTRY_ERROR|EBADENGINE).*/.exec(stderr)?.[0]).toBeUndefined();
  return stdout;
}

const SOURCES = {
  async 'a tarball'() {
    const checkout = freshCheckout();
    symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
    return join(checkout, (await npm(['pack'], checkout)).trim().split('\n').at(-1));
  },
  async 'a git URL'() {
    const cwd = freshCheckout();
    const author = [
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.com',
      '-c',
      'commit.gpgsign=false',
    ];
    for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'test']])
      await succeed('git', args, { cwd });
    return `git+${pathToFileURL(cwd)}`;
  },
};

test.each([
  ['into a project', 'a tarball'],
  ['globally', 'a git URL'],
])(
  'installed %s from %s, the package does the main job and holds all that ships',
  async (where, source) => {
    const project = scratchFolder();
    writeFileSync(join(project, 'package.json'), '{}');
    const [flags, modules, bin] =
      where === 'globally'
        ? [['--global', `--prefix=${project}`], 'lib/node_modules', 'bin']
        : [[], 'node_modules', 'node_modules/.bin'];
    await npm(['install', ...flags, await SOURCES[source]()], project);
    const installed = join(project, modules, 'kube-ripple');
    const shipped = [
      'dist/functions.zip',
      'terraform/generated/grants.yaml',
      'infra/chart/generated/crds.yaml',
    ];
    expect(shipped.filter((path) => !existsSync(join(installed, path)))).toEqual([]);
    expect(readdirSync(installed)).not.toContain('test');
    expect(
      createRequire(join(installed, 'package.json'))('@google-cloud/functions-framework').cloudEvent,
    ).toBeTypeOf('function');

    const options = { cwd: project, env: cleanEnv({ KUBECONFIG: cluster.kubeconfig }) };
    await succeed(join(project, bin, 'kubectl-ripple'), ['install'], options);
    const [port] = await freePorts(1);
    const args = ['run', `--port=${port}`, '--settle=0s'];
    const run = new Daemon(join(project, bin, 'kube-ripple'), args, options);
    onTestFinished(() => run.stop());
    await run.ready(() =>
      fetch(`http://127.0.0.1:${port}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );

    const namespace = await cluster.namespace();
    await cluster.create(configMap(namespace, 'conf', { a: '1' }, VERSIONED));
    await cluster.create(deployment(namespace, 'web', ['conf']));
    const bound = async () =>
      (await cluster.get('deployments.apps', namespace, 'web')).spec.template.spec.containers[0].envFrom[0]
        .configMapRef.name;
    await expect.poll(bound).toBe('conf-ver-1');
    await cluster.patch('configmaps', namespace, 'conf', { data: { a: '2' } });
    await expect.poll(bound).toBe('conf-ver-2');
  },
  INSTALL_LIMIT_MS,
);
