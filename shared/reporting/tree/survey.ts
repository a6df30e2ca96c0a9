import pLimit from 'p-limit';
import { surveyReplication } from '../../copies/discovery/survey.ts';
import { pulling, pushing } from '../../copies/observe.ts';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { SnapshotCluster } from '../../kube/client/snapshot-cluster.ts';
import { keyOf } from '../../kube/objects/key.ts';
import { idOf, isTerminating, type Identity } from '../../kube/objects/kube-object.ts';
import { EVENTS, NAMESPACES } from '../../kube/objects/resources.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { rollingOut } from '../../rollouts/observe.ts';
import type { Context } from '../../runtime/context.ts';
import { EVENT_LABEL } from '../../runtime/loop/notices.ts';
import { artifactStatus } from '../../sources/artifacts/observe.ts';
import { STAGEABLE } from '../../sources/stages/record.ts';
import { VERSION_OF } from '../../sources/versions/scheme.ts';
import { addDeployed, addPlanned, addVersions } from './sources.ts';
import { flatten, Forest, through, type Link } from './tree.ts';
import { addWorkloads } from './workloads.ts';

/** With neither, the whole cluster. */
export interface Focus {
  namespace?: string;
  /** A Namespace among them stands for all that is in it. */
  objects?: Identity[];
  /** Returns the function to call as each of `total` items is read. */
  progress?: (doing: string, total: number) => () => void;
}

export interface Survey {
  sources: Link[];
  /** What the reader must know to judge the trees. */
  notes: string[];
}

function focused(roots: Link[], { namespace, objects }: Focus): Link[] {
  const ids = new Set(objects?.map(idOf));
  if (objects)
    return through(
      roots,
      (link) => ids.has(idOf(link)) || ids.has(idOf({ kind: NAMESPACES.kind, name: link.namespace ?? '' })),
    );
  return namespace === undefined ? roots : through(roots, (link) => link.namespace === namespace);
}

export function namespaceAround({ kind, namespace, name }: Identity): string | undefined {
  return kind === NAMESPACES.kind ? name : namespace;
}

async function readCopies(context: Context, forest: Forest, { namespace, progress }: Focus): Promise<true> {
  const { pushes, pulls } = await surveyReplication(context, namespace);
  const [limit, done] = [
    pLimit(context.config.concurrency),
    progress?.('Reading sources', pushes.length + pulls.length),
  ];
  await limit.map(pushes, (scope) => addPlanned(context, forest, pushing, scope).finally(done));
  await limit.map(pulls, (key) => addPlanned(context, forest, pulling, key).finally(done));
  return true;
}

/** A change in one namespace ripples on in each that has a copy. */
async function namespacesFor({ cluster }: Context, forest: Forest, focus: Focus): Promise<string[]> {
  if (!focus.namespace && !focus.objects)
    return (await cluster.listMetadata(NAMESPACES)).map(({ metadata }) => metadata.name);
  const copies = flatten(focused(forest.roots, focus)).filter(({ role }) => role === 'copy');
  const names = [focus.namespace, ...[...(focus.objects ?? []), ...copies].map(namespaceAround)];
  return [...new Set(names.filter((name) => name !== undefined))];
}

async function addNamespaces(
  live: Context,
  forest: Forest,
  names: string[],
  { progress }: Focus,
): Promise<void> {
  const context = { ...live, cluster: new SnapshotCluster(live.cluster, VERSION_OF, names) };
  const done = progress?.('Reading namespaces', names.length);
  await pLimit(live.config.concurrency).map(names, async (name) => {
    const namespace = await context.cluster.getMetadata(keyOf(NAMESPACES, { name }));
    if (namespace && !isTerminating(namespace)) {
      await Promise.all([
        addVersions(context, forest, namespace),
        addPlanned(context, forest, artifactStatus, name),
      ]);
      await addWorkloads(context, forest, name);
      await addDeployed(context, forest, name);
    }
    done?.();
  });
}

async function addRollouts(context: Context, forest: Forest, sources: Link[]): Promise<true> {
  const keys = sources.flatMap((link) =>
    STAGEABLE.filter(({ kind }) => kind === link.kind).map((resource) => keyOf(resource, link)),
  );
  await pLimit(context.config.concurrency).map(keys, (key) => addPlanned(context, forest, rollingOut, key));
  return true;
}

/** `rollback` has said "held", but nothing went back. */
function noteIdleHold(link: Link): void {
  const below = flatten(link.children).filter(({ role }) => role === 'workload');
  if (link.state !== 'held' || !['source', 'copy'].includes(link.role) || below.length === 0) return;
  const follows = (one: Link): boolean =>
    one.role !== 'version' && one.role !== 'rollout' && (one.state === 'held' || one.state === 'behind');
  if (!flatten(link.children).some(follows))
    link.reason = `${link.reason ?? ''}, but no workload follows that hold`;
}

/** A plan cannot know that its write will be refused; the Event of the last attempt does. */
async function explainRefusals({ cluster }: Context, behind: Link[], namespace?: string): Promise<void> {
  const labelSelector = `${EVENT_LABEL}=WriteRefused`;
  const list = (where?: string): Promise<unknown[] | undefined> =>
    cluster.list(EVENTS, { namespace: where, labelSelector }).catch(unlessForbidden);
  const events = (await list()) ?? (namespace ? await list(namespace) : undefined) ?? [];
  const refusals = new Map(
    events.map((event) => [stringAt(event, ['action']), stringAt(event, ['message'])]),
  );
  for (const link of behind) {
    const answer = link.due && refusals.get(link.due);
    if (answer) link.fix = `an earlier attempt was refused, so lift this: ${answer}`;
  }
}

/**
 * Reads in the order that a change ripples: copies, versions, workloads. So a change that was made before the
 * survey began is always caught at some link, and the whole chain never looks current too early.
 */
export async function surveyStatus(context: Context, focus: Focus): Promise<Survey> {
  const forest = new Forest();
  const notes: string[] = [];
  const reading = readCopies(context, forest, focus);
  if (!(await (focus.namespace ? reading.catch(unlessForbidden) : reading)))
    notes.push('Copies are left out: you may not list their sources across the cluster.');
  await addNamespaces(
    context,
    forest,
    (await namespacesFor(context, forest, focus)).filter(context.allows),
    focus,
  );
  const staged = flatten(focused(forest.roots, focus)).filter((link) => link.staged);
  if (!(await addRollouts(context, forest, staged).catch(unlessForbidden)))
    notes.push('Rollouts are left out: you may not read all of their targets.');
  const sources = focused(forest.roots, focus);
  for (const link of flatten(sources)) noteIdleHold(link);
  const behind = flatten(sources).filter(({ state }) => state === 'behind');
  if (await context.paused().catch(unlessForbidden)) {
    notes.push('Everything is paused; "kube-ripple resume --all" ends that.');
    for (const link of behind) link.state = 'blocked';
  } else if (behind.length > 0) await explainRefusals(context, behind, focus.namespace);
  return { sources, notes };
}
