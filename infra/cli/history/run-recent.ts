import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { timestamp } from '../../../shared/kube/objects/conditions.ts';
import { parseDuration } from '../../../shared/kube/values/duration.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { counted } from '../../../shared/kube/values/text.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { withoutForbiddenSecrets } from '../caller.ts';
import { namespaceOf, requireNamespace } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { alignedLines } from '../table.ts';
import { paint, print, printData, remark } from '../terminal.ts';
import { type Happening, happeningsSince } from './recent.ts';
import type { HistoryFlags } from './run-history.ts';

function startOf(since: string): number {
  const ago = parseDuration(since.replace(/^(\d+)d/, (_, days) => `${Number(days) * 24}h`));
  const time =
    ago === undefined && /^\d{4}-\d\d-\d\d/.test(since) ? Date.parse(since) : Date.now() - (ago ?? NaN);
  if (Number.isNaN(time))
    throw new InputError(
      `--since: "${since}" is no duration and no time`,
      'write one such as 1h, 2d or 2030-01-31T22:00:00Z',
    );
  return time;
}

function rowOf({ at, by, namespace, kind, name, change, reach, outcome }: Happening): string[] {
  const spread = reach && reach.namespaces > 1 ? ` in ${reach.namespaces} namespaces` : '';
  const across = reach?.clusters ? ` ${spread ? 'of' : 'in'} ${counted(reach.clusters, 'cluster')}` : '';
  const object = [kind.toLowerCase(), name].filter(Boolean).join('/');
  return [
    at,
    by,
    namespace,
    object,
    change,
    reach && counted(reach.workloads, 'workload') + spread + across,
    outcome,
  ].map((cell) => cell || '-');
}

/** `history` with no object. */
export async function runRecent(flags: HistoryFlags): Promise<void> {
  const { since = '24h', allNamespaces, output } = flags;
  const start = startOf(since);
  const runtime = await connectAsInstalled(flags, { dryRun: false });
  const namespace = allNamespaces ? undefined : namespaceOf(runtime, flags);
  const changes = await withContext(await withoutForbiddenSecrets(runtime, namespace), async (context) => {
    if (namespace) await requireNamespace(context, namespace).catch(unlessForbidden);
    return happeningsSince(context, start, namespace);
  });
  if (output) return printData(output, { since: timestamp(start), changes });
  if (changes.length === 0)
    return remark(
      `Nothing is on record since ${timestamp(start)}${namespace ? ` in namespace ${namespace}; try -A` : ''}.`,
    );
  const [header = '', ...lines] = alignedLines([
    ['WHEN', 'BY', 'NAMESPACE', 'OBJECT', 'CHANGE', 'REACH', 'OUTCOME'],
    ...changes.map(rowOf),
  ]);
  [paint.bold(header), ...lines].forEach(print);
}
