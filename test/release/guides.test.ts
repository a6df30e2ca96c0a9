// Each guide opens with an example. These tests type it as it is written, and check what the guide says will happen.
import { expect, test } from 'vitest';
import { checkPolicy } from '../../shared/rollouts/policy.ts';
import { podSpec } from '../support/bindings.ts';
import { exec, scratchFolder } from '../support/commands.ts';
import { blocksOf } from '../support/manual.ts';
import { encoded } from '../support/objects.ts';
import { terminalOf } from '../support/terminal.ts';
import { useWorld } from '../support/world.ts';

const { cluster, ripple } = useWorld({ node: true, config: { healthInterval: '200ms' } });

async function follow(guide, code = 0) {
  const [example] = blocksOf(guide, 'sh');
  const result = await exec('bash', ['-ec', example], { env: terminalOf(cluster), cwd: scratchFolder() });
  expect(result.code, result.stdout + result.stderr).toBe(code);
  return result;
}

const containerOf = async (namespace, name = 'web') =>
  podSpec(await cluster.get('deployments.apps', namespace, name)).containers[0];

test('versioning: an edit rolls the Deployment to the second version', async () => {
  await follow('versioning');
  expect((await containerOf('blog')).env[0].valueFrom.configMapKeyRef.name).toBe('web-conf-ver-2');
  expect((await cluster.get('configmaps', 'blog', 'web-conf-ver-2')).data).toEqual({ greeting: 'bonjour' });
});

test('replication: the Secret reaches the namespace that agrees, and the ReplicatedConfigMap the one that it selects', async () => {
  await follow('replication');
  expect((await cluster.get('secrets', 'team-a', 'login')).data).toEqual(encoded({ password: 'example' }));
  await cluster.kubectl('label namespace team-a tier=web');
  await cluster.apply(blocksOf('replication', 'yaml')[0]);
  await expect
    .poll(async () => (await cluster.get('configmaps', 'team-a', 'site-settings'))?.data)
    .toEqual({ region: 'north' });
});

test('artifacts: the Deployment follows the push that the guide reports', async () => {
  await follow('artifacts');
  const [, type, body] = /ce-type: ([\w.-]+).*-d '(.*)'/s.exec(blocksOf('artifacts', 'sh').at(-1));
  expect((await ripple.send('bind', type, JSON.parse(body))).body.followedBy).toEqual(['store/web']);
  await expect.poll(async () => (await containerOf('store')).image).toBe('registry.example.com/web:1.6.0');
});

test('deploy: the app runs the image of the artifact', async () => {
  await follow('deploy');
  expect((await containerOf('prod')).image).toBe('nginx:1.28');
});

test('rollouts: the bad edit reaches one Deployment and is taken back, and the policy is valid', async () => {
  expect((await follow('rollouts', 4)).stderr).toContain('was rolled back');
  const crashed = cluster.node.starts.filter(({ outcome }) => outcome === 'crashes');
  expect(new Set(crashed.map(({ pod }) => pod.split('-')[0]))).toEqual(new Set(['one']));
  for (const name of ['one', 'two'])
    expect((await containerOf('jobs', name)).env[0].valueFrom.configMapKeyRef.name).toBe('conf-ver-1');
  await cluster.apply(blocksOf('rollouts', 'yaml')[0]);
});

test('checks: the policy is valid', async () => {
  await cluster.apply(blocksOf('checks', 'yaml')[1]);
  const { spec } = await cluster.get('rolloutpolicies.kube-ripple.dev', 'checked');
  await cluster.delete('rolloutpolicies.kube-ripple.dev', 'checked');
  expect(spec.checks).toHaveLength(3);
  expect(() => checkPolicy('checked', spec)).not.toThrow();
});

test('operating: the first commands work, and the probe is answered', async () => {
  expect((await follow('operating')).stdout).toContain('bind answered');
});
