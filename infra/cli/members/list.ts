import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { timestamp } from '../../../shared/kube/objects/conditions.ts';
import { isPaused } from '../../../shared/kube/objects/metadata.ts';
import { matchesSelector, parseSelector } from '../../../shared/kube/objects/selector.ts';
import { InputError, orFault, sentence } from '../../../shared/kube/values/input-error.ts';
import { listed } from '../../../shared/kube/values/text.ts';
import { readFleet, readMemberRecords } from '../../../shared/members/fleet.ts';
import { CLUSTER_LABEL, MEMBER, type MemberRecord } from '../../../shared/members/record.ts';
import { withContext, type Context } from '../../../shared/runtime/context.ts';
import type { ClusterFlags } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { alignedLines } from '../table.ts';
import { paint, print, printData, remark } from '../terminal.ts';

export interface ClustersFlags extends ClusterFlags {
  selector?: string;
  output?: 'json' | 'yaml';
}

/** It holds no credential, so all of it may be printed. */
interface Listed {
  name: string;
  state: string;
  since?: string;
  message?: string;
  fix?: string;
  /** Who made its Secret. */
  from?: string;
  namespaces?: string[];
  labels?: Record<string, string>;
}

/** As the functions have last found it, since they may reach what this machine does not, and the other way round. */
function stateOf(name: string, record: MemberRecord | undefined): Listed {
  if (isPaused(record?.object)) return { name, state: 'Paused', fix: `kube-ripple resume cluster/${name}` };
  if (!record?.fault) return { name, state: record ? 'Ready' : 'NotSeenYet' };
  const { reason, since, message, fix } = record.fault;
  return { name, state: reason.replace('Member', ''), since: timestamp(since), message, fix };
}

async function listMembers(context: Context): Promise<Listed[]> {
  const fleet = await readFleet(context).catch(unlessForbidden);
  if (fleet)
    return fleet.map(({ name, record, format, namespaces, labels }) => ({
      ...stateOf(name, record),
      from: format,
      namespaces,
      labels,
    }));
  remark('Labels are left out: you may not read the Secrets of members.');
  return (await readMemberRecords(context)).map((record) => stateOf(record.name, record));
}

function rowOf({ name, state, since, from, namespaces, labels = {} }: Listed): string[] {
  const own = Object.entries(labels).filter(
    ([key]) => ![MEMBER, CLUSTER_LABEL].includes(key) && !key.includes('.io/'),
  );
  return [
    name,
    state,
    since,
    from,
    namespaces ? listed(namespaces) : from && 'all',
    own.map((one) => one.join('=')).join(),
  ].map((cell) => cell || '-');
}

export async function runClusters(flags: ClustersFlags): Promise<void> {
  const selector = orFault(() => parseSelector(flags.selector ?? ''));
  if (selector instanceof InputError) throw selector.at('--selector');
  const all = await withContext(await connectAsInstalled(flags), listMembers);
  const clusters = all.filter(({ labels }) => matchesSelector(selector, labels));
  if (flags.output) return printData(flags.output, { clusters });
  if (clusters.length === 0)
    return remark(
      all.length > 0 ? 'No member matches.' : 'There is no member cluster; kube-ripple join adds one.',
    );
  const [header = '', ...lines] = alignedLines([
    ['NAME', 'STATE', 'SINCE', 'FROM', 'NAMESPACES', 'LABELS'],
    ...clusters.map(rowOf),
  ]);
  [paint.bold(header), ...lines].forEach(print);
  for (const { name, message, fix } of clusters)
    if (message) remark(`${name}: ${sentence({ message, fix })}`);
}
