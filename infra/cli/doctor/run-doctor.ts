import { counted, printable } from '../../../shared/kube/values/text.ts';
import { withContext, type Context, type Runtime } from '../../../shared/runtime/context.ts';
import { namespaceOf, type ClusterFlags } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { EXIT, paint, print, printData } from '../terminal.ts';
import { checkPolicies } from './checks.ts';
import { runCheck, type Finding } from './finding.ts';
import { checkMembers } from './members.ts';
import { checkPermissions } from './permissions.ts';
import { checkPlaybookRights, checkPlaybooks } from './playbooks.ts';
import { runProbe } from './probe.ts';
import { checkCluster, checkConfig, checkCrds } from './set-up.ts';
import { checkWebhook, isWorthProbing } from './webhook.ts';

const COLOURS = { ok: 'green', skipped: 'dim', warning: 'yellow', failed: 'red' } as const;
/** For the checks around the probe. */
const SPARE_MS = 300_000;

export interface DoctorFlags extends ClusterFlags {
  namespace?: string;
  output?: 'json';
  probe: boolean;
  /** In milliseconds. */
  timeout: number;
}

async function* examine(runtime: Runtime, context: Context, flags: DoctorFlags): AsyncGenerator<Finding> {
  const cluster = await runCheck('cluster', () => checkCluster(context));
  yield* cluster;
  if (cluster[0]?.result === 'failed') return;
  yield* await runCheck('crds', () => checkCrds(context));
  yield* await runCheck('config', () => checkConfig(context));
  yield* await runCheck('checks', () => checkPolicies(context));
  yield* await runCheck('permissions', () => checkPermissions(context));
  yield* await runCheck('members', () => checkMembers(context));
  yield* await runCheck('playbooks', async () => [
    ...(await checkPlaybooks(context)),
    ...(await checkPlaybookRights(context)),
  ]);
  const webhook = await runCheck('webhook', () => checkWebhook(context));
  yield* webhook;
  const admit = webhook.some(isWorthProbing);
  const options = { namespace: namespaceOf(runtime, flags), timeoutMs: flags.timeout, admit };
  if (flags.probe) yield* await runCheck('probe', () => runProbe(runtime, context, options));
  else yield { check: 'probe', result: 'skipped', message: '--no-probe was given' };
}

function printFinding({ check, result, message, fix }: Finding): void {
  print(`${paint[COLOURS[result]](result.padEnd(9))}${check.padEnd(13)}${printable(message)}`);
  if (fix) print(`${' '.repeat(22)}fix: ${printable(fix)}`);
}

export async function runDoctor(flags: DoctorFlags): Promise<void> {
  const deadline = `${Math.min(flags.timeout + SPARE_MS, 2 ** 31 - 1)}ms`;
  const runtime = await connectAsInstalled(flags, { deadline });
  const findings: Finding[] = [];
  await withContext(runtime, async (context) => {
    for await (const finding of examine(runtime, context, flags)) {
      findings.push(finding);
      if (!flags.output) printFinding(finding);
    }
  });
  const count = (wanted: Finding['result']): number =>
    findings.filter(({ result }) => result === wanted).length;
  if (flags.output) printData(flags.output, { healthy: count('failed') === 0, findings });
  else print(`\n${counted(count('failed'), 'failure')}, ${counted(count('warning'), 'warning')}.`);
  if (count('failed') > 0) process.exitCode ??= EXIT.failed;
}
