import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { Daemon } from '../../infra/local/process.ts';
import { podSpec } from '../support/bindings.ts';
import { cleanEnv, CLI, ROOT, scratchFolder, succeed } from '../support/commands.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ install: false });
const read = (path) => readFileSync(join(ROOT, path), 'utf8');

test("the README's examples work as they are written", async () => {
  const [setUp, ...examples] = [
    ...read('README.md')
      .split('## Use it')[1]
      .matchAll(/```sh\n(.*?)```/gs),
  ].map(([, block]) => block);
  const bin = scratchFolder();
  symlinkSync(CLI, join(bin, 'kube-ripple'));
  symlinkSync(cluster.plane.tools('kubectl'), join(bin, 'kubectl'));
  const env = {
    PATH: [bin, process.env.PATH].join(delimiter),
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: bin,
  };
  const shell = (script) => succeed('bash', ['-ec', script], { env });

  const [install, run] = setUp.trim().split('\n');
  await shell(install);
  const ripple = new Daemon('bash', ['-c', `exec ${run} --port 0`], { env: cleanEnv(env) });
  try {
    for (const example of examples) await shell(example);
  } finally {
    await ripple.stop();
  }
  const [{ image, env: variables }] = podSpec(
    await cluster.get('deployments.apps', 'shop', 'web'),
  ).containers;
  const bound = await cluster.get('configmaps', 'shop', variables[0].valueFrom.configMapKeyRef.name);
  expect([image, bound.metadata.name, bound.data]).toEqual([
    'nginx:1.28',
    'web-conf-ver-1',
    { greeting: 'hello' },
  ]);
});

const pages = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const anchorsOf = (path) =>
  [...read(path).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link between the docs, and every test that they name, exists', () => {
  const broken = pages.flatMap((page) => {
    const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(
      ([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
      },
    );
    const tests = [...read(page).matchAll(/`(test\/[\w/.-]+)`/g)].filter(
      ([, path]) => !existsSync(join(ROOT, path)),
    );
    return [...links, ...tests].map(([text]) => `${page}: ${text}`);
  });
  expect(broken).toEqual([]);
  expect(pages.slice(1).filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});
