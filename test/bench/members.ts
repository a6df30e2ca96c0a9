// 100 members of one namespace each. They share one API server beside the hub's, and each has its own way to it.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { kubeconfigText } from '../../infra/local/control-plane-files.ts';
import { inParallel } from '../support/crowds.ts';
import { TO_CLUSTERS } from '../support/members.ts';
import { startMeter } from '../support/meter.ts';
import { configMap, deployment, secret } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';
import { TestCluster } from '../support/test-cluster.ts';
import { median, peakMemory, row, timed, until } from './measure.ts';

const COUNT = Number(process.env.MEMBERS ?? 100);
const NAMES = Array.from({ length: COUNT }, (_, index) => `m${String(index).padStart(3, '0')}`);
const STAGES = [{ name: 'all', batches: [1, '25%', '100%'] }];
const CONSENT = { 'kube-ripple.dev/accept-from': 'platform, hub/platform' };

/** A port for each member in front of the meter. One that is frozen takes requests and answers none. */
async function doorsTo({ proxy }) {
  const doors = NAMES.map((name) => {
    const door = { name, calls: 0, isFrozen: false };
    const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
      door.calls++;
      if (!door.isFrozen) proxy.relay(request, response).catch(() => response.destroy());
    });
    return Object.assign(door, { server: server.listen(0, '127.0.0.1') });
  });
  await Promise.all(doors.map(({ server }) => once(server, 'listening')));
  return doors;
}

function memberSecret({ name, server }) {
  const kubeconfig = kubeconfigText({ server: `http://127.0.0.1:${server.address().port}` }, 'unused');
  const object = secret('kube-ripple', `kube-ripple-member-${name}`, {
    kubeconfig,
    namespaces: `shop-${name}`,
  });
  return { ...object, metadata: { ...object.metadata, labels: { 'kube-ripple.dev/member': name } } };
}

/** The same shops, in members or in the hub itself. */
async function withShops(inMembers, work) {
  const home = await TestCluster.start({ node: true });
  const hub = inMembers ? await TestCluster.start({ controllers: false }) : home;
  const meters = await Promise.all([...new Set([hub, home])].map(startMeter));
  const doors = inMembers ? await doorsTo(meters[1]) : [];
  const requests = () => meters.reduce((sum, meter) => sum + meter.count(), 0);
  const namespace = (name, annotations) => ({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, annotations },
  });
  await hub.create(namespace('platform'));
  await inParallel(COUNT, (index) => home.create(namespace(`shop-${NAMES[index]}`, CONSENT)));
  await inParallel(doors.length, (index) => hub.create(memberSecret(doors[index])));
  await hub.create(rolloutPolicy('quick', { stages: STAGES }));
  await hub.create(rolloutPolicy('soaked', { stages: [{ name: 'all', batches: ['100%'], soak: '1h' }] }));
  const marks = {
    'kube-ripple.dev/replicate-to': 'shop-*',
    ...(inMembers && { [TO_CLUSTERS]: 'kube-ripple.dev/member' }),
  };
  await hub.create(configMap('platform', 'conf', { mode: 'one' }, { ...marks, [ROLLOUT]: 'quick' }));
  const ripple = await Ripple.start(meters[0].kubeconfig, { config: { settle: '1s', sweepInterval: 0 } });
  const quiet = async () => {
    for (let before = -1; before !== requests(); await sleep(4000)) before = requests();
  };
  const started = (mode) => home.node.starts.filter(({ config }) => config.mode === mode).length;
  const edit = (mode, name = 'conf') => hub.patch('configmaps', 'platform', name, { data: { mode } });
  const status = async () => (await hub.get(RECORDS, 'platform', 'configmap-conf')).status;
  try {
    await until(
      async () => (await home.list('configmaps', undefined, 'kube-ripple.dev/copy-from')).length === COUNT,
    );
    await inParallel(COUNT, (index) => home.create(deployment(`shop-${NAMES[index]}`, 'web', ['conf'])));
    await ripple.sweep('replicate');
    await until(
      async () => (await home.list('pods')).every(({ status: { phase } }) => phase === 'Running'),
      1000,
    );
    await quiet();
    const before = requests();
    await edit('two');
    await until(async () => started('two') >= COUNT && (await status()).phase === 'Complete');
    await quiet();
    return await work({
      hub,
      home,
      meters,
      doors,
      ripple,
      marks,
      edit,
      status,
      quiet,
      staged: requests() - before,
    });
  } finally {
    await ripple.stop();
    for (const { server } of doors) server.close().closeAllConnections();
    for (const meter of meters) meter.stop();
    await Promise.all([hub.stop(), home.stop()]);
  }
}

/** The most that any one member is asked during `work`. */
async function mostCalls(doors, work) {
  for (const door of doors) door.calls = 0;
  await work();
  return Math.max(...doors.map(({ calls }) => calls));
}

/** Until an edit of a plain source is in the members that are never frozen. */
async function timeOfEdits({ hub, meters, doors, marks, edit, quiet }) {
  const [frozen, times] = [doors.filter((_, index) => index % 10 === 0), [[], []]];
  const isOfTheRest = ({ method, path, status }) =>
    method !== 'GET' &&
    status === 200 &&
    path.endsWith('/plain') &&
    !frozen.some(({ name }) => path.includes(name));
  await hub.create(configMap('platform', 'plain', { mode: '0' }, marks));
  for (let run = 0; run < 6; run++) {
    await quiet();
    for (const door of frozen) door.isFrozen = run % 2 === 1;
    const { calls } = meters[1].proxy;
    const from = calls.length;
    const arrived = () => calls.slice(from).filter(isOfTheRest).length >= COUNT - frozen.length;
    times[run % 2].push(await timed(() => edit(`edit ${run}`, 'plain').then(() => until(arrived, 10))));
    for (const door of frozen) door.isFrozen = false;
    await until(() => calls.slice(from).filter(({ method }) => method !== 'GET').length >= COUNT);
  }
  return times.map((some) => Math.round(median(some)));
}

export async function manyMembers() {
  const alone = await withShops(false, ({ staged }) => staged);
  return withShops(true, async (rig) => {
    const { hub, meters, doors, ripple, edit, status, staged } = rig;
    const idle = await mostCalls(doors, () => ripple.sweep(['replicate', 'version', 'rollout', 'bind']));
    const streams = meters[1].proxy.calls.filter(({ watch }) => watch).length;
    const [well, frozen] = await timeOfEdits(rig);
    await hub.patch('configmaps', 'platform', 'conf', { metadata: { annotations: { [ROLLOUT]: 'soaked' } } });
    await edit('three');
    await until(async () => (await status()).reason === 'Soaking');
    const soaking = await mostCalls(doors, () => sleep(60_000));
    const memory = peakMemory(ripple.daemon.child.pid);
    return [
      row(`requests for a staged edit in ${COUNT} members`, staged, alone, [staged / alone, 1.5, 'x']),
      row('requests to an idle member in a sweep', idle, '', [idle, 20]),
      row('streams to members', streams, '', [streams, 0]),
      row('requests to a member in a minute of soak', soaking, 2400, [soaking, 240]),
      row('an edit, with a tenth of them frozen', `${frozen} ms`, `${well} ms`, [frozen / well, 1.2, 'x']),
      row('peak memory of the hub', `${Math.round(memory)} MB`, '', [memory, 300, ' MB']),
    ];
  });
}
