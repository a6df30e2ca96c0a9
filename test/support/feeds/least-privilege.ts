import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { loadConfig } from '../../../functions/catalog.ts';
import { Daemon, freePorts } from '../../../infra/local/process.ts';
import { formatResource } from '../../../shared/kube/objects/key.ts';
import { loadWatches } from '../../../shared/operators/watches/watches.ts';
import { cleanEnv, CLI, scratchFile } from '../commands.ts';
import { renderChart } from '../helm.ts';
import { Ripple } from '../ripple.ts';
import { TestCluster } from '../test-cluster.ts';

const NAMESPACE = 'kube-ripple';
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', userGroups: [`system:serviceaccounts:${NAMESPACE}`] }],
};

/** The chart's values as a user would write them for these settings. */
async function valuesFor(cluster, config, watchesFile) {
  const values = {
    secrets: config.secrets ?? true,
    referrers: config.referrers ?? [],
    notify: (config.notify ?? []).map(({ to }) => ({ to })),
  };
  if (!watchesFile) return values;
  const { watches } = loadWatches(loadConfig({ env: {}, flags: { watches: watchesFile } }));
  const plurals = (kinds) =>
    Promise.all(kinds.map(async (kind) => formatResource(await cluster.live.resolve(kind))));
  const operator = {
    watches: readFileSync(watchesFile, 'utf8'),
    owners: await plurals(watches.map(({ apiVersion, kind }) => ({ apiVersion, kind }))),
    playbookImage: watches.some(({ sink }) => !sink) ? 'playbook' : '',
    manages: ['deployments.apps', 'services'],
  };
  return { ...values, operator };
}

/** Stands for the Services: one address, with each function's process behind its path. */
async function startRouter(processes) {
  const server = createServer((incoming, response) => {
    const { method, url, headers } = incoming;
    const target = processes.get(url.split('/')[1]);
    if (!target) return void response.writeHead(503).end();
    const call = request(target.url + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(call.on('error', () => response.destroy()));
  });
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

function refusalsIn(auditLog) {
  const lines = readFileSync(auditLog, 'utf8').split('\n');
  const refused = lines.filter((line) => line.includes('"authorization.k8s.io/decision":"forbid"'));
  return refused
    .map(JSON.parse)
    .map(({ user, verb, requestURI }) => `${user.username}: ${verb} ${requestURI}`);
}

/**
 * Each function and the forwarder in a process of its own, with the role that the chart gives it. A request that
 * RBAC refuses fails the file even if every test has passed.
 */
export async function start(clusterOptions, { config: given = {}, watches, ...options }) {
  const auditLog = scratchFile('audit.log', '');
  const apiServerFlags = [
    ...(clusterOptions.apiServerFlags ?? []),
    `--audit-policy-file=${scratchFile('policy.json', AUDIT_POLICY)}`,
    `--audit-log-path=${auditLog}`,
  ];
  const cluster = await TestCluster.start({ ...clusterOptions, apiServerFlags });
  const processes = new Map();
  const router = await startRouter(processes);
  const url = `http://127.0.0.1:${router.address().port}`;
  async function stop() {
    await Promise.all([...processes.values()].map((process) => process.stop()));
    router.close().closeAllConnections();
    await cluster.stop();
    const refusals = new Set(refusalsIn(auditLog));
    if (refusals.size > 0) throw new Error(`the shipped roles lack:\n${[...refusals].join('\n')}`);
  }

  try {
    const watchesFile = watches?.includes('\n') ? scratchFile('watches.yaml', watches) : watches;
    const objects = await renderChart({
      ...(await valuesFor(cluster, given, watchesFile)),
      ingest: { enabled: true },
    });

    await cluster.apply(objects.filter(({ kind }) => /Role|ServiceAccount/.test(kind)));

    const config = {
      ...given,
      watches: watchesFile,
      deliverTo: `${url}/{function}`,
    };
    const kubeconfigOf = (name) => cluster.kubeconfigOf(NAMESPACE, `kube-ripple-${name}`);
    const functions = objects
      .filter(({ kind }) => kind === 'Deployment')
      .map(({ spec }) => spec.template.spec.containers[0].name)
      .filter((name) => name !== 'forwarder');
    const starts = functions.map(async (name) => {
      const args = [...(options.args ?? []), `--functions=${name}`];
      processes.set(
        name,
        await Ripple.start(await kubeconfigOf(name), { ...options, config, args, forward: false }),
      );
    });
    // All have settled before one's failure is thrown, so that `stop` finds every process.
    await Promise.allSettled(starts);
    await Promise.all(starts);

    const [port] = await freePorts(1);
    const flags = [`--port=${port}`, `--config=${scratchFile('config.yaml', config)}`];
    const env = cleanEnv({ ...options.env, KUBECONFIG: await kubeconfigOf('forwarder') });
    const forwarder = new Daemon(process.execPath, [CLI, 'forward', ...flags], { cwd: options.cwd, env });
    processes.set('forwarder', forwarder);
    await forwarder.ready(() =>
      fetch(`http://127.0.0.1:${port}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
  } catch (error) {
    await stop();
    throw error;
  }
  const logs = { get: () => [...processes.values()].flatMap((process) => process.logs ?? []) };
  return { cluster, ripple: Object.defineProperties(new Ripple(), { url: { value: url }, logs }), stop };
}
