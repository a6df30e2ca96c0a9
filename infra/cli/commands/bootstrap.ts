import type { Command } from 'commander';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { clusterCommand, connect, namespaceOf, withExamples, type ClusterFlags } from '../cluster-command.ts';
import { print } from '../terminal.ts';

interface BootstrapFlags extends ClusterFlags {
  namespace?: string;
  tokenSecret?: string;
  tlsSecret?: string;
  webhook?: string;
}

async function bootstrap(flags: BootstrapFlags): Promise<void> {
  const runtime = connect(flags, { dryRun: false });
  const { tokenSecret, tlsSecret, webhook } = flags;
  if (!tlsSecret !== !webhook || !(tokenSecret ?? tlsSecret))
    throw new InputError('give --token-secret, or --tls-secret with --webhook, or all three');
  const namespace = namespaceOf(runtime, flags);
  const { fillCertificate, fillToken } = await import('../chart-secrets.ts');
  const tell = (name: string, filled: boolean): void => print(`secret/${name} ${filled ? 'filled' : 'kept'}`);
  await withContext(runtime, async (context) => {
    if (tokenSecret) tell(tokenSecret, await fillToken(context, { namespace, name: tokenSecret }));
    if (tlsSecret && webhook)
      tell(tlsSecret, await fillCertificate(context, { namespace, name: tlsSecret }, webhook));
  });
}

export function addBootstrap(program: Command): void {
  const command = clusterCommand(
    program,
    'bootstrap',
    "fill a rendered chart's empty Secrets; its Job runs this",
  )
    .option('-n, --namespace <name>', "the release's namespace (default: the context's)")
    .option('--token-secret <name>', 'the Secret that gets a random token, unless it has one')
    .option('--tls-secret <name>', "the Secret that gets admit's certificate, unless it has a good one")
    .option('--webhook <name>', 'the MutatingWebhookConfiguration that is to trust that certificate');
  withExamples(command, {
    'Make the token without the Job': 'kube-ripple bootstrap -n kube-ripple --token-secret kube-ripple-token',
  }).action(bootstrap);
}
