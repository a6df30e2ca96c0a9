import { randomBytes } from 'node:crypto';
import { type Command, InvalidArgumentError } from 'commander';
import { FUNCTION_NAMES } from '../../../functions/catalog.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { parseList } from '../../../shared/kube/values/text.ts';
import type { Runtime } from '../../../shared/runtime/context.ts';
import type { Admission, AdmissionOptions } from '../../server/admission.ts';
import type { ServeOptions } from '../../server/serve.ts';
import { clusterCommand, type ClusterFlags, parsePort, withExamples } from '../cluster-command.ts';
import { connectToServe, enterCluster } from '../installation.ts';
import { interrupted } from '../terminal.ts';

type RunFlags = ClusterFlags & ServeOptions & Omit<AdmissionOptions, 'invokers'> & { admit?: boolean };

function parseFunctions(text: string): string[] {
  const names = parseList(text);
  if (names.every((name) => FUNCTION_NAMES.includes(name))) return names;
  throw new InvalidArgumentError(`The functions are ${FUNCTION_NAMES.join(', ')}.`);
}

async function startAdmission(
  runtime: Runtime,
  flags: RunFlags & AdmissionOptions,
): Promise<Admission | undefined> {
  if (flags.admit === false || flags.functions?.includes('admit') === false) return undefined;
  const { serveAdmission, serveAdmissionIfReached } = await import('../../server/admission.ts');
  return (flags.admit ? serveAdmission : serveAdmissionIfReached)(runtime, flags);
}

async function run(flags: RunFlags): Promise<void> {
  if (flags.admit && flags.functions?.includes('admit') === false)
    throw new InputError('--admit needs admit among --functions');
  const runtime = await connectToServe(flags);
  // Our functions must be able to call each other. A token that nobody else knows still refuses everyone else.
  runtime.config.token ??= randomBytes(24).toString('hex');
  const stopped = interrupted();
  const { serve } = await import('../../server/serve.ts');
  const leave = await enterCluster(runtime, flags);
  let admission: Admission | undefined;
  const serving = await serve(runtime, flags, async (invokers) => {
    admission = await startAdmission(runtime, { ...flags, invokers });
  }).catch(async (error: unknown) => {
    await leave();
    throw error;
  });
  try {
    runtime.log.info(
      { url: serving.url },
      `serving at ${serving.url}${runtime.config.dryRun ? ' (dry run)' : ''}`,
    );
    await stopped;
    await admission?.stop();
  } finally {
    await serving.stop();
    await leave();
  }
}

export function addRun(program: Command): void {
  const command = clusterCommand(program, 'run', 'serve every function, and feed them from watches')
    .option('--port <number>', 'the port to listen on; 0 picks a free one', parsePort, 8080)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--functions <names>', 'serve only these functions (comma list)', parseFunctions)
    .option('--watches <file>', "an Ansible operator's watches.yaml")
    .option('--ansible-args <arguments>', 'more arguments for ansible-playbook, quoted as in a shell')
    .option('--installation <name>', 'keeps its Leases apart from those of others that watch the same kind')
    .option('--settle <duration>', 'changes this close together make one rollout (default: 1s)')
    .option('--grace <duration>', 'keep superseded versions and orphaned copies this long (default: 10m)')
    .option('--no-forward', 'start no forwarder: events come from elsewhere')
    .option('--admit', 'register the webhook, also with an API server that is on another machine')
    .option('--no-admit', 'register no webhook: config that ships with its app is then not shielded')
    .option('--admit-port <number>', "the webhook's HTTPS port (default: a free one)", parsePort)
    .option('--admit-url <url>', 'where the API server reaches that port, if not at --host')
    .option('--admit-cert-dir <folder>', 'serve with its tls.crt and tls.key, and register nothing')
    .option('--dry-run', 'log every write that would happen, and make none');
  withExamples(command, {
    'See what would happen in the current context': 'kube-ripple run --dry-run',
    "Run an operator's watches": 'kube-ripple run --watches watches.yaml',
  }).action(run);
}
