import { expect, onTestFinished, test } from 'vitest';
import { artifact } from '../support/artifacts.ts';
import { configOf, podSpec } from '../support/bindings.ts';
import { scratchFile } from '../support/commands.ts';
import { BY_REGION, TO_CLUSTERS, useMembers } from '../support/members.ts';
import { configMap, deployment, secret } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { TRACKED } from '../support/staged-world.ts';

const world = useMembers({ secretsToMembers: ['trusted-*'], grace: '0s' });
const warnings = async (namespace, name = 'conf') =>
  (await world.hub.events(namespace, name, 'Warning')).map(({ message }) => message);
const consenting = (cluster, name, from) =>
  cluster.create({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, annotations: from && { 'kube-ripple.dev/accept-from': from } },
  });
const everywhere = (to) => ({ 'kube-ripple.dev/replicate-to': to, [TO_CLUSTERS]: 'env' });

test('one bad edit reaches one namespace of one cluster and takes itself back, and a good one reaches all', async () => {
  // The workloads of one member belong to Argo CD, and no member has a webhook.
  const workloads = (namespace, member) =>
    deployment(namespace, 'web', ['conf'], member === 'eu' ? TRACKED : {});
  const rig = await world.start({ policy: {}, shops: 2, workloads });
  await rig.edit('crash');
  await expect.poll(rig.phase).toBe('RolledBack CrashLoopBackOff');
  expect([rig.startsWith('crash'), await rig.copies()]).toEqual([['eu/0'], ['one', 'one', 'one', 'one']]);
  expect((await rig.record()).status.message).toContain(`failed in eu/${rig.names[0]}`);

  const manifest = scratchFile('conf.json', configMap(rig.home, 'conf', { mode: 'two' }, rig.marks));
  const preview = await world.hub.cli(`preview -f ${manifest}`);
  expect(preview.stdout).toMatch(new RegExp(`us/${rig.names[1]} +deployment/web +1`));
  expect(preview.stdout).toContain('4 pods would restart in 4 workloads, 4 copies');
  expect(await rig.copies()).toEqual(['one', 'one', 'one', 'one']);

  await rig.edit('two');
  const { code, stdout } = await rig.settled();
  expect([code, rig.startsWith('two')]).toEqual([0, ['eu/0', 'eu/1', 'us/0', 'us/1']]);
  expect(stdout).toMatch(/cluster us +current\n.*copy in \S+-0 +current/);
  expect((await world.hub.cli('history -A')).stdout).toContain('4 workloads in 4 namespaces of 2 clusters');
  const inMember = `deployment/web -n ${rig.names[0]} --member us`;
  expect((await world.hub.cli(`history ${inMember}`)).stdout).toContain('conf-ver-3 (here conf-ver-2)');
  expect((await world.hub.cli(`status ${inMember}`)).stdout).toMatch(
    /1 source, 1 cluster, 1 copy, 1 version, 1 workload/,
  );

  const before = world.ripple.writes.length;
  await world.ripple.sweep(['replicate', 'rollout']);
  expect(world.ripple.writes.slice(before)).toEqual([]);
});

test('a member takes nothing without consent to the hub, and a Secret leaves only where the operator allows it', async () => {
  const {
    hub,
    members: { eu },
  } = world;
  const [home, trusted] = [await hub.namespace('platform'), await hub.namespace('trusted')];
  const consents = {
    none: undefined,
    plain: `${home},${trusted},*`,
    named: `hub/${home}, hub/trusted-*, hub/ReplicatedConfigMap`,
  };
  for (const [name, from] of Object.entries(consents)) await consenting(eu, `${home}-${name}`, from);
  // A namespace with the source's own name is a target like any other.
  await consenting(eu, home, 'hub/*');
  const marks = everywhere(`${home}*`);
  const selector = {
    matchExpressions: [
      { key: 'kubernetes.io/metadata.name', operator: 'In', values: [`${home}-plain`, `${home}-named`] },
    ],
  };
  const sources = [
    configMap(home, 'conf', { a: '1' }, marks),
    secret(home, 'kept', { a: '1' }, marks),
    secret(trusted, 'sent', { a: '1' }, marks),
    {
      apiVersion: 'repl.k8s.isenberg.us/v1',
      kind: 'ReplicatedConfigMap',
      metadata: { name: 'wide', annotations: { [TO_CLUSTERS]: 'region=eu' } },
      spec: { data: { a: '1' }, namespaceSelector: selector },
    },
  ];
  await hub.apply(sources);
  const copies = async () =>
    (
      await Promise.all(
        ['configmaps', 'secrets'].map((kind) => eu.list(kind, undefined, 'kube-ripple.dev/copy-from')),
      )
    )
      .flat()
      .filter(({ metadata }) => metadata.namespace.startsWith(home))
      .map(({ metadata }) =>
        `${metadata.namespace.slice(home.length)}/${metadata.name} ${metadata.ownerReferences ?? ''}`.trim(),
      )
      .sort();
  await expect.poll(copies).toEqual(['-named/conf', '-named/sent', '-named/wide', '/conf', '/sent']);
  await expect
    .poll(() => warnings(home))
    .toContainEqual(
      expect.stringContaining(
        `in the cluster eu: no copy in ${home}-plain: it does not accept copies from hub/${home}`,
      ),
    );
  await expect
    .poll(() => warnings(home, 'kept'))
    .toEqual([expect.stringContaining('add the namespace to the setting secretsToMembers')]);

  await eu.patch('configmaps', home, 'conf', { data: { a: 'edited' } });
  await world.ripple.sweep('replicate');
  expect((await eu.get('configmaps', home, 'conf')).data).toEqual({ a: '1' });
  await hub.kubectl(['delete', '-f', '-'], sources.map((one) => JSON.stringify(one)).join('\n'));
  await world.ripple.sweep('replicate');
  expect(await copies()).toEqual([]);
});

test('config and an image in one group reach a member in one roll, and go back together', async () => {
  const group = { 'kube-ripple.dev/rollout-group': 'web' };
  const rig = await world.start({ policy: {}, annotations: group });
  const image = (tag) => ({ name: 'example.com/app', reference: `example.com/app:${tag}` });
  await world.hub.create(artifact(rig.home, 'app', image(1), rig.marks));
  onTestFinished(() => world.hub.delete('artifacts.kube-ripple.dev', rig.home, 'app'));
  const record = () => world.hub.get(RECORDS, rig.home, 'group-web');
  await expect.poll(async () => Object.keys((await record())?.spec.stable.sources ?? {})).toHaveLength(2);
  const release = async (mode, tag) => {
    await rig.edit(mode);
    await world.hub.patch('artifacts.kube-ripple.dev', rig.home, 'app', { spec: image(tag) });
  };
  const pairs = () =>
    rig.places.map(({ cluster, namespace }) => [
      ...new Set(
        cluster.node.starts
          .filter((one) => one.namespace === namespace)
          .map(({ config, images }) => `${config.mode}+${images[0].split(':')[1]}`),
      ),
    ]);
  await release('two', 2);
  await expect.poll(async () => (await record()).spec.history[0]?.result).toBe('Complete');
  await release('crash', 3);
  await expect.poll(async () => (await record()).status.phase).toBe('RolledBack');
  expect(pairs()).toEqual([
    ['one+1', 'two+2', 'crash+3'],
    ['one+1', 'two+2'],
  ]);
  const [{ cluster, namespace }] = rig.places;
  expect(podSpec(await cluster.get('deployments.apps', namespace, 'web')).containers[0].image).toBe(
    'example.com/app:2',
  );
});

/** Two ConfigMaps in one group, which a workload read before they were staged. */
async function groupLater(options) {
  const rig = await world.start({ members: ['eu'], annotations: { 'kapp.k14s.io/versioned': undefined } });
  const [{ cluster, namespace }] = rig.places;
  await world.hub.create(configMap(rig.home, 'flags', { flag: 'one' }, rig.marks));
  onTestFinished(() => world.hub.delete('configmaps', rig.home, 'flags'));
  await expect.poll(() => cluster.get('configmaps', namespace, 'flags')).toBeDefined();
  await cluster.delete('deployments.apps', namespace, 'web');
  await cluster.create(deployment(namespace, 'both', ['conf', 'flags'], options));
  await world.hub.create(rolloutPolicy(rig.home, { stages: [{ name: 'all' }] }));
  const annotations = { [ROLLOUT]: rig.home, 'kube-ripple.dev/rollout-group': 'web' };
  for (const name of ['conf', 'flags'])
    await world.hub.patch('configmaps', rig.home, name, { metadata: { annotations } });
  const record = () => world.hub.get(RECORDS, rig.home, 'group-web');
  await expect.poll(async () => Object.keys((await record())?.spec.stable.sources ?? {})).toHaveLength(2);
  await world.ripple.sweep('replicate');
  expect(await rig.settled()).toMatchObject({ code: 0 });
  const flag = (value) => world.hub.patch('configmaps', rig.home, 'flags', { data: { flag: value } });
  const names = async () =>
    podSpec(await cluster.get('deployments.apps', namespace, 'both')).containers[0].envFrom.map(
      ({ configMapRef }) => configMapRef.name,
    );
  const result = async () => (await record()).spec.history[0]?.result;
  const pairs = () =>
    cluster.node.starts
      .filter((one) => one.namespace === namespace && one.config.flag)
      .map(({ config }) => `${config.mode}+${config.flag}`);
  return { ...rig, record, result, pairs, flag, names, cluster, namespace };
}

/** How a change of both sources comes to the member. */
const WAYS = {
  'in its batch': (rig) => Promise.all([rig.edit('two'), rig.flag('two')]),
  async 'after a pause of the member'(rig) {
    await world.hub.cli('pause cluster/eu');
    await Promise.all([rig.edit('two'), rig.flag('two')]);
    await expect.poll(rig.result).toBe('Complete');
    await world.hub.cli('resume cluster/eu');
  },
  async 'after its tenant has paused it through two runs'(rig) {
    const pause = (value) =>
      rig.cluster.patch('namespaces', undefined, rig.namespace, {
        metadata: { annotations: { 'kube-ripple.dev/paused': value } },
      });
    await pause('true');
    for (const edit of [rig.edit, rig.flag]) {
      await edit('two');
      await expect.poll(async () => (await rig.record()).status.reason).toBe('NoEvidence');
      await rig.command('resume', '--now');
      await expect.poll(async () => (await rig.record()).status.phase).toBe('Complete');
    }
    await pause(null);
    await world.ripple.sweep('replicate');
  },
  async 'by resume --now'(rig) {
    await world.hub.patch('rolloutpolicies.kube-ripple.dev', undefined, rig.home, {
      spec: { stages: [{ name: 'all', approval: true }] },
    });
    await Promise.all([rig.edit('two'), rig.flag('two')]);
    await expect.poll(async () => (await rig.record()).status.reason).toBe('AwaitingApproval');
    await rig.command('resume', '--now');
  },
};

test.each(Object.keys(WAYS))(
  "in a member, no Pod can start between the writes of a group's copies, since its workload is bound first: %s",
  async (way) => {
    const rig = await groupLater();
    expect(await rig.names()).toEqual(['conf', 'flags']);
    // Its old Pod stays until this is undone.
    const freeze = (paused) =>
      rig.cluster.patch('deployments.apps', rig.namespace, 'both', { spec: { paused } });
    await freeze(true);
    await WAYS[way](rig);
    await expect.poll(rig.names).toEqual(['conf-ver-1', 'flags-ver-1']);
    await world.ripple.sweep('replicate');
    const copies = () =>
      Promise.all(['conf', 'flags'].map((name) => rig.cluster.get('configmaps', rig.namespace, name)));
    expect((await copies()).map(({ data }) => data)).toEqual([{ mode: 'one' }, { flag: 'one' }]);
    await freeze(false);
    await expect.poll(rig.pairs).toEqual(['one+one', 'one+one', 'two+two']);
    await expect.poll(rig.result).toBe('Complete');
    expect(JSON.stringify(await copies())).not.toContain('group-wait');
  },
);

test('in a member, a change of two copies waits before a workload that Argo CD keeps on their plain names, and one at a time goes on', async () => {
  const rig = await groupLater(TRACKED);
  await WAYS['in its batch'](rig);
  await expect.poll(async () => (await rig.record()).status.reason).toBe('MixedPair');
  expect((await rig.command('status')).stdout).toContain('Deployment/both keeps the plain names');
  expect(await rig.copies()).toEqual(['one']);
  await rig.flag('one');
  await expect.poll(rig.result).toBe('Complete');
  expect([await rig.copies(), await rig.names()]).toEqual([['two'], ['conf', 'flags']]);
});

test('a member that cannot catch up without a mixed pair keeps its copies and says so once, until the printed command accepts that', async () => {
  const rig = await groupLater(TRACKED);
  await WAYS['after a pause of the member'](rig);
  const told = async () => [...(await warnings(rig.home)), ...(await warnings(rig.home, 'flags'))];
  await expect
    .poll(told)
    .toEqual([expect.stringMatching(/cluster eu: .*Deployment\/both keeps the plain names/)]);
  expect([await rig.copies(), rig.pairs()]).toEqual([['one'], ['one+one']]);
  const { stdout } = await rig.command('status');
  expect(stdout).toMatch(/blocked .*keeps the plain names/);
  await world.hub.kubectl(/kubectl (annotate .*=true)/.exec((await told())[0])[1]);
  await expect.poll(rig.pairs).toEqual(['one+one', 'two+two']);
});

test('a frozen member blocks no rollback, is never counted healthy, loses nothing, and catches up by itself', async () => {
  const rig = await world.start({ policy: { stages: [{ name: 'all', soak: '1h' }] } });
  await rig.edit('two');
  await expect.poll(rig.phase).toBe('Progressing Soaking');
  world.wires.eu.set('frozen');
  await expect.poll(rig.phase).toBe('Waiting MemberUnreachable');
  await rig.command('rollback');
  await expect.poll(rig.copies).toEqual(['two', 'one']);
  await expect
    .poll(async () => (await rig.record()).status.message)
    .toContain('the pods of the cluster eu are not back');
  await expect.poll(world.states).toEqual({ eu: 'Unreachable', us: 'Ready' });
  expect((await rig.command('status')).stdout).toMatch(/cluster eu +blocked +it does not answer since 20/);
  const metrics = async () => (await fetch(`${world.ripple.url}/metrics`)).text();
  await expect.poll(metrics).toMatch(/kube_ripple_objects\{.*state="blocked",reason="MemberUnreachable"\} 1/);
  expect((await fetch(`${world.ripple.url}/readyz`)).ok).toBe(true);

  world.wires.eu.set('open');
  await expect.poll(rig.phase).toBe('RolledBack Held');
  expect([await rig.copies(), await world.states()]).toEqual([['one', 'one'], { eu: 'Ready', us: 'Ready' }]);
});

test('a stage whose only cluster is down halts, and the next does not go first; a pause lets the run go on without it', async () => {
  const rig = await world.start({ policy: { deadline: '20s', maxFailures: 1 } });
  world.wires.eu.set('cut');
  await rig.edit('two');
  await expect.poll(rig.phase).toBe('Halted MemberUnreachable');
  expect(await rig.copies()).toEqual(['one', 'one']);
  await world.hub.cli('pause cluster/eu');
  await expect.poll(rig.phase).toBe('Complete Complete');
  expect((await rig.record()).spec.history[0].message).toContain('not those in eu, which will catch up');
  world.wires.eu.set('open');
  await world.ripple.sweep('replicate');
  expect(await rig.copies()).toEqual(['one', 'two']);
  await world.hub.cli('resume cluster/eu');
  await expect.poll(() => rig.startsWith('two')).toEqual(['eu/0', 'us/0']);
});

test('a slow member delays no verdict on another, and its own stage still passes', async () => {
  const rig = await world.start({ policy: { stages: BY_REGION.toReversed() } });
  world.wires.eu.set('slow', 500);
  await rig.edit('crash');
  await expect.poll(rig.phase).toBe('RolledBack CrashLoopBackOff');
  await rig.edit('two');
  await expect.poll(rig.phase, { timeout: 150_000 }).toBe('Complete Complete');
  expect([rig.startsWith('crash'), rig.startsWith('two')]).toEqual([['us/0'], ['eu/0', 'us/0']]);
});

test('a rollback of a workload in a member holds its copy there, and takes effect at once', async () => {
  const rig = await world.start();
  await rig.edit('two');
  expect(await rig.settled()).toMatchObject({ code: 0 });
  const [namespace] = rig.names;
  const bound = () =>
    Promise.all(
      rig.places.map(
        async ({ cluster }) => configOf(await cluster.get('deployments.apps', namespace, 'web'))[0],
      ),
    );
  const { stderr } = await world.hub.cli(`rollback deployment/web -n ${namespace} --member eu`);
  expect(await bound()).toEqual(['conf-ver-1', 'conf-ver-2']);
  const resume = `resume configmap/conf -n ${namespace} --member eu`;
  expect(stderr).toContain(resume);
  await world.hub.cli(resume);
  expect(await bound()).toEqual(['conf-ver-2', 'conf-ver-2']);
});

test('a member with an installation of its own does not fight the hub, and nor does a second hub', async () => {
  const { eu } = world.members;
  await eu.cli('install');
  const own = await Ripple.start(eu.kubeconfig, { config: { grace: '0s' } });
  onTestFinished(async () => {
    await own.stop();
    await eu.delete('configmaps', 'kube-public', 'kube-ripple-settings');
  });
  await own.sweep();
  const rig = await world.start({ policy: {}, members: ['eu'] });
  const before = world.ripple.logs.length;
  await rig.edit('two');
  await expect.poll(async () => (await rig.record()).spec.history[0]?.result).toBe('Complete');
  await own.sweep();
  const [namespace] = rig.names;
  const there = (logs) => logs.flatMap(({ write }) => (write?.includes(`/${namespace}/`) ? write : []));
  expect(there(world.ripple.logs.slice(before))).toEqual([`patch configmaps/${namespace}/conf`]);
  expect(there(own.logs).filter((write) => write.endsWith('/conf'))).toEqual([]);
  expect(rig.startsWith('two')).toEqual(['eu/0']);

  const other = scratchFile('config.yaml', { ...world.config, hubId: 'another' });
  const { stdout } = await rig.command('status', `--config ${other}`);
  expect(stdout).toMatch(/another hub keeps this copy\n.*set hubId to/);
});

test('a credential is renewed without a gap, and one that is revoked is named and costs no copy', async () => {
  const rig = await world.start();
  const tokens = () => world.members.eu.names('secrets', 'kube-system', 'kube-ripple.dev/member=eu');
  const [first] = await tokens();
  const before = world.ripple.logs.length;
  const renewal = world.join('eu');
  for (let [edits, isDone] = [0, false]; !isDone; edits++) {
    await rig.edit(`edit ${edits}`);
    await expect.poll(rig.copies).toEqual([`edit ${edits}`, `edit ${edits}`]);
    isDone = Boolean(await Promise.race([renewal, undefined]));
  }
  expect((await renewal).stdout).toBe('cluster/eu has a new credential\n');
  expect(await tokens()).toEqual([expect.not.stringMatching(first)]);
  expect(JSON.stringify(world.ripple.logs.slice(before))).not.toContain('answered 401');
  expect((await world.hub.cli('clusters -l region=eu')).stdout).toMatch(
    /eu +Ready +- +join +all +env=prod,region=eu/,
  );

  const held = await rig.copies();
  await world.members.eu.delete('clusterrolebindings.rbac.authorization.k8s.io', 'kube-ripple-member-eu');
  await expect
    .poll(async () => (await world.ripple.sweep('replicate'), world.states()))
    .toEqual({ eu: 'Forbidden', us: 'Ready' });
  expect((await world.hub.cli('doctor --no-probe')).stdout).toMatch(
    /failed +members +the cluster eu does not let us in/,
  );
  expect(await rig.copies()).toEqual(held);
  await world.join('eu');
  await expect.poll(world.states).toEqual({ eu: 'Ready', us: 'Ready' });
  expect((await world.hub.cli('doctor --no-probe')).stdout).toMatch(
    /ok +members +2 of 2 member clusters in order/,
  );
});

test('join refuses the hub itself and a second name for one cluster, and writes nothing', async () => {
  const itself = await world.hub.cli(`join home --member-kubeconfig ${world.hub.kubeconfig}`);
  expect([itself.stderr, (await world.join('again', [], 'eu')).stderr]).toEqual([
    expect.stringContaining('it is the hub itself'),
    expect.stringContaining('it is the same cluster as eu'),
  ]);
  expect(await world.states()).toEqual({ eu: 'Ready', us: 'Ready' });
});

test('a member that leaves mid-run keeps its config and ends no run, and one that is made again under a name gets stable', async () => {
  const {
    hub,
    members: { eu, us },
  } = world;
  const rig = await world.start({ policy: { stages: [{ ...BY_REGION[0], soak: '1h' }] } });
  const [namespace] = rig.names;
  await rig.edit('two');
  await expect.poll(rig.phase).toBe('Progressing Soaking');
  expect(await hub.cli('leave us --yes')).toMatchObject({ code: 0 });
  const left = await us.get('configmaps', namespace, 'conf');
  expect([left.data, left.metadata.labels]).toEqual([{ mode: 'one' }, undefined]);
  await expect.poll(() => us.names('serviceaccounts', 'kube-system', 'kube-ripple.dev/member')).toEqual([]);
  expect(await rig.phase()).toBe('Progressing Soaking');

  // The name eu now means the other cluster, with rights in one namespace alone.
  await us.delete('configmaps', namespace, 'conf');
  await world.ripple.stop();
  expect(await world.join('eu', [`--member-namespaces=${namespace}`], 'us')).toMatchObject({ code: 0 });
  world.ripple = await Ripple.start(hub.kubeconfig, {
    config: world.config,
    args: ['--functions=replicate'],
  });
  await expect.poll(rig.copies).toEqual(['two', 'one']);
  await world.ripple.stop();
  world.ripple = await Ripple.start(hub.kubeconfig, { config: world.config });
  await expect.poll(() => rig.startsWith('two')).toEqual(['eu/0', 'us/0']);
  const uid = (await us.get('namespaces', 'kube-system')).metadata.uid;
  expect((await rig.record()).spec).toMatchObject({
    run: 1,
    members: { eu: uid },
    admitted: [`eu/${namespace}`],
  });
  const may = (where) =>
    us
      .kubectl(
        `auth can-i list secrets -n ${where} --as system:serviceaccount:kube-system:kube-ripple-member-eu`,
      )
      .catch(() => 'no');
  expect([(await may(namespace)).trim(), await may('kube-system'), await world.states()]).toEqual([
    'yes',
    'no',
    { eu: 'Ready' },
  ]);

  const { code, stdout } = await hub.cli(`uninstall --yes --backup ${scratchFile('a', '')}.json`);
  expect([code, stdout]).toEqual([0, expect.stringContaining('Let these member clusters leave')]);
  const web = await us.get('deployments.apps', namespace, 'web');
  expect([configOf(web), (await us.get('configmaps', namespace, 'conf')).data]).toEqual([
    ['conf'],
    { mode: 'two' },
  ]);
  expect(await eu.get('configmaps', namespace, 'conf')).toBeDefined();
});

test('with the flags that Terraform gives, Google accounts get the rights, and no credential is stored', async () => {
  const { hub, members } = world;
  // Nothing may try to reach that server.
  await world.ripple.stop();
  await hub.cli('install');
  const flags =
    '--server=https://a.gke.goog --google-accounts=r@example.com,123 --labels= --member-namespaces=*';
  expect(await hub.cli(`join ${flags} --member-kubeconfig=${members.eu.kubeconfig} gke`)).toMatchObject({
    code: 0,
  });
  const { data } = await hub.get('secrets', 'kube-ripple', 'kube-ripple-member-gke');
  await hub.delete('secrets', 'kube-ripple', 'kube-ripple-member-gke');
  expect(JSON.parse(atob(data.kubeconfig))).toMatchObject({
    users: [{ user: expect.toSatisfy((user) => !user.token) }],
  });
  const may = (what) => members.eu.kubectl(`auth can-i ${what} -A --as 123`).catch(() => 'no\n');
  expect([await may('patch deployments'), await may('create rolebindings')]).toEqual(['yes\n', 'no\n']);
  expect(await hub.cli('leave --yes --force --keep-pinned gke')).toMatchObject({ code: 0 });
});
