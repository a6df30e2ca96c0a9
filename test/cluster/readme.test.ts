import { expect, test } from 'vitest';
import { Daemon } from '../../infra/local/process.ts';
import { podSpec } from '../support/bindings.ts';
import { cleanEnv, succeed } from '../support/commands.ts';
import { example } from '../support/manual.ts';
import { terminalOf } from '../support/terminal.ts';
import { useCluster } from '../support/world.ts';

const cluster = useCluster({ install: false });

test("the README's examples work as they are written", async () => {
  const setUp = example('README', 'kube-ripple run');
  const examples = [
    example('README', 'create namespace hub'),
    example('README', 'create deployment web'),
    example('README', 'kind: Artifact'),
  ];
  const env = await terminalOf(cluster);
  const shell = (script) => succeed('bash', ['-ec', script], { env });

  const [install, run] = setUp.trim().split('\n');
  await shell(install);
  const ripple = new Daemon('bash', ['-c', `exec ${run} --port 0`], { env: cleanEnv(env) });
  try {
    for (const script of examples) await shell(script);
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
