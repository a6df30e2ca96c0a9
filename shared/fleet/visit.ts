// One member's part of the work: the copier, and then what `version` and `bind` do after its writes. Nothing there sends events.
import { binding } from '../binding/observe.ts';
import { homeInHub, isHubLabel, originOf, otherHubOf, sourceKey } from '../copies/marks.ts';
import { copiedResource } from '../copies/observe.ts';
import { copiedResources } from '../copies/policy.ts';
import type { CopyStatus } from '../copies/problems.ts';
import { unlessForbidden } from '../kube/client/http/api-error.ts';
import { ListedCluster, Listings } from '../kube/client/listed-cluster.ts';
import { formatKey, keyOf, sameResource, type Key } from '../kube/objects/key.ts';
import { annotation, COPY_FROM } from '../kube/objects/metadata.ts';
import { ARTIFACTS } from '../kube/objects/resources.ts';
import { servedFromWithin, type MemberContext } from '../members/reach.ts';
import type { Context } from '../runtime/context.ts';
import { reconcile, reconcileTask } from '../runtime/loop/reconcile.ts';
import { mergeReports, runTasks, type Report, type Task } from '../runtime/loop/task.ts';
import { statusTask } from '../sources/artifacts/observe.ts';
import { WAIT_REASONS } from '../sources/stages/group.ts';
import { versioning } from '../sources/versions/concern.ts';
import { VERSION_OF } from '../sources/versions/scheme.ts';
import { readVersion, VERSION_FROM } from '../sources/versions/version.ts';
import { pushingToMember } from './copier.ts';

/** How one source stands in a member after a visit. */
export interface Served {
  key: Key;
  copies: CopyStatus[];
}

export interface Visited {
  report: Report;
  served: Served[];
}

const COPY_IS_THERE = ['InSync', 'Waiting', 'Paused', 'StillRead', 'Orphaned', ...WAIT_REASONS];

/** What the hub has left in a member: the sources that have copies there, and by namespace, the copies and what has versions. */
export async function findOurs({
  cluster,
  config,
  remote,
  allows,
}: MemberContext): Promise<{ sources: Key[]; copies: Key[] }> {
  const found: { sources: Key[]; copies: Key[] } = { sources: [], copies: [] };
  for (const resource of copiedResources(config)) {
    // A member that Argo CD has named may lack our CRDs, and our rights to them.
    const listed = cluster.listMetadata(resource).catch(resource === ARTIFACTS ? unlessForbidden : undefined);
    for (const object of (await listed) ?? []) {
      const { namespace, name } = object.metadata;
      const home = otherHubOf(object, remote) ? undefined : homeInHub(originOf(object));
      const version = isHubLabel(annotation(object, VERSION_FROM)) ? readVersion(object) : undefined;
      if (!allows(namespace) || !(home ?? version)) continue;
      found.copies.push(keyOf(resource, { namespace, name: version?.sourceName ?? name }));
      if (home) found.sources.push(sourceKey(resource, home, name));
    }
  }
  // A source that we may not read is not taken for gone.
  return { ...found, sources: found.sources.filter(({ namespace }) => remote.hub.allows(namespace)) };
}

class Visit {
  private readonly listings: Listings;
  /** Here the lists are out of date. */
  private readonly written = new Set<string | undefined>();
  private readonly copies: Key[] = [];
  private readonly served: Served[] = [];

  constructor(
    private readonly context: MemberContext,
    private readonly isWhole: boolean,
  ) {
    this.listings = new Listings(context.cluster, [COPY_FROM, VERSION_OF]);
  }

  async run(sources: Key[]): Promise<Visited> {
    const { context, copies, served } = this;
    const ours = this.isWhole
      ? await findOurs({ ...context, cluster: new ListedCluster(this.listings) })
      : undefined;
    copies.push(...(ours?.copies ?? []));
    const copying = [...sources, ...(ours?.sources ?? [])].map((key) => ({
      id: formatKey(key),
      run: () => this.copy(key),
    }));
    // All copies first, so that a workload gets the values of a group in one roll.
    const copied = await runTasks(context, copying, { concurrency: 4 });
    if (copies.length === 0) return { report: copied, served };
    const isTheirs = await servedFromWithin(context);
    const following = [...new Set(copies.map(({ namespace = '' }) => namespace))]
      .filter((namespace) => !isTheirs(namespace))
      .map((namespace) => ({ id: `namespaces/${namespace}`, run: () => this.follow(namespace) }));
    return { report: mergeReports([copied, await runTasks(context, following)]), served };
  }

  private reading(isLive: boolean): Context {
    return isLive ? this.context : { ...this.context, cluster: new ListedCluster(this.listings) };
  }

  private async copy(key: Key): Promise<Report> {
    const served: Served = { key, copies: [] };
    const plan: typeof pushingToMember.plan = (observed, failed) => {
      const planned = pushingToMember.plan(observed, failed);
      served.copies = planned.copies;
      for (const { object } of planned.writes) this.written.add(object.metadata.namespace);
      return planned;
    };
    const report = await reconcile(
      this.reading(!this.isWhole),
      { ...pushingToMember, plan },
      { source: key },
    );
    for (const { namespace, reason } of served.copies)
      if (COPY_IS_THERE.includes(reason))
        this.copies.push(keyOf(copiedResource(key), { namespace, name: key.name }));
    this.served.push(served);
    return report;
  }

  /** Also where no copy was written: an earlier visit may have ended between the two. */
  private async follow(namespace: string): Promise<Report> {
    const keys = this.copies.filter((key) => key.namespace === namespace);
    const config = keys.filter((key) => !sameResource(key, ARTIFACTS));
    const reports: Report[] = [];
    const step = async (tasks: Task[]): Promise<boolean> => {
      const own = tasks.map((task) => ({
        ...task,
        run: () => task.run(this.reading(this.written.has(namespace))),
      }));
      const report = await runTasks(this.context, own);
      reports.push(report);
      if (report.written.length > 0) this.written.add(namespace);
      return report.written.length > 0;
    };
    const images = config.length < keys.length ? [statusTask(namespace)] : [];
    await step([...config.map((key) => reconcileTask(formatKey(key), versioning, key)), ...images]);
    const scope = { namespace, config: this.isWhole || images.length > 0 ? undefined : config };
    if (await step([reconcileTask('bind', binding, scope)])) await step(images);
    return mergeReports(reports);
  }
}

/** `isWhole`: also mend drift, and see to what sources that are gone have left. */
export function visit(context: MemberContext, sources: Key[], isWhole: boolean): Promise<Visited> {
  return new Visit(context, isWhole).run(sources);
}
