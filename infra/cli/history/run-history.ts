import { pastDeploys } from '../../../shared/deploy/app/history.ts';
import { readAppRecord, type PastDeploy } from '../../../shared/deploy/app/record.ts';
import { describeKeys } from '../../../shared/kube/objects/history.ts';
import { ARTIFACTS } from '../../../shared/kube/objects/resources.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { namespaceOf, type ClusterFlags } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { inChosenCluster } from '../members/in-member.ts';
import {
  APPS,
  HOLDABLE,
  parseObjectArgument,
  WITH_HISTORY,
  type ObjectArgument,
} from '../object-argument.ts';
import { alignedLines } from '../table.ts';
import { paint, print, printData, remark } from '../terminal.ts';
import { artifactTimeline, configTimeline, withReach } from './sources.ts';
import { describeAction, type PastChange, type Timeline } from './timeline.ts';
import { workloadTimeline } from './workloads.ts';

export interface HistoryFlags extends ClusterFlags {
  namespace?: string;
  allNamespaces?: boolean;
  since?: string;
  output?: 'json' | 'yaml';
}

const OBJECTS_IN_A_LINE = 3;

async function appTimeline(
  { cluster }: Context,
  { key: { name, namespace = '' } }: ObjectArgument,
): Promise<Timeline> {
  const record = await readAppRecord(cluster, { name, namespace });
  if (!record) throw new InputError(`there is no app ${name} in the namespace ${namespace}`);
  const deploys = pastDeploys(record.state).toReversed();
  return {
    changes: deploys.map(({ n: number, outcome = '', ...rest }) => ({ number, ...rest, outcome })),
    notes: [],
  };
}

/** Runs `work` on the history of the object that the command line names. */
export async function withTimeline(
  words: string[],
  flags: HistoryFlags,
  work: (context: Context, target: ObjectArgument, timeline: Timeline) => Promise<void>,
): Promise<void> {
  const runtime = await connectAsInstalled(flags, { dryRun: false });
  const target = parseObjectArgument(words, WITH_HISTORY, namespaceOf(runtime, flags));
  const { resource } = target;
  const ofSource = resource === ARTIFACTS ? artifactTimeline : configTimeline;
  const read = resource === APPS ? appTimeline : HOLDABLE.includes(resource) ? ofSource : workloadTimeline;
  await inChosenCluster(runtime, flags, async (context) =>
    work(context, target, await read(context, target)),
  );
}

export function describeDeployed({
  action,
  kind,
  name,
  images,
  ...keys
}: PastDeploy['objects'][number]): string {
  const details = [describeKeys(keys), ...images].filter(Boolean).join(', ');
  return `${action} ${kind.toLowerCase()}/${name}${details && ` (${details})`}`;
}

export function describeChange({
  source,
  to: own,
  shownAs: to = own,
  cause,
  objects,
  moreObjects = 0,
}: PastChange): string {
  if (!objects) {
    const what = source?.startsWith('image/') ? to : [source, to].filter(Boolean).join(' at ');
    return [cause && { rollback: 'rollback to', resume: 'resume at', restart: 'restart for' }[cause], what]
      .filter(Boolean)
      .join(' ');
  }
  const more = Math.max(0, objects.length - OBJECTS_IN_A_LINE) + moreObjects;
  return (
    objects.slice(0, OBJECTS_IN_A_LINE).map(describeDeployed).join('; ') +
    (more > 0 ? ` and ${more} more` : '')
  );
}

function historyLines(changes: PastChange[]): string[] {
  const hasKeys = changes.some(({ keys }) => keys);
  const rows = changes.map((change) =>
    [
      String(change.number),
      change.at,
      change.by,
      describeChange(change),
      ...(hasKeys ? [describeKeys(change)] : []),
      change.outcome,
    ].map((cell) => cell || '-'),
  );
  const [header = '', ...lines] = alignedLines([
    ['NUMBER', 'WHEN', 'BY', 'CHANGE', ...(hasKeys ? ['KEYS'] : []), 'OUTCOME'],
    ...rows,
  ]);
  const evidence = alignedLines(
    changes.flatMap(({ number, evidence: text }) => (text ? [[`Evidence for ${number}: ${text}`]] : [])),
  );
  return changes.length > 0 ? [paint.bold(header), ...lines, ...evidence] : [];
}

export function runHistory(words: string[], flags: HistoryFlags): Promise<void> {
  return withTimeline(words, flags, async (context, target, timeline) => {
    const { resource, key } = target;
    const { notes, actions = [] } = timeline;
    const changes = HOLDABLE.includes(resource)
      ? await withReach(context, target, timeline.changes)
      : timeline.changes;
    if (flags.output)
      printData(flags.output, {
        kind: resource.kind,
        namespace: key.namespace,
        name: key.name,
        changes,
        actions,
        notes,
      });
    else
      [
        ...historyLines(changes),
        ...alignedLines(actions.map((one) => [one.at, one.by ?? 'somebody', describeAction(one)])),
      ].forEach(print);
    notes.forEach(remark);
  });
}
