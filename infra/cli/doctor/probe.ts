import { setTimeout as sleep } from 'node:timers/promises';
import { SOURCE } from '../../../shared/copies/marks.ts';
import { keyOf, type ResourceId } from '../../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { annotation, isPaused, label } from '../../../shared/kube/objects/metadata.ts';
import { CONFIG_MAPS, SERVICE_ACCOUNTS } from '../../../shared/kube/objects/resources.ts';
import { formatDuration } from '../../../shared/kube/values/duration.ts';
import { withContext, type Context, type Runtime } from '../../../shared/runtime/context.ts';
import { VERSION_OF } from '../../../shared/sources/versions/scheme.ts';
import { EXPLICIT_REF } from '../../../shared/workloads/references/explicit-refs.ts';
import { requireNamespace } from '../cluster-command.ts';
import { EXIT, interrupted, remark } from '../terminal.ts';
import type { Result } from './finding.ts';
import { newProbe, removeProbe, type Probe } from './probe-objects.ts';
import { probeWebhook } from './webhook.ts';

const POLL_MS = 50;
const FUNCTIONS = ['replicate', 'version', 'bind'] as const;
type Answers = Map<(typeof FUNCTIONS)[number], number>;

export interface ProbeOptions {
  namespace: string;
  timeoutMs: number;
  admit: boolean;
}

async function create({ cluster }: Context, resource: ResourceId, object: KubeObject): Promise<void> {
  const outcome = await cluster.write({ verb: 'create', resource, object, summary: 'probe' });
  // The name is random, so a conflict is our own first attempt, whose answer was lost.
  if (outcome.result === 'refused' || outcome.result === 'failed')
    throw new Error(`cannot write the probe: ${outcome.message}; try another namespace with -n`);
}

async function listen(
  { cluster }: Context,
  { source: { metadata } }: Probe,
  goOn: () => boolean,
): Promise<Answers> {
  const { name, namespace } = metadata;
  const startedAt = Date.now();
  const answers: Answers = new Map();
  while (answers.size < FUNCTIONS.length && goOn()) {
    await sleep(Math.max(POLL_MS, (Date.now() - startedAt) / 20));
    const [source, versions, referrer] = await Promise.all([
      cluster.getMetadata(keyOf(CONFIG_MAPS, metadata)),
      cluster.listMetadata(CONFIG_MAPS, { namespace, labelSelector: `${VERSION_OF}=${name}` }),
      cluster.getMetadata(keyOf(SERVICE_ACCOUNTS, metadata)),
    ]);
    const seen = {
      replicate: source && label(source, SOURCE),
      version: versions[0],
      bind: referrer && annotation(referrer, EXPLICIT_REF)?.includes(`${name}-ver-`),
    };
    for (const one of FUNCTIONS) if (seen[one] && !answers.has(one)) answers.set(one, Date.now() - startedAt);
  }
  return answers;
}

function resultsOf(answers: Answers, timeoutMs: number): Result[] {
  const within = `within ${formatDuration(timeoutMs)}`;
  if (answers.size === 0) {
    const fix =
      'check that the functions and their event source run, without dryRun, and act in this namespace';
    return [{ result: 'failed', message: `no function answered ${within}`, fix }];
  }
  return FUNCTIONS.map((name): Result => {
    const milliseconds = answers.get(name);
    if (milliseconds !== undefined)
      return {
        result: 'ok',
        message: `${name} answered after ${formatDuration(milliseconds)}`,
        milliseconds,
      };
    if (name === 'bind' && !answers.has('version'))
      return { result: 'skipped', message: 'bind had no version to answer to' };
    return {
      result: 'failed',
      message: `${name} did not answer ${within}`,
      fix: 'read its logs, and check that events reach it',
    };
  });
}

/** Writes two small objects, times each function's answer to them, and removes them whatever happens. */
export async function runProbe(runtime: Runtime, context: Context, options: ProbeOptions): Promise<Result[]> {
  const { namespace, timeoutMs } = options;
  const paused =
    isPaused(await requireNamespace(context, namespace)) || (await context.paused().catch(() => false));
  if (paused || context.config.dryRun) {
    const why = paused ? 'a pause' : 'dryRun';
    return [
      {
        result: 'failed',
        message: `no function can answer in ${namespace}, because of ${why}`,
        fix: 'end that, or pass --no-probe',
      },
    ];
  }
  const probe = newProbe(namespace);
  const stop = new AbortController();
  void interrupted().then(() => {
    process.exitCode = EXIT.interrupted;
    stop.abort();
  });
  remark(`Probing in namespace ${namespace}, for up to ${formatDuration(timeoutMs)}`);
  try {
    // The referrer first: `admit` then has nothing to bind it to, so the answer is that of `bind`.
    await create(context, SERVICE_ACCOUNTS, probe.referrer);
    await create(context, CONFIG_MAPS, probe.source);
    const until = Date.now() + timeoutMs;
    const answers = await listen(context, probe, () => Date.now() < until && !stop.signal.aborted);
    if (stop.signal.aborted) throw new Error('interrupted');
    return [
      ...resultsOf(answers, timeoutMs),
      ...(options.admit ? [await probeWebhook(context, probe.source)] : []),
    ];
  } finally {
    // With a deadline of its own, since the first may be what ended the probe.
    await withContext(runtime, (fresh) => removeProbe(fresh, probe));
  }
}
