import pLimit from 'p-limit';
import { surveyReplication } from '../../copies/discovery/survey.ts';
import { pulling, pushing } from '../../copies/observe.ts';
import { readingByDigest } from '../../kube/client/digest-cluster.ts';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { keyOf, type Key } from '../../kube/objects/key.ts';
import { idOf, type Identity } from '../../kube/objects/kube-object.ts';
import { EVENTS, NAMESPACES } from '../../kube/objects/resources.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { MEMBERS_LEFT_OUT } from '../../members/fleet.ts';
import { rollingOut } from '../../rollouts/observe.ts';
import type { Context } from '../../runtime/context.ts';
import { EVENT_LABEL } from '../../runtime/loop/notices.ts';
import { STAGEABLE } from '../../sources/stages/record.ts';
import { SOURCE_IS_HELD } from '../../sources/stages/staging.ts';
import { addMembers, identityOfSource } from './members.ts';
import { addChainsIn } from './namespaces.ts';
import { addPlanned } from './sources.ts';
import { flatten, Forest, through, type Link } from './tree.ts';

/** With neither, the whole cluster. */
export interface Focus {
  /** The member cluster that the namespace and the objects are in. */
  member?: string;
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

function focused(roots: Link[], { member, namespace, objects }: Focus): Link[] {
  const ids = new Set(objects?.map((object) => idOf({ ...object, member })));
  const isNamed = (link: Link): boolean =>
    ids.has(idOf(link)) ||
    ids.has(idOf({ member: link.member, kind: NAMESPACES.kind, name: link.namespace ?? '' }));
  if (objects) return through(roots, isNamed);
  if ((namespace ?? member) === undefined) return roots;
  return through(roots, (link) => link.member === member && (namespace ?? link.namespace) === link.namespace);
}

export function namespaceAround({ kind, namespace, name }: Identity): string | undefined {
  return kind === NAMESPACES.kind ? name : namespace;
}

/** Returns the sources that ask for member clusters. */
async function readCopies(context: Context, forest: Forest, { namespace, progress }: Focus): Promise<Key[]> {
  const { pushes, pulls, toMembers } = await surveyReplication(context, namespace);
  const [limit, done] = [
    pLimit(context.config.concurrency),
    progress?.('Reading sources', pushes.length + pulls.length),
  ];
  await limit.map(pushes, (scope) => addPlanned(context, forest, pushing, scope).finally(done));
  await limit.map(pulls, (key) => addPlanned(context, forest, pulling, key).finally(done));
  return toMembers;
}

/** A change in one namespace ripples on in each that has a copy. */
async function namespacesFor({ cluster }: Context, forest: Forest, focus: Focus): Promise<string[]> {
  if (!focus.namespace && !focus.objects)
    return (await cluster.listMetadata(NAMESPACES)).map(({ metadata }) => metadata.name);
  const copies = flatten(focused(forest.roots, focus)).filter(({ role }) => role === 'copy');
  const names = [focus.namespace, ...[...(focus.objects ?? []), ...copies].map(namespaceAround)];
  return [...new Set(names.filter((name) => name !== undefined))];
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
  // Such a copy has the held content itself, so its workloads are current.
  if (link.reason === SOURCE_IS_HELD) return;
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
export async function surveyStatus(live: Context, asked: Focus): Promise<Survey> {
  const context = { ...live, cluster: await readingByDigest(live.cluster) };
  const { member } = asked;
  // Any source may have a copy in a member.
  const focus = member === undefined ? asked : { progress: asked.progress };
  const forest = new Forest();
  const notes: string[] = [];
  const reading = readCopies(context, forest, focus);
  const toMembers = await (focus.namespace ? reading.catch(unlessForbidden) : reading);
  if (!toMembers) notes.push('Copies are left out: you may not list their sources across the cluster.');
  const names = (await namespacesFor(context, forest, focus)).filter(context.allows);
  await addChainsIn(context, forest, names, focus.progress);
  const inFocus = new Set(flatten(focused(forest.roots, focus)).map(idOf));
  const sent = (toMembers ?? []).filter((key) => inFocus.has(idOf(identityOfSource(key))));
  const seesFleet = sent.length === 0 || (await addMembers(context, forest, sent, member));
  if (!seesFleet) notes.push(MEMBERS_LEFT_OUT);
  const isKnown = (link: Link): boolean =>
    seesFleet || !sent.some((key) => idOf(identityOfSource(key)) === idOf(link));
  const staged = flatten(focused(forest.roots, focus)).filter((link) => link.staged && isKnown(link));
  if (!(await addRollouts(context, forest, staged).catch(unlessForbidden)))
    notes.push('Rollouts are left out: you may not read all of their targets.');
  const sources = focused(forest.roots, asked);
  for (const link of flatten(sources)) noteIdleHold(link);
  const behind = flatten(sources).filter(({ state }) => state === 'behind');
  if (await context.paused().catch(unlessForbidden)) {
    notes.push('Everything is paused; "kube-ripple resume --all" ends that.');
    for (const link of behind) link.state = 'blocked';
  } else if (behind.length > 0) await explainRefusals(context, behind, focus.namespace);
  return { sources, notes };
}
