import { formatResource, type ResourceId } from '../../kube/objects/key.ts';
import type { KindId } from '../../kube/objects/resources.ts';
import { valueAt } from '../../kube/values/fields.ts';
import type { Context } from '../../runtime/context.ts';
import { distinctKinds, groupKind, unnamedKinds } from '../watches/dependent-kinds.ts';
import { readLearned } from '../watches/learned-kinds.ts';
import { kindIdOf, type Watch } from '../watches/watches.ts';

/** How soon a change of our role is noticed. */
const RIGHTS_MS = 10_000;

const readRights = (): Map<string, { until: number; allowed: boolean }> => new Map();

/** Adds to each watch the kinds that its playbook has been seen to make, as far as we may read them. */
export class LearnedWatches {
  constructor(private readonly written: Watch[]) {}

  async current(context: Context): Promise<Watch[]> {
    const learns = (watch: Watch): boolean => !watch.sink && watch.watchDependentResources;
    const learned = this.written.some(learns) ? await readLearned(context) : {};
    return Promise.all(
      this.written.map((watch) =>
        this.extend(context, watch, learns(watch) ? (learned[groupKind(watch)] ?? []) : []),
      ),
    );
  }

  /** The kinds that a feed must add to those that the watches name. */
  async kinds(context: Context): Promise<KindId[]> {
    const extended = await this.current(context);
    return distinctKinds(
      extended.flatMap(({ dependents }, index) =>
        dependents.slice(this.written[index]?.dependents.length).map(kindIdOf),
      ),
    );
  }

  private async extend(context: Context, watch: Watch, learned: KindId[]): Promise<Watch> {
    const [dependents, unreadable] = [[...watch.dependents], [] as string[]];
    for (const kind of unnamedKinds(watch, learned)) {
      const resource = await context.cluster.resolve(kind);
      if (!resource) continue;
      const version = kind.apiVersion.split('/').at(-1) ?? '';
      if (await this.mayRead(context, resource))
        dependents.push({ group: resource.group, version, kind: kind.kind });
      else unreadable.push(formatResource(resource));
    }
    return { ...watch, dependents, unreadable };
  }

  /** Asked first, since one forbidden list would fail the sweep of every owner. */
  private async mayRead({ member, signal }: Context, id: ResourceId): Promise<boolean> {
    const rights = member.cache(readRights);
    const known = rights.get(formatResource(id));
    if (known && known.until > Date.now()) return known.allowed;
    const reviews = ['get', 'list'].map((verb) =>
      member.live.transport.send({
        method: 'POST',
        path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
        body: { spec: { resourceAttributes: { verb, group: id.group, resource: id.resource } } },
        signal,
      }),
    );
    const allowed = (await Promise.all(reviews)).every(
      (review) => valueAt(review, ['status', 'allowed']) === true,
    );
    rights.set(formatResource(id), { until: Date.now() + RIGHTS_MS, allowed });
    return allowed;
  }
}
