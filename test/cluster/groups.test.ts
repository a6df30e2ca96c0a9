import { describe, expect, onTestFinished, test } from 'vitest';
import { ARTIFACTS } from '../support/artifacts.ts';
import { GROUP, startGroup } from '../support/groups.ts';
import { secret } from '../support/objects.ts';
import { RECORDS, ROLLOUT } from '../support/rollouts.ts';
import { TRACKED, useStagedWorld } from '../support/staged-world.ts';

const { cluster, ripple, warnings } = useStagedWorld({ groupSettle: '1s' });

async function start(options) {
  const rig = await startGroup(cluster, options);
  onTestFinished(() => rig.remove());
  return rig;
}
const newPairs = (rig) => rig.pairs().filter((pair) => pair !== '1+1');

describe.each([
  ['beside their workloads', false],
  ['copied to other namespaces', true],
])('config and an image in one group, %s', (_, isCopied) => {
  test('have one run, one approval and one roll for each workload, and go back together', async () => {
    const rig = await start({
      isCopied,
      policy: { stages: [{ name: 'prod', batches: [1], approval: true }] },
    });
    const { hub, phase, running } = rig;
    await rig.release('2');
    await expect.poll(phase).toBe('Waiting AwaitingApproval');
    const { stdout } = await cluster.cli(`approve configmap/conf -n ${hub} --run 1`);
    expect(stdout).toMatch(/change +artifact\/web from \S+:1 to \S+:2.*; configmap\/conf ~mode/);
    expect(await rig.settled()).toMatchObject({ code: 0 });
    expect([await running(), newPairs(rig)]).toEqual([
      ['2+2', '2+2'],
      ['2+2', '2+2'],
    ]);

    await rig.release('crash', '3');
    await expect.poll(async () => (await cluster.cli(`approve artifact/web -n ${hub} --run 2`)).code).toBe(0);
    await expect.poll(phase).toBe('RolledBack CrashLoopBackOff');
    expect([await running(), newPairs(rig).filter((pair) => pair !== '2+2')]).toEqual([
      ['2+2', '2+2'],
      ['crash+3'],
    ]);
    expect((await rig.record()).spec.history.map(({ run, result }) => `${run} ${result}`)).toEqual([
      '2 RolledBack',
      '1 Complete',
    ]);

    await rig.release('2');
    await expect.poll(phase).toBe('RolledBack Reverted');
    expect((await cluster.cli(`rollback configmap/conf -n ${hub}`)).stdout).toMatch(
      /and its group held at \S+:1 with conf-ver-1/,
    );
    await expect.poll(running).toEqual(['1+1', '1+1']);
    const fixes = (await cluster.cli(`status -n ${hub} --full`)).stdout.match(/fix: .*resume.*/g);
    expect(fixes.filter((fix) => !fix.includes('correct'))).toEqual([]);
    expect((await cluster.cli(`resume artifact/web -n ${hub} --now`)).code).toBe(0);
    await expect.poll(running).toEqual(['2+2', '2+2']);
    const [[place, name]] = rig.workloads;
    expect((await cluster.cli(`rollback deployment/${name} -n ${place}`)).stdout).toMatch(
      /^\S+ and its group held at \S+:1 with conf-ver-1\n$/,
    );
    await expect.poll(running).toEqual(['1+1', '1+1']);
    expect([...new Set(rig.pairs())].sort()).toEqual(['1+1', '2+2', 'crash+3']);
  });
});

test("a workload gets no part of a release while one source's copy lags", async () => {
  const rig = await start({ isCopied: true, policy: { stages: [] } });
  const [shop] = rig.places;
  await cluster.cli(`pause artifact/web -n ${shop}`);
  await rig.release('2');
  await expect.poll(rig.running).toEqual(['1+1', '2+2']);
  await expect
    .poll(async () => (await cluster.cli(`status deployment/web -n ${shop}`)).stdout)
    .toContain('it moves together with Artifact/web');
  await cluster.cli(`resume artifact/web -n ${shop}`);
  await expect.poll(rig.running).toEqual(['2+2', '2+2']);
  expect([...new Set(rig.pairs())].sort()).toEqual(['1+1', '2+2']);
});

test("a group's batch does not pass before a workload that Argo CD tracks has restarted for its copy", async () => {
  const rig = await start({ isCopied: true, optsInLast: true, options: TRACKED });
  const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: rig.hub }];
  const rules = [
    { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['deployments'] },
  ];
  const validations = [{ expression: `!request.namespace.startsWith('${rig.hub}')` }];
  await cluster.create({
    apiVersion,
    kind: 'ValidatingAdmissionPolicy',
    metadata,
    spec: { matchConstraints: { resourceRules: rules }, validations },
  });
  await cluster.create({
    apiVersion,
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata,
    spec: { policyName: rig.hub, validationActions: ['Deny'] },
  });
  const probe = () =>
    cluster.kubectl(`label deployment/web -n ${rig.places[0]} a=b --dry-run=server`).catch(String);
  await expect.poll(probe).toContain('denied');
  const copies = () =>
    Promise.all(rig.places.map(async (shop) => (await cluster.get('configmaps', shop, 'conf')).data.mode));
  await rig.setConfig('2');
  await expect.poll(copies).toContain('2');
  await ripple.sweep(['rollout', 'rollout', 'replicate']);
  const { admitted, progress } = (await rig.record()).spec;
  expect([admitted.length, progress.passed, (await copies()).sort()]).toEqual([1, undefined, ['1', '2']]);
});

test('adding or removing a source rolls nothing, and what was rejected stays so', async () => {
  const rig = await start({ isGrouped: false });
  const { hub, annotate, running } = rig;
  const own = async () => (await cluster.get(RECORDS, hub, 'configmap-conf')).status;
  const sources = async () => Object.keys((await rig.record())?.spec.stable.sources ?? {}).sort();
  await rig.setConfig('crash');
  await expect.poll(own).toMatchObject({ phase: 'RolledBack' });
  const before = rig.pairs().length;
  await cluster.create(secret(hub, 'login', { a: 'b' }, { [ROLLOUT]: hub, [GROUP]: 'web' }));
  await annotate('configmaps', 'conf', { [GROUP]: 'web' });
  await annotate(ARTIFACTS, 'web', { [GROUP]: 'web' });
  await expect.poll(sources).toEqual(['Artifact/web', 'ConfigMap/conf', 'Secret/login']);
  await expect.poll(rig.phase).toBe('RolledBack Rejected');
  await expect.poll(own).toEqual({ reason: 'InGroup', message: expect.stringContaining('group-web') });

  await annotate('configmaps', 'conf', { [GROUP]: null });
  await expect.poll(own).toMatchObject({ phase: 'RolledBack' });
  await annotate('secrets', 'login', { [ROLLOUT]: 'off' });
  await annotate(ARTIFACTS, 'web', { [GROUP]: null });
  await expect.poll(rig.record).toBeUndefined();
  expect([await running(), rig.pairs().length]).toEqual([['1+1', '1+1'], before]);
});

test('a source that has left its group is rolled back to what was stable, and never to a guess', async () => {
  const rig = await start();
  const last = async () => (await rig.record()).spec.history[0];
  for (const [mode, tag, result] of [
    ['2', '2', 'Complete'],
    ['crash', '3', 'RolledBack'],
    ['4', '2', 'Complete'],
  ]) {
    await rig.release(mode, tag);
    await expect.poll(last).toMatchObject({ result });
  }
  await rig.annotate('configmaps', 'conf', { [GROUP]: null });
  await rig.annotate(ARTIFACTS, 'web', { [GROUP]: null });
  await expect.poll(rig.record).toBeUndefined();
  const rollback = (source) => cluster.cli(`rollback ${source} -n ${rig.hub}`);
  expect((await rollback('configmap/conf')).stdout).toContain('held at conf-ver-2');
  // The last run left the image as it was, and the runs before went with the group's record.
  expect((await rollback('artifact/web')).stderr).toContain('name one with --to');
});

test.each([
  [ROLLOUT, 'canary', 'policy'],
  ['kube-ripple.dev/replicate-to', 'elsewhere-*', 'targets'],
])('sources that differ in %s get an error, and nothing moves', async (name, value, what) => {
  const rig = await start();
  await rig.annotate('configmaps', 'conf', { [name]: value });
  await rig.release('2');
  await expect.poll(rig.phase).toBe('Waiting InvalidGroup');
  await expect
    .poll(() => warnings(rig.hub, 'web'))
    .toContainEqual(
      expect.stringMatching(
        `differ in ${name}: Artifact/web has .*, and ConfigMap/conf has .*; give them the same ${what}`,
      ),
    );
  expect(await rig.running()).toEqual(['1+1', '1+1']);
});
