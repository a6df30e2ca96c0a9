// No tenant slows or crashes the others: the largest legal objects, and a webhook or sink that hangs.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAll, hubAndTeams, inParallel } from '../support/crowds.ts';
import { hangingSink, hangingWebhook, ownersWithSinks } from '../support/hangs.ts';
import { configMap, deployment, secret, VERSIONED } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { medianOf, peakMemory, row, timed, until, untilQuiet, withCluster } from './measure.ts';

const noise = (bytes) => randomBytes(bytes / 2).toString('hex');

async function withRun(cluster, options, work) {
  const config = { settle: '1s', sweepInterval: 0 };
  const ripple = await Ripple.start(cluster.kubeconfig, { config, ...options });
  return work(ripple).finally(() => ripple.stop());
}

/** Each case sets itself up, and returns what is then done to it while `run` is up. */
const LARGE = {
  async 'a 1 MB Secret, copied to 100 namespaces and versioned'(cluster) {
    const metadata = { annotations: { 'kube-ripple.dev/accept-from': 'default' } };
    await inParallel(100, () => cluster.namespace('team', metadata));
    const source = () =>
      secret(
        'default',
        'large',
        { value: noise(1e6) },
        { ...VERSIONED, 'kube-ripple.dev/replicate-to': 'team-*' },
      );
    const created = (ripple, name) =>
      ripple.writes.filter((write) => write.startsWith('create') && write.endsWith(name));
    await cluster.create(source());
    return async (ripple) => {
      await until(() => created(ripple, 'large-ver-1').length === 101);
      await cluster.patch('secrets', 'default', 'large', { data: source().data });
      await until(() => created(ripple, 'large-ver-2').length === 101);
    };
  },
  async 'a 900 KB ReplicatedConfigMap to 100 namespaces'(cluster) {
    await inParallel(100, () => cluster.namespace('team', { labels: { team: 'yes' } }));
    const spec = () => ({ namespaceSelector: { matchLabels: { team: 'yes' } }, data: { value: noise(9e5) } });
    const written = (ripple) =>
      ripple.writes.filter((write) => /configmaps\/team.*large$/.test(write)).length;
    await cluster.create({
      apiVersion: 'repl.k8s.isenberg.us/v1',
      kind: 'ReplicatedConfigMap',
      metadata: { name: 'large' },
      spec: spec(),
    });
    return async (ripple) => {
      await until(() => written(ripple) >= 100);
      await cluster.patch('replicatedconfigmaps.repl.k8s.isenberg.us', undefined, 'large', { spec: spec() });
      await until(() => written(ripple) >= 200);
    };
  },
  async '120 versions of 900 KB'(cluster) {
    await cluster.create(configMap('default', 'large', { value: noise(9e5) }, VERSIONED));
    await cluster.create(deployment('default', 'web', ['large']));
    await createAll(cluster, 120, (index) => ({
      ...configMap('default', `large-ver-${index + 1}`, { value: noise(9e5) }),
      metadata: {
        namespace: 'default',
        name: `large-ver-${index + 1}`,
        labels: { 'kube-ripple.dev/version-of': 'large', 'kube-ripple.dev/sequence': String(index + 1) },
        annotations: { 'kube-ripple.dev/version-source': 'large' },
      },
      immutable: true,
    }));
    return (ripple) =>
      until(() => ripple.logs.some(({ message }) => message.includes('is now large-ver-121')));
  },
  async '500 unrelated ConfigMaps with 240 KB of annotations'(cluster) {
    await createAll(cluster, 500, (index) =>
      configMap('default', `other-${index}`, {}, { note: noise(24e4) }),
    );
    return async () => {};
  },
};

export async function largeObjects() {
  const rows = [];
  for (const [work, setUp] of Object.entries(LARGE)) {
    const mebibytes = await withCluster(async (cluster) => {
      const act = await setUp(cluster);
      return withRun(cluster, {}, async (ripple) => {
        await act(ripple);
        await ripple.sweep();
        await untilQuiet(cluster);
        return (peakMemory(ripple.daemon.child.pid) * 1e6) / 2 ** 20;
      });
    });
    rows.push(
      row(`peak memory of run: ${work}`, '', '', [
        mebibytes,
        work.includes('Replicated') ? 200 : 256,
        ' MiB',
      ]),
    );
  }
  return rows;
}

/** `edit` returns when its effect is seen. Edits are spaced, so that they fall on every phase of the hang. */
async function comparedWithHang(work, edit, hang, gapMs) {
  const measure = () => medianOf(() => sleep(gapMs).then(() => timed(edit)), { runs: 15, warmUps: 3 });
  const calm = await measure();
  await hang();
  const beside = await measure();
  return row(work, `${Math.round(beside)} ms`, `${Math.round(calm)} ms`, [beside / calm, 2, 'x']);
}

function slowTarget() {
  return withCluster(async (cluster) => {
    const [troubled, other] = [await hubAndTeams(cluster, 3), await hubAndTeams(cluster, 3)];
    const edit = ({ hub }) => cluster.patch('configmaps', hub, 'conf', { data: { value: noise(8) } });
    return withRun(cluster, {}, async (ripple) => {
      await ripple.sweep();
      let webhook;
      const copied = () => ripple.writes.filter((write) => write.endsWith(`${other.teams[0]}/conf`)).length;
      return comparedWithHang(
        'an unrelated edit while a webhook hangs',
        async () => {
          const before = copied();
          await edit(other);
          await until(() => copied() > before, 1);
        },
        async () => {
          webhook = await hangingWebhook(cluster, troubled.teams[0]);
          await edit(troubled);
        },
        2500,
      ).finally(() => (webhook.stop(), assert.ok(webhook.calls > 0)));
    });
  });
}

function slowSink() {
  return withCluster(async (cluster) => {
    const sink = await hangingSink();
    const { watches, createOwner, editOwner } = await ownersWithSinks(cluster, sink.url);
    // In turns, since one owner that is edited this often would be slowed by `wakeLimit`.
    await inParallel(12, (index) => createOwner('Quick', `owner-${index}`));
    let edits = 0;
    return withRun(cluster, { watches }, () =>
      comparedWithHang(
        'an unrelated wake while a sink hangs',
        async () => {
          const before = sink.answered;
          await editOwner('Quick', `owner-${edits++ % 12}`);
          await until(() => sink.answered > before, 1);
        },
        async () => {
          for (let index = 0; index < 40; index++)
            await createOwner('Slow', `owner-${index}`).then(() => sleep(50));
          assert.ok(sink.hanging >= 16);
        },
        1500,
      ),
    ).finally(sink.stop);
  });
}

export const hangs = async () => [await slowTarget(), await slowSink()];
