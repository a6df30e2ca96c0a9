import { describe, expect, test } from 'vitest';
import { isReady } from '../../shared/workloads/health.ts';
import { configMap, deployment, workload } from '../support/objects.ts';
import { fleet, ROLLOUT } from '../support/rollouts.ts';
import { byKey, TRACKED, TWO_STAGES, useStagedWorld } from '../support/staged-world.ts';

const { cluster, ripple, start, settle, warnings } = useStagedWorld();

describe('a rejected value', () => {
  test('does not return by a re-apply, an edit away and back, or a sweep; --retry tries it again', async () => {
    const { hub, shops, edit, phase, record, startsWith, command } = await start({
      workloads: (shop) => deployment(shop, 'web', ['conf'], TRACKED),
    });
    await edit({ mode: 'crash' });
    await expect.poll(phase).toBe('RolledBack CrashLoopBackOff');
    await edit({ mode: 'one' });
    await expect.poll(phase).toBe('RolledBack Reverted');
    expect((await command('status', '--wait --healthy')).code).toBe(0);
    await edit({ mode: 'crash' });
    await settle(hub);
    expect([(await record()).spec.run, await phase()]).toEqual([1, 'RolledBack CrashLoopBackOff']);
    expect((await command('resume')).stderr).toContain('--retry');
    expect((await command('resume', '--now')).code).toBe(2);
    await command('resume', '--retry');
    await expect
      .poll(async () => (await record()).spec.history.map(({ run, result }) => `${run} ${result}`))
      .toEqual(['2 RolledBack', '1 RolledBack']);
    expect(startsWith('crash')).toEqual([shops[0]]);
  });
});

describe('stages', () => {
  test('a stage waits for its approval, which holds for one candidate; meanwhile new and repaired copies get stable', async () => {
    const { hub, shops, addShop, edit, phase, copies, command } = await start(TWO_STAGES);
    expect((await command('approve')).code).toBe(2);
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Waiting AwaitingApproval');
    expect(await copies()).toEqual(['one', 'one', 'two']);
    expect((await command('status')).stdout).toMatch(
      /Waiting: the stage prod needs approval.*approve.*stage staging .* 1 of 1 admitted.*stage prod .* 0 of 2 admitted/s,
    );

    await addShop(`${hub}-new`);
    await cluster.delete('configmaps', shops[0], 'conf');
    await cluster.patch('configmaps', shops[1], 'conf', { data: { mode: 'edited' } });
    await expect.poll(copies).toEqual(['one', 'one', 'two']);
    await expect
      .poll(async () => (await cluster.get('configmaps', `${hub}-new`, 'conf'))?.data)
      .toEqual({ mode: 'one' });

    await command('pause');
    await command('approve', '--stage prod');
    await edit({ mode: 'three' });
    await command('resume');
    await expect.poll(copies).toEqual(['one', 'one', 'three']);
    await expect.poll(phase).toBe('Waiting AwaitingApproval');
    expect((await command('approve')).stdout).toContain('prod');
    await expect.poll(copies).toEqual(['three', 'three', 'three']);
  });

  test('an earlier stage that breaks later keeps the last one shut, although the stage between them is unaffected', async () => {
    const stage = (name, approval = false) => ({
      name,
      approval,
      namespaceSelector: { matchLabels: { env: name } },
    });
    const { hub, shops, edit, phase, copies, command } = await start({
      data: { mode: 'one', other: '1' },
      labels: (index) => ({ env: 'abc'[index] }),
      policy: { stages: [stage('a'), stage('b'), stage('c', true)], deadline: '1h' },
      workloads: (shop, index) => byKey(shop, index === 1 ? 'other' : 'mode'),
    });
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Waiting AwaitingApproval');
    const pods = () => cluster.list('pods', shops[0]);
    await expect.poll(pods).toHaveLength(1);
    const [pod] = await pods();
    // Its times are in whole seconds. Within its first, it would look like one that is still starting.
    await expect
      .poll(Date.now)
      .toBeGreaterThan(Date.parse(pod.status.containerStatuses[0].state.running.startedAt) + 1000);
    await cluster.node.blip(pod, 600_000);
    await expect.poll(async () => (await pods())[0].status.containerStatuses[0].ready).toBe(false);
    await command('approve', '--stage c');
    await settle(hub);
    expect([await phase(), await copies()]).toEqual(['Progressing AwaitingPods', ['two', 'two', 'one']]);
  });

  test('a closed window holds a change back, --now skips it, and rollback and resume stage it again', async () => {
    const windows = [{ kind: 'deny', schedule: '* * * * *', duration: '1h', timeZone: 'Europe/Berlin' }];
    const { edit, phase, copies, command } = await start({ policy: { windows } });
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Waiting AwaitingWindow');
    expect((await command('resume', '--now')).code).toBe(0);
    await expect.poll(copies).toEqual(['two', 'two', 'two']);
    expect((await command('rollback')).stdout).toContain('conf-ver-1');
    await expect.poll(copies).toEqual(['one', 'one', 'one']);
    await expect.poll(phase).toBe('RolledBack Held');
    await command('resume');
    await expect.poll(phase).toBe('Waiting AwaitingWindow');
    expect(await copies()).toEqual(['one', 'one', 'one']);
  });

  test('an annotation that a replace has dropped is not opting out, and "off" is', async () => {
    const { hub, edit, phase, copies, record } = await start(TWO_STAGES);
    await cluster.kubectl(
      'replace -f -',
      JSON.stringify(
        configMap(hub, 'conf', { mode: 'crash' }, { 'kube-ripple.dev/replicate-to': `${hub}-*` }),
      ),
    );
    await expect.poll(phase).toBe('Waiting NotStaged');
    await settle(hub);
    expect([await copies(), await warnings(hub)]).toEqual([
      ['one', 'one', 'one'],
      [expect.stringContaining('put it back')],
    ]);
    await edit({ mode: 'two' });
    await cluster.patch('configmaps', hub, 'conf', { metadata: { annotations: { [ROLLOUT]: 'off' } } });
    await expect.poll(copies).toEqual(['two', 'two', 'two']);
    await expect.poll(record).toBeUndefined();
  });
});

describe('the verdict', () => {
  test('readers of unchanged keys, idle and broken workloads neither pass nor fail, and go last', async () => {
    const idle = (shop) => ({ ...byKey(shop, 'mode'), spec: { ...byKey(shop, 'mode').spec, replicas: 0 } });
    const broken = (shop) =>
      deployment(shop, 'web', ['conf'], { container: { image: 'example.com/app:crash' } });
    const kinds = [(shop) => byKey(shop, 'other'), idle, broken, (shop) => byKey(shop, 'mode')];
    const rig = await start({
      count: 4,
      code: 4,
      data: { mode: 'one', other: '1' },
      workloads: (shop, index) => kinds[index](shop),
    });
    await expect.poll(() => rig.startsWith('one')).toContain(rig.shops[3]);
    await rig.edit({ mode: 'two' });
    await expect.poll(rig.copies).toEqual(['two', 'two', 'two', 'two']);
    await expect.poll(rig.phase).toBe('Complete Complete');
    const messages = (await cluster.events(rig.hub, 'conf')).map(({ message }) => message);
    expect(messages).toContain(`conf-ver-2 goes to ${rig.shops[3]} in the stage all`);
  });

  test('pods that never become ready fail at the deadline', async () => {
    const { shops, edit, phase, startsWith } = await start({ policy: { deadline: '2s' } });
    await edit({ mode: 'hang' });
    await expect.poll(phase).toBe('RolledBack DeadlineExceeded');
    expect(startsWith('hang').filter((shop) => shop !== shops[0])).toEqual([]);
  });

  test('maxFailures lets a change pass one broken namespace', async () => {
    const { edit, phase, copies } = await start({
      data: { mode: 'one', extra: '1' },
      policy: { maxFailures: 1 },
      workloads: (shop, index) => byKey(shop, index === 0 ? 'extra' : 'mode'),
    });
    await edit({ mode: 'two', extra: 'crash' });
    await expect.poll(copies).toEqual(['two', 'two', 'two']);
    await expect.poll(phase).toBe('Complete Complete');
  });

  test('a Secret halts, shows no value, and its fix goes to the broken namespace first', async () => {
    const { hub, shops, edit, phase, copies, record, command, startsWith } = await start({ kind: 'Secret' });
    await edit({ mode: 'crash hunter2' });
    expect((await command('status', '--wait')).code).toBe(4);
    await expect.poll(phase).toBe('Halted CrashLoopBackOff');
    expect(await copies()).toEqual(['crash hunter2', 'one', 'one']);
    expect(JSON.stringify([await record(), await warnings(hub), ripple.logs])).not.toMatch(
      /hunter2|Y3Jhc2gg/,
    );
    await edit({ mode: 'two' });
    await expect.poll(copies).toEqual(['two', 'two', 'two']);
    expect(startsWith('two')[0]).toBe(shops[0]);
  });

  test("a failure after somebody else's change halts, and rejects nothing", async () => {
    const { shops, edit, phase, record, command } = await start({
      policy: { stages: [{ name: 'all', batches: [1], soak: '1h' }] },
    });
    await edit({ mode: 'two' });
    await expect.poll(phase).toBe('Progressing Soaking');
    await cluster.kubectl(`set image deployment/web main=example.com/app:crash -n ${shops[0]}`);
    await expect.poll(phase).toBe('Halted CrashLoopBackOff');
    expect((await record()).spec.rejected).toEqual([]);
    await cluster.kubectl(`set image deployment/web main=example.com/app:1 -n ${shops[0]}`);
    await command('resume', '--retry');
    await expect.poll(phase).toBe('Progressing Soaking');
  });

  test('a value that lacks a required key reaches nobody', async () => {
    const { hub, edit, phase, copies } = await start({
      data: { mode: 'one', other: '1' },
      workloads: (shop, index) => byKey(shop, index === 2 ? 'other' : 'mode'),
    });
    await edit({ mode: 'two', other: null });
    await expect.poll(phase).toBe('Halted MissingKey');
    await expect.poll(() => warnings(hub)).toEqual([expect.stringContaining('lacks the key other')]);
    expect(await copies()).toEqual(['one', 'one', 'one']);
  });

  test("a StatefulSet's stuck Pod is replaced by the rollback", async () => {
    const reading = { container: { envFrom: [{ configMapRef: { name: 'conf' } }] } };
    const rig = await fleet(cluster, { count: 1, workloads: () => [] });
    const [shop] = rig.shops;
    await expect.poll(rig.copies).toEqual(['one']);
    await cluster.create(workload('StatefulSet', shop, 'db', reading));
    expect((await rig.settled()).code).toBe(0);
    await rig.edit({ mode: 'crash' });
    await expect.poll(rig.phase).toBe('RolledBack CrashLoopBackOff');
    await expect.poll(async () => (await cluster.list('pods', shop)).map(isReady)).toEqual([true]);
    expect((await cluster.events(shop, 'db')).map(({ reason }) => reason)).toContain('StuckPodDeleted');
  });
});
