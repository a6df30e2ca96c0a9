import { idOf } from '../../../shared/kube/objects/kube-object.ts';
import { flatten, type Link } from '../../../shared/reporting/tree/tree.ts';
import { type StageSummary, type State, STATES, worstOf } from '../../../shared/runtime/plan.ts';
import { nameInCopy } from '../../../shared/sources/versions/scheme.ts';
import type { Health } from '../../../shared/workloads/health.ts';

/** More siblings than this that stand alike are summed up. */
const LISTED_ALIKE = 10;
const NOUNS = {
  source: ['source', 'sources'],
  cluster: ['cluster', 'clusters'],
  copy: ['copy', 'copies'],
  version: ['version', 'versions'],
  workload: ['workload', 'workloads'],
};

/** One line of a tree, or one box of a picture: a link, or the sum of many. Not yet safe to print. */
export interface Entry {
  label: string;
  state: State;
  detail?: string;
  fix?: string;
  children: Entry[];
}

/** A workload below two sources counts once. */
function countRoles(links: Link[]): string {
  return Object.entries(NOUNS)
    .flatMap(([role, nouns]) => {
      const { size } = new Set(links.filter((link) => link.role === role).map(idOf));
      return size > 0 ? `${size} ${nouns[size === 1 ? 0 : 1] ?? ''}` : [];
    })
    .join(', ');
}

export function countStates(sources: Link[]): Record<string, number> {
  const links = flatten(sources);
  return Object.fromEntries(STATES.map((one) => [one, links.filter(({ state }) => state === one).length]));
}

/** Workloads by the health of their pods. */
export function countPods(sources: Link[]): Record<Health['state'], number> {
  const counts = { healthy: 0, progressing: 0, failed: 0, unknown: 0 };
  for (const { pods } of new Map(
    flatten(sources)
      .filter(({ role }) => role === 'workload')
      .map((link) => [idOf(link), link]),
  ).values())
    if (pods) counts[pods.state]++;
  return counts;
}

/** `2 sources, 1 workload: 1 behind, the rest current` */
export function totals(sources: Link[]): string {
  const { current, ...others } = countStates(sources);
  const parts = Object.entries(others).flatMap(([state, count]) => (count > 0 ? `${count} ${state}` : []));
  if (current) parts.push(parts.length > 0 ? 'the rest current' : 'all current');
  const { failed, progressing, unknown } = countPods(sources);
  const pods = Object.entries({ failing: failed, 'not ready yet': progressing, unknown }).flatMap(
    ([word, count]) => (count ? `${count} ${word}` : []),
  );
  return `${countRoles(flatten(sources))}: ${parts.join(', ')}${pods.length > 0 ? `. Workloads by their pods: ${pods.join(', ')}` : ''}`;
}

function labelOf({ role, kind, namespace = '', name }: Link, parent: Link | undefined): string {
  if (role === 'rollout') return 'rollout';
  if (role === 'cluster') return `cluster ${name}`;
  const above: Partial<Link> = parent ?? {};
  if (role === 'version')
    return `version ${nameInCopy((above.role === 'copy' && above.value) || name, name)}`;
  if (role === 'copy' && (name === above.name || above.role === 'cluster')) return `copy in ${namespace}`;
  return `${kind.toLowerCase()}/${name}${namespace && namespace !== above.namespace ? ` in ${namespace}` : ''}`;
}

function detailOf(
  { role, children, value, reason, phase, pods }: Link,
  parent: Link | undefined,
): string | undefined {
  if (role === 'cluster') return [reason, value].filter(Boolean).join(' ') || undefined;
  const isNamedBelow = role === 'copy' && children.some((child) => child.role === 'version');
  const isNews = value !== undefined && !isNamedBelow && ![parent?.name, parent?.value].includes(value);
  const shown = isNews ? `${role === 'workload' ? 'has ' : ''}${value}` : undefined;
  const health = pods && (pods.state === 'healthy' ? 'pods ready' : `pods ${pods.state}: ${pods.message}`);
  return (
    [shown, phase ? `${phase}: ${reason ?? ''}` : reason, health].filter(Boolean).join('; ') || undefined
  );
}

/** The same for subtrees with the same troubles, and empty for a healthy one. */
function troublesOf(link: Link): string {
  const troubled = flatten([link]).filter(
    ({ state, pods }) => state !== 'current' || pods?.state === 'failed',
  );
  return [
    ...new Set(
      troubled.map(({ role, state, reason, pods }) => [role, state, reason, pods?.state === 'failed'].join()),
    ),
  ]
    .sort()
    .join();
}

function sumOf(links: Link[], troubles: string): Entry {
  const below = countRoles(flatten(links.flatMap(({ children }) => children)));
  const state = flatten(links).find((link) => link.state !== 'current')?.state ?? 'current';
  const label = troubles ? `and ${countRoles(links)} more like these` : countRoles(links);
  return { label, state, detail: below ? `with ${below}` : undefined, children: [] };
}

function stageEntry({ name, batches, admitted }: StageSummary): Entry {
  const total = batches.at(-1) ?? 0;
  const detail = `${admitted} of ${total} admitted; batches: ${batches.join(', ')}`;
  return { label: `stage ${name}`, state: admitted < total ? 'behind' : 'current', detail, children: [] };
}

const stateOf = ({ state, pods }: Link): State => (pods?.state === 'failed' ? 'blocked' : state);

/** A tree's first line is often all that is read, so it has the worst state beneath it, and says whose that is. */
function headed(entry: Entry, root: Link): Entry {
  const worst = worstOf(flatten([root]).map((link) => ({ link, state: stateOf(link), reason: '' })));
  if (!worst || worst.link === root || worst.state === 'pinned') return entry;
  const { link, state } = worst;
  const isFailing = link.state !== state;
  const why = isFailing ? 'its pods are failing' : (link.phase ?? link.reason ?? state);
  return {
    ...entry,
    state,
    detail: [
      entry.detail,
      `${labelOf(link, root)}${link.member && link.role !== 'cluster' ? ` of ${link.member}` : ''}: ${why}`,
    ]
      .filter(Boolean)
      .join('; '),
  };
}

/** Of many healthy siblings only the sum is shown; of many with the same trouble, the first few and a sum. */
export function outline(links: Link[], everything: boolean, parent?: Link): Entry[] {
  const ownEntry = (link: Link): Entry => ({
    label: labelOf(link, parent),
    state: link.state,
    detail: detailOf(link, parent),
    fix: link.fix,
    children: [
      ...(link.stages?.map(stageEntry) ?? outline(link.children, everything, link)),
      ...(link.evidence
        ? [{ label: 'evidence', state: 'current' as const, detail: link.evidence, children: [] }]
        : []),
    ],
  });
  const entryOf = (link: Link): Entry => (parent ? ownEntry(link) : headed(ownEntry(link), link));
  if (everything || links.length <= LISTED_ALIKE) return links.map(entryOf);
  const alike = new Map<string, Link[]>([['', []]]);
  const isOwn = ({ role }: Link): boolean => role === 'version' || role === 'rollout';
  for (const link of links.filter((one) => !isOwn(one))) {
    const troubles = troublesOf(link);
    const group = alike.get(troubles) ?? [];
    group.push(link);
    alike.set(troubles, group);
  }
  const summed = [...alike].flatMap(([troubles, group]) => {
    if (group.length <= LISTED_ALIKE) return group.map(entryOf);
    const listed = troubles ? LISTED_ALIKE : 0;
    return [...group.slice(0, listed).map(entryOf), sumOf(group.slice(listed), troubles)];
  });
  return [...links.filter(isOwn).map(entryOf), ...summed];
}
