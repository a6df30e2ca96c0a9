import { connect } from 'node:net';
import { networkInterfaces } from 'node:os';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { Daemon, freePorts } from '../../infra/local/process.ts';
import { ensureTools } from '../../infra/local/tools.ts';
import { ARGO_CD } from '../../infra/local/toolsets.ts';
import { cleanEnv, scratchFolder, succeed } from './commands.ts';
import { configMap, openCrd, secret } from './objects.ts';

const NAMESPACE = 'argocd';
const PART_OF = { 'app.kubernetes.io/part-of': 'argocd' };
const custom = (kind, name, spec, annotations = undefined) => ({
  apiVersion: 'argoproj.io/v1alpha1',
  kind,
  metadata: { namespace: NAMESPACE, name, annotations },
  spec,
});

/** Argo CD's schemas are not in its program, and it needs none. Its status is no subresource. */
export const ARGO_CRDS = ['Application', 'AppProject'].map((kind) => {
  const crd = openCrd('argoproj.io', kind, { version: 'v1alpha1' });
  delete crd.spec.versions[0].subresources;
  return crd;
});

/** The real application controller and repo server, with Redis, on repositories in local folders. */
export class ArgoCd {
  daemons: Daemon[] = [];

  constructor(readonly cluster) {}

  static async start(cluster) {
    if (Object.keys(networkInterfaces()).join() !== 'lo')
      throw new Error("Argo CD's metrics listen on every interface, so run this with: npm run test:argo-cd");
    const [argo, tools, home] = [new ArgoCd(cluster), await ensureTools(ARGO_CD), scratchFolder()];
    const [redis, repo, repoMetrics, metrics] = await freePorts(4);
    const { server, files } = cluster.plane;
    const config = JSON.stringify({
      bearerToken: files.token,
      tlsClientConfig: { caData: readFileSync(files.caFile, 'base64') },
    });
    const labelled = (object, labels) => ({ ...object, metadata: { ...object.metadata, labels } });
    await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } });
    for (const object of [
      labelled(configMap(NAMESPACE, 'argocd-cm'), PART_OF),
      labelled(secret(NAMESPACE, 'argocd-secret', { 'server.secretkey': 'test' }), PART_OF),
      labelled(secret(NAMESPACE, 'local', { name: 'local', server, config }), {
        'argocd.argoproj.io/secret-type': 'cluster',
      }),
      custom('AppProject', 'default', {
        sourceRepos: ['*'],
        destinations: [{ server: '*', namespace: '*' }],
      }),
    ])
      await cluster.create(object);
    const env = cleanEnv({
      KUBECONFIG: cluster.kubeconfig,
      HOME: home,
      TMPDIR: home,
      ARGOCD_FAKE_IN_CLUSTER: 'true',
      ARGOCD_GPG_ENABLED: 'false',
      ARGOCD_TLS_DATA_PATH: home,
      ARGOCD_SSH_DATA_PATH: home,
      ARGOCD_PLUGINSOCKFILEPATH: home,
      ARGOCD_ASK_PASS_SOCK: join(home, 'ask.sock'),
    });
    const launch = async (program, name, port, args) => {
      const daemon = new Daemon(tools(program), args, {
        cwd: home,
        env: { ...env, ARGOCD_BINARY_NAME: name },
      });
      argo.daemons.push(daemon);
      await daemon.ready(() =>
        once(connect(port, '127.0.0.1').unref(), 'connect').then(
          () => true,
          () => false,
        ),
      );
    };
    await launch('redis-server', '', redis, ['--bind', '127.0.0.1', '--port', String(redis), '--save', '']);
    const shared = [`--redis=127.0.0.1:${redis}`, '--loglevel=warn'];
    await launch('argocd', 'argocd-repo-server', repo, [
      ...shared,
      ...[
        '--address=127.0.0.1',
        `--port=${repo}`,
        '--metrics-address=127.0.0.1',
        `--metrics-port=${repoMetrics}`,
        '--disable-tls',
      ],
    ]);
    await launch('argocd', 'argocd-application-controller', metrics, [
      ...shared,
      ...[`--repo-server=127.0.0.1:${repo}`, '--repo-server-plaintext', '--commit-server=127.0.0.1:1'],
      ...[`--metrics-port=${metrics}`, `--namespace=${NAMESPACE}`],
    ]);
    return argo;
  }

  stop() {
    return Promise.all(this.daemons.map((daemon) => daemon.stop()));
  }

  /** An Application with self-heal and prune. Resolves when `objects` are synced. */
  async application(
    namespace,
    objects,
    { syncOptions = [], annotations = undefined, ignoreDifferences = undefined } = {},
  ) {
    const { cluster } = this;
    const folder = scratchFolder();
    const git = (...args) =>
      succeed('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: folder });
    const status = async () =>
      (await cluster.get('applications.argoproj.io', NAMESPACE, namespace)).status ?? {};
    const write = (changed) =>
      writeFileSync(join(folder, 'app.yaml'), changed.map((object) => stringify(object)).join('---\n'));
    const refreshed = async () => {
      const refresh = 'argocd.argoproj.io/refresh';
      await cluster.patch('applications.argoproj.io', NAMESPACE, namespace, {
        metadata: { annotations: { [refresh]: 'hard' } },
      });
      await expect
        .poll(
          async () =>
            (await cluster.get('applications.argoproj.io', NAMESPACE, namespace)).metadata.annotations?.[
              refresh
            ],
        )
        .toBeUndefined();
      return status();
    };
    // Argo CD often syncs a commit twice, even with our functions stopped: it compares before its cache has seen the first sync.
    let ownSync;
    const synced = async () => {
      const revision = (await git('rev-parse', 'HEAD')).trim();
      const settled = async () => {
        const seen = await refreshed();
        const { operation } = await cluster.get('applications.argoproj.io', NAMESPACE, namespace);
        ownSync = seen.operationState;
        return operation ? undefined : seen;
      };
      await expect.poll(settled).toMatchObject({
        sync: { status: 'Synced', revision },
        operationState: { phase: 'Succeeded', syncResult: { revision } },
      });
    };
    await git('init', '--initial-branch=main');
    write(objects);
    await git('add', '.');
    await git('commit', '--message=first');
    const spec = {
      project: 'default',
      ignoreDifferences,
      source: { repoURL: `file://${folder}`, path: '.', targetRevision: 'main' },
      destination: { server: cluster.plane.server, namespace },
      syncPolicy: { automated: { prune: true, selfHeal: true }, syncOptions },
    };
    await cluster.create(custom('Application', namespace, spec, annotations));
    await synced();
    return {
      /** After a fresh comparison: `Synced`, and 1 if it has healed drift since the last commit was synced. */
      async state() {
        const { sync, operationState } = await refreshed();
        return `${sync.status} ${Number(!isDeepStrictEqual(operationState, ownSync))}`;
      },
      async commit(changed) {
        write(changed);
        await git('commit', '--all', '--message=change');
        await synced();
      },
      async revert() {
        await git('revert', '--no-edit', 'HEAD');
        await synced();
      },
    };
  }
}
