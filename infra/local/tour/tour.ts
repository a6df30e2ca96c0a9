import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { loadConfig } from '../../../functions/catalog.ts';
import { ROLLOUT } from '../../../shared/kube/objects/metadata.ts';
import { createRuntime, type Runtime, withContext } from '../../../shared/runtime/context.ts';
import { install } from '../../cli/crds.ts';
import { enterCluster } from '../../cli/installation.ts';
import { paint, print } from '../../cli/terminal.ts';
import { serveAdmissionIfReached } from '../../server/admission.ts';
import { serve } from '../../server/serve.ts';
import { ControlPlane } from '../control-plane.ts';
import { startPrometheus } from '../prometheus.ts';
import { ERROR_ALERT, metricsOf } from '../stand-in-metrics.ts';
import { StandInNode } from '../stand-in-node.ts';
import { ensureTools } from '../tools.ts';
import { CONTROL_PLANE } from '../toolsets.ts';
import { Narrator } from './narrator.ts';
import { type Sink, startSink } from './sink.ts';
import {
  followGreeting,
  showMended,
  showOtherExamples,
  showRollback,
  showStaged,
  showWake,
} from './steps.ts';

// This file runs from dist/.
const ROOT = fileURLToPath(new URL('..', import.meta.url));

export interface TourOptions {
  port: number;
  alerts?: boolean;
  kubeconfig?: string;
  context?: string;
}

const edit = (greeting: string): string => JSON.stringify({ data: { greeting } });
const patch = 'patch configmap web-conf -n hub -p';

interface Scene {
  narrator: Narrator;
  runtime: Runtime;
  kubectl: (...args: string[]) => Promise<unknown>;
  sink: Sink;
  node?: StandInNode;
  hasAlerts: boolean;
}

async function tellStory({ narrator, runtime, kubectl, sink, node, hasAlerts }: Scene): Promise<void> {
  narrator.heading('$ kubectl apply -f examples/');
  await kubectl('apply', '-f', 'examples/');
  await kubectl('apply', '-n', 'hub', '-f', 'examples/app-service/app-service.yaml');
  await followGreeting(narrator, runtime.member.live, 'hello');
  await showOtherExamples(narrator, runtime.member.live);

  narrator.heading(`$ kubectl ${patch} '${edit('bonjour')}'`);
  sink.received.length = 0;
  await kubectl(...patch.split(' '), edit('bonjour'));
  await followGreeting(narrator, runtime.member.live, 'bonjour');
  await showWake(narrator, sink);

  // Only the stand-in node takes these words for faults.
  if (node) {
    const annotate = `annotate configmap web-conf -n hub ${ROLLOUT}=canary`;
    narrator.heading(`$ kubectl ${annotate}`);
    await kubectl(...annotate.split(' '));
    await showStaged(narrator, runtime.member.live);
    for (const word of hasAlerts ? ['crash', 'wrong'] : ['crash']) {
      narrator.heading(`$ kubectl ${patch} '${edit(word)}'`);
      await kubectl(...patch.split(' '), edit(word));
      await showRollback(narrator, runtime.member.live, node, { good: 'bonjour', bad: word });
    }
    narrator.heading(`$ kubectl ${patch} '${edit('bonjour')}'`);
    await kubectl(...patch.split(' '), edit('bonjour'));
    await showMended(narrator, runtime);
  }
}

async function findKubectl(): Promise<string> {
  const tools = await ensureTools(CONTROL_PLANE);
  // The one that came with the API server has its version.
  const matching = join(dirname(tools('kube-apiserver')), 'kubectl');
  return existsSync(matching) ? matching : tools('kubectl');
}

/** Starts everything and shows one edit rippling through. What it starts, it adds to `stops`. */
export async function runTour(
  options: TourOptions,
  stops: (() => Promise<void>)[],
  signal: AbortSignal,
): Promise<string[]> {
  const narrator = new Narrator(signal);
  const kubectlPath = await findKubectl();
  const plane = (options.kubeconfig ?? options.context) ? undefined : await ControlPlane.start();
  if (plane) stops.push(() => plane.stop());
  const choice = { kubeconfig: plane?.files.kubeconfig ?? options.kubeconfig, context: options.context };
  const flags = Object.entries(choice).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
  const cache = plane ? [`--cache-dir=${plane.folder}/kubectl`] : [];
  const kubectl = (...args: string[]): Promise<unknown> =>
    promisify(execFile)(kubectlPath, [...flags, ...cache, ...args], { cwd: ROOT, signal });

  const sink = await startSink();
  const watches = [{ group: 'app.example.com', version: 'v1alpha1', kind: 'AppService', sink: sink.url }];
  // On somebody's own cluster, nothing outside the examples is touched. RIPPLE_ variables are for `run`, not for this.
  const namespaces = plane ? undefined : ['hub', 'shop-eu', 'shop-us'];
  const token = process.env.RIPPLE_TOKEN || randomBytes(24).toString('hex');
  const pods: { node?: StandInNode } = {};
  const monitor =
    plane && options.alerts
      ? await startPrometheus(() => metricsOf(pods.node?.running ?? [], Date.now()), [ERROR_ALERT])
      : undefined;
  if (monitor) stops.push(monitor.stop);
  const prometheus = monitor && { url: monitor.url, delay: '5s' };
  const runtime = createRuntime(
    loadConfig({
      env: {},
      flags: { watches, namespaces, token, prometheus, logLevel: 'error', logFormat: 'text' },
    }),
    choice,
  );
  const leave = await enterCluster(runtime, {});
  stops.push(() => (plane ? Promise.resolve() : leave()));
  await withContext(runtime, install);
  await kubectl('apply', '-f', 'examples/app-service/crd.yaml');
  await kubectl('wait', '--for=condition=Established', '-f', 'examples/app-service/crd.yaml');
  plane?.startControllers();
  const node = plane && (await StandInNode.start(runtime));
  pods.node = node;
  stops.push(() => Promise.resolve(node?.stop()));
  const serving = await serve(
    runtime,
    { host: '127.0.0.1', port: options.port, forward: true },
    async (invokers) => {
      // A webhook that is left behind would slow somebody's own cluster down.
      if (plane) await serveAdmissionIfReached(runtime, { host: '127.0.0.1', invokers });
    },
  );
  stops.push(async () => {
    runtime.log.level = 'silent';
    // A control plane that is about to be thrown away is not worth draining for.
    if (!plane) await serving.stop();
  });
  print(`The API server is at ${runtime.member.live.transport.credentials.server}.`);
  print(`The functions are at ${serving.url}/<function>, fed by the forwarder.`);

  await tellStory({ narrator, runtime, kubectl, sink, node, hasAlerts: monitor !== undefined });

  // From here on the user makes the edits, and sees each write as it happens.
  runtime.log.level = 'info';
  return thingsToTry(plane, kubectlPath);
}

function thingsToTry(plane: ControlPlane | undefined, kubectlPath: string): string[] {
  const reach = plane ? [`export KUBECONFIG=${plane.files.kubeconfig}`, `alias kubectl=${kubectlPath}`] : [];
  const tries = [
    'kubectl get configmaps,deployments,replicasets -n shop-eu',
    `kubectl ${patch} '${edit('hola')}'`,
    'node dist/cli.js status -A --watch',
  ];
  return [...reach, ...tries].map((line) => paint.cyan(line));
}
