import pLimit from 'p-limit';
import type { Change } from '../../shared/events/change.ts';
import { formatKey, keyOf, sameResource, type Key } from '../../shared/kube/objects/key.ts';
import { NAMESPACES, type ApiResource } from '../../shared/kube/objects/resources.ts';
import { messageOf } from '../../shared/kube/values/input-error.ts';
import { OwnerFinder, watchedId, type Watched } from '../../shared/operators/owners/finder.ts';
import { isInScope } from '../../shared/operators/owners/state.ts';
import type { Hint } from '../../shared/operators/requeue/cause-plan.ts';
import { LearnedWatches } from '../../shared/operators/requeue/learned-watches.ts';
import { OwnerQueue } from '../../shared/operators/requeue/owner-queue.ts';
import { listOwners, sweep, type ListedOwner } from '../../shared/operators/requeue/sweep.ts';
import { sinkLanes } from '../../shared/operators/requeue/wake.ts';
import { mergeWake, Wakes } from '../../shared/operators/requeue/wakes.ts';
import { loadWatches, type Watch } from '../../shared/operators/watches/watches.ts';
import type { Context } from '../../shared/runtime/context.ts';
import type { Log } from '../../shared/runtime/log.ts';
import { emptyReport, type Task } from '../../shared/runtime/loop/task.ts';
import type { RippleFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { learnedPredicates, predicatesOf, RESUMED } from './predicates.ts';

function verbOf({ verb, subresource, paths }: Change): Hint['verb'] {
  if (verb === 'delete') return verb;
  return verb === 'update' && (subresource !== 'status' || paths) ? verb : 'compare';
}

/** Works out which owners the changes of one delivery concern. */
class ChangeMapper {
  readonly wakes: Wakes;
  /** The namespaces whose owners must be compared with their records in full. Undefined: all. */
  readonly toSweep = new Set<string | undefined>();
  private readonly finder: OwnerFinder;
  private owners?: Promise<ListedOwner[]>;

  constructor(
    private readonly context: Context,
    watches: Watch[],
  ) {
    this.wakes = new Wakes(watches);
    this.finder = new OwnerFinder(context, watches);
  }

  async take(change: Change): Promise<void> {
    const { name, namespace, verb } = change;
    const mayResume = sameResource(change, NAMESPACES) && verb === 'update' && !change.subresource;
    if (mayResume) this.toSweep.add(name);
    await this.asOwner(change);
    const resource = (await this.finder.dependentResources()).find((one) => sameResource(one, change));
    if (!resource || verb === 'tick') return;
    if (name === undefined) {
      if (verb !== 'create') this.toSweep.add(undefined);
      return;
    }
    const key = keyOf(resource, { name, namespace: resource.namespaced ? namespace : undefined });
    await this.asDependent(change, resource, key);
  }

  private async asOwner(change: Change): Promise<void> {
    const { name, verb, uid } = change;
    for (const watch of this.finder.watches.filter(({ group }) => group === change.group)) {
      const resource = await this.finder.resolve({ apiVersion: watch.apiVersion, kind: watch.kind });
      if (!resource || !sameResource(resource, change) || change.subresource === 'status') continue;
      const namespace = resource.namespaced ? change.namespace : undefined;
      if (name === undefined || change.paths?.includes(RESUMED)) this.toSweep.add(namespace);
      if (name === undefined) continue;
      const wake = this.wakes.add(
        { watch, key: keyOf(resource, { name, namespace }) },
        verb === 'tick' ? verb : 'owner',
      );
      if (verb === 'delete') wake.deletion = { uid };
    }
  }

  private async asDependent(change: Change, resource: ApiResource, key: Key): Promise<void> {
    const hint: Hint = { key, kind: resource, verb: verbOf(change), uid: change.uid, paths: change.paths };
    const told = change.ownerReferences !== undefined && change.annotations !== undefined;
    const live = told ? undefined : await this.context.cluster.getMetadata(key);
    const ownerships = [change, change.previous, live?.metadata].flatMap((ownership) => ownership ?? []);
    const found = await Promise.all(
      ownerships.map((one) => this.finder.ownersOf(resource, one, key.namespace)),
    );
    for (const owner of found.flat()) this.wakes.hint(owner, hint);
    if (told || change.verb !== 'delete') return;
    const sure = new Set(found.flat().map(watchedId));
    const guesses = await this.possibleOwners(resource, key, sure.size === 0 && !change.ownerReferences);
    for (const owner of guesses.filter((one) => !sure.has(watchedId(one))))
      this.wakes.hint(owner, { ...hint, verb: 'guess' });
  }

  /** Those whose record names the deleted object. Failing that, those that it could have belonged to. */
  private async possibleOwners(resource: ApiResource, key: Key, mayGuess: boolean): Promise<Watched[]> {
    const listed = await (this.owners ??= listOwners(this.context, this.finder));
    const owners = listed.filter((owner) => this.finder.follows(owner, resource));
    const recorded = owners.filter(({ record }) => record?.dependents[formatKey(key)]);
    if (recorded.length > 0 || !mayGuess) return recorded;
    return owners.filter(
      ({ key: { namespace }, record }) =>
        !record || !namespace || !key.namespace || namespace === key.namespace,
    );
  }
}

const ownerQueue = (): OwnerQueue => new OwnerQueue();

async function tasksFor(context: Context, watches: Watch[], changes: Change[]): Promise<Task[]> {
  const mapper = new ChangeMapper(context, watches);
  const failures: string[] = [];
  await pLimit(context.config.concurrency).map(changes, (change) =>
    mapper.take(change).catch((error: unknown) => failures.push(`${formatKey(change)}: ${messageOf(error)}`)),
  );
  const { toSweep, wakes } = mapper;
  const swept =
    toSweep.size === 0 ? [] : await sweep(context, watches, toSweep.size > 1 ? undefined : [...toSweep][0]);
  for (const owner of swept) mergeWake(wakes.add(owner, 'owner'), { ...owner, occasions: new Set() });
  // One change that cannot be read makes the delivery come again, but does not stop the others.
  const unread = { id: 'changes', run: () => Promise.resolve({ ...emptyReport(), failures }) };
  const ours = wakes.all.filter(({ key }) => isInScope(context.config, key));
  return [...ours.map((wake) => context.member.cache(ownerQueue).taskFor(wake)), unread];
}

/** Turns changes to owners and their dependents into reconcile requests. Needs no playbook on its disk. */
export function create(config: Config, log: Log): RippleFunction {
  const { watches, warnings } = loadWatches(config);
  for (const warning of warnings) log.warn(warning);

  const learned = new LearnedWatches(watches);
  return {
    slow: () => sinkLanes.slow,
    controller: {
      predicates: () => predicatesOf(watches, config),
      learned: {
        kinds: (context) => learned.kinds(context),
        predicates: (kind) => learnedPredicates(watches, config, kind),
      },
      // A delivery lasts as long as the playbooks that it starts, and must not hold up other owners.
      parallelDeliveries: 16,
      tasksFor: async (context, changes) => tasksFor(context, await learned.current(context), changes),
      sweep: async (context, namespace) =>
        (await sweep(context, await learned.current(context), namespace)).map((wake) =>
          context.member.cache(ownerQueue).taskFor(wake),
        ),
    },
  };
}
