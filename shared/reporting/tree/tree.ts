import { identify, idOf, type Identity } from '../../kube/objects/kube-object.ts';
import { asksForStages } from '../../kube/objects/metadata.ts';
import { describeWrite } from '../../kube/objects/write.ts';
import { CURRENT, type Assessment, type StageSummary, type State, type Status } from '../../runtime/plan.ts';
import type { Health } from '../../workloads/health.ts';

/** A status as it is printed. In this output `reason` is the words for people. */
export interface Shown {
  state: State;
  reason?: string;
  fix?: string;
}

/** A status with all that follows it. It holds names and never content, so all of it may be printed. */
export interface Link extends Identity, Shown {
  role: NonNullable<Status['role']> | 'cluster';
  /** An Artifact's image, or what a workload names now. */
  value?: string;
  /** Of a workload: how its pods are doing. `state` says only what its template names. */
  pods?: Health;
  /** Of a rollout. */
  phase?: string;
  stages?: StageSummary[];
  /** What its verdict rests on. */
  evidence?: string;
  /** Set on a source that asks for a staged rollout. */
  staged?: true;
  /** The write that it waits for. */
  due?: string;
  children: Link[];
}

export function shown({ state, message, fix }: Assessment): Shown {
  return { state, reason: message, fix };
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
function finished(links: Link[], parent?: Link, above?: Link): Link[] {
  const rank = (link: Link): string =>
    `${link.role === 'rollout' ? 0 : 1 + Number(link.role === 'copy') + 2 * Number(link.role === 'cluster')}  ${link.namespace ?? ''} ${idOf(link)}`;
  return [...links]
    .sort((one, other) => (rank(one) < rank(other) ? -1 : 1))
    .map((link) => {
      const waits = parent?.state === 'behind' && link.state === 'current' && link.role !== 'rollout';
      const { children, ...own }: Link = waits
        ? { ...link, state: 'behind', reason: `it waits for its ${parent.role}` }
        : link;
      // A copy that simply follows has its source's current version.
      const version = parent?.children.find(({ role }) => role === 'version') ?? above;
      if (own.role === 'copy' && own.state === 'current' && version?.state === 'current')
        own.value ??= version.name;
      return {
        ...own,
        children: finished(children, { ...own, children }, own.role === 'cluster' ? version : undefined),
      };
    });
}

/** Joins the statuses of all plans. A ConfigMap that is both a copy and a source of versions is one link. */
export class Forest {
  private readonly links = new Map<string, Link>();
  private readonly placed = new Set<Link>();

  find(identity: Identity): Link | undefined {
    return this.links.get(idOf(identity));
  }

  /** The link of something that others follow. The first state other than `current` stays: the cause nearest to the source. */
  source({ kind, namespace, name }: Identity, status = CURRENT, role: Link['role'] = 'source'): Link {
    const link = this.find({ kind, namespace, name }) ?? {
      role,
      kind,
      namespace,
      name,
      state: 'current',
      children: [],
    };
    this.links.set(idOf(link), link);
    return link.state === 'current' ? Object.assign(link, shown(status)) : link;
  }

  /** `below` is where it goes, if not directly below its parent. Undefined if it has no part in a chain. */
  add(status: Status, below?: Link): Link | undefined {
    const { object, role, parent, value, phase, stages, evidence, state, write } = status;
    if (!role) return undefined;
    if (!parent) {
      const link = this.source(identify(object), status, role);
      if (asksForStages(object)) link.staged = true;
      return Object.assign(link, value !== undefined && { value });
    }
    const due = write && state === 'behind' ? describeWrite(write) : undefined;
    const link: Link = {
      role,
      ...identify(object),
      ...shown(status),
      value,
      phase,
      stages,
      evidence,
      due,
      children: [],
    };
    (below ?? this.source(parent)).children.push(link);
    if (role === 'copy') this.placeCopy(link);
    return link;
  }

  /** Two sources may want one name. What lies below that name belongs to the one that has it. */
  private placeCopy(copy: Link): void {
    const rival = this.find(copy);
    this.placed.add(copy);
    if (copy.state === 'current') copy.reason = undefined;
    if (copy.state === 'blocked' && rival) return;
    this.links.set(idOf(copy), copy);
    if (rival?.role === 'source') copy.children = rival.children;
  }

  get roots(): Link[] {
    return finished([...this.links.values()].filter((link) => !this.placed.has(link)));
  }
}
