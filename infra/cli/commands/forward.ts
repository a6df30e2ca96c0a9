import type { Command } from 'commander';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import type { ServeOptions } from '../../server/serve.ts';
import {
  clusterCommand,
  type ClusterFlags,
  parseControllers,
  parsePort,
  withExamples,
} from '../cluster-command.ts';
import { connectToServe } from '../installation.ts';
import { interrupted } from '../terminal.ts';

type ForwardFlags = ClusterFlags & Omit<ServeOptions, 'forward'>;

async function forward(flags: ForwardFlags): Promise<void> {
  const runtime = await connectToServe(flags);
  const { deliverTo } = runtime.config;
  if (!deliverTo) {
    throw new InputError(
      'say where the functions are: pass --deliver-to (or set RIPPLE_DELIVER_TO) with a URL such as ' +
        'http://kube-ripple:8080/{function} or a topic such as projects/PROJECT/topics/ripple-{function}',
    );
  }
  const stopped = interrupted();
  const { serveForwarder } = await import('../../server/serve.ts');
  const serving = await serveForwarder(runtime, deliverTo, flags);
  runtime.log.info({ url: serving.url }, `forwarding; health and metrics are at ${serving.url}`);
  await stopped;
  await serving.stop();
}

export function addForward(program: Command): void {
  const command = clusterCommand(
    program,
    'forward',
    'watch the cluster and feed functions that run elsewhere',
  )
    .option('--deliver-to <address>', 'a URL or a Pub/Sub topic, with {function} for the name of each')
    .option('--functions <names>', 'feed only these functions (comma list)', parseControllers)
    .option('--watches <file>', "an Ansible operator's watches.yaml")
    .option('--sweep-interval <duration>', 'how often to ask for a sweep; 0: never by timer (default: 5m)')
    .option(
      '--port <number>',
      'the port of /healthz, /readyz and /metrics; 0 picks a free one',
      parsePort,
      8080,
    )
    .option('--host <address>', 'the address to listen on', '127.0.0.1');
  withExamples(command, {
    'Feed functions over HTTP': "kube-ripple forward --deliver-to 'http://kube-ripple:8080/{function}'",
    'Publish to one topic for each function':
      "kube-ripple forward --deliver-to 'projects/my-project/topics/ripple-{function}'",
  }).action(forward);
}
