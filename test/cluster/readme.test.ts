import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Daemon } from '../../infra/local/process.ts';
import { podSpec } from '../support/bindings.ts';
import { cleanEnv, ROOT, succeed } from '../support/commands.ts';
import { terminalOf } from '../support/terminal.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ install: false });
const read = (path) => readFileSync(join(ROOT, path), 'utf8');

test("the README's examples work as they are written", async () => {
  const [setUp, ...examples] = [
    ...read('README.md')
      .split('## Use it')[1]
      .matchAll(/```sh\n(.*?)```/gs),
  ].map(([, block]) => block);
  const env = terminalOf(cluster);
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
