import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { asksForStages } from '../../kube/objects/metadata.ts';
import { describeWrite } from '../../kube/objects/write.ts';
import type { StageSummary } from '../../rollouts/plans/status.ts';
import { CURRENT, type Assessment, type State, type Status } from '../../runtime/plan.ts';
import type { Phase } from '../../sources/stages/record.ts';
import type { Health } from '../../workloads/health.ts';

/** A status as it is printed. In this output `reason` is the words for people. */
export interface Shown {
  state: State;
  reason?: string;
  fix?: string;
}

export interface Identity {
  kind: string;
  namespace?: string;
  name: string;
}

/** One link of a chain. It holds names and never content, so all of it may be printed. */
export interface Link extends Identity, Shown {
  role: 'source' | 'rollout' | 'copy' | 'version' | 'workload';
  /** An Artifact's image, or what a workload names now. */
  value?: string;
  /** Of a workload: how its pods are doing. `state` says only what its template names. */
  pods?: Health;
  /** Of a rollout. */
  phase?: Phase;
  stages?: StageSummary[];
  /** Set on a source that asks for a staged rollout. */
  staged?: true;
  /** The write that it waits for. */
  due?: string;
  children: Link[];
}

export function shown({ state, message, fix }: Assessment): Shown {
  return { state, reason: message, fix };
}

export function identify({ kind, metadata: { namespace, name } }: KubeObject): Identity {
  return { kind, namespace, name };
}

export function idOf({ kind, namespace = '', name }: Identity): string {
  return `${namespace}/${kind}/${name}`;
}

/** Each link, and then all below it. */
export function flatten(links: Link[]): Link[] {
  return links.flatMap((link) => [link, ...flatten(link.children)]);
}

/** The chains through the links that match: all above them, and all below. */
export function through(links: Link[], matches: (link: Link) => boolean): Link[] {
  return links.flatMap((link) => {
    if (matches(link)) return link;
    const children = through(link.children, matches);
    // What happens to any part of a chain depends on its rollout.
    const rollouts = link.children.filter(
      ({ role }) => role === 'rollout' && !children.some((one) => one.role === role),
    );
    return children.length > 0 ? { ...link, children: [...rollouts, ...children] } : [];
  });
}

/** What looks current below a link that is behind has yet to hear of the change. */
function finished(links: Link[], parent?: Link): Link[] {
  const rank = (link: Link): string =>
    `${link.role === 'rollout' ? 0 : 1 + Number(link.role === 'copy')}  ${link.namespace ?? ''} ${idOf(link)}`;
  return [...links]
    .sort((one, other) => (rank(one) < rank(other) ? -1 : 1))
    .map((link) => {
      const waits = parent?.state === 'behind' && link.state === 'current' && link.role !== 'rollout';
      const { children, ...own }: Link = waits
        ? { ...link, state: 'behind', reason: `it waits for its ${parent.role}` }
        : link;
      return { ...own, children: finished(children, { ...own, children }) };
    });
}

/** Gathers links, so that a ConfigMap that is both a copy and a source of versions is one link. */
export class Forest {
  private readonly links = new Map<string, Link>();
  private readonly placed = new Set<Link>();

  addSource(status: Status): Link {
    const link = this.add(identify(status.object), status);
    if (asksForStages(status.object)) link.staged = true;
    return link;
  }

  find(identity: Identity): Link | undefined {
    return this.links.get(idOf(identity));
  }

  /** The first status other than `current` stays: the cause nearest to the source. */
  add({ kind, namespace, name }: Identity, status = CURRENT, role: Link['role'] = 'source'): Link {
    const identity = { kind, namespace, name };
    const link = this.find(identity) ?? { role, ...identity, state: 'current', children: [] };
    this.links.set(idOf(identity), link);
    return link.state === 'current' ? Object.assign(link, shown(status)) : link;
  }

  addCopy(source: Link, status: Status): void {
    const identity = identify(status.object);
    // Two sources may want one name. What lies below that name belongs to the one that has it.
    const rival = this.find(identity);
    const isOthers = status.state === 'blocked' && rival !== undefined;
    const copy: Link = {
      role: 'copy',
      ...identity,
      ...shown(status.state === 'current' ? CURRENT : status),
      due: status.write && describeWrite(status.write),
      children: [],
    };
    if (!isOthers) this.links.set(idOf(identity), copy);
    if (rival?.role === 'source' && !isOthers) copy.children = rival.children;
    this.placed.add(copy);
    source.children.push(copy);
  }

  get roots(): Link[] {
    return finished([...this.links.values()].filter((link) => !this.placed.has(link)));
  }
}
