import pLimit, { type LimitFunction } from 'p-limit';
import { KindChanges } from '../../shared/copies/discovery/changes.ts';
import { addEverything, addNamespaces, surveyReplication } from '../../shared/copies/discovery/survey.ts';
import { WorkList } from '../../shared/copies/discovery/work-list.ts';
import { pulling, pushing } from '../../shared/copies/observe.ts';
import { copiedResources } from '../../shared/copies/policy.ts';
import type { Change } from '../../shared/events/change.ts';
import { formatKey, type Key, keyOf, sameResource } from '../../shared/kube/objects/key.ts';
import { NAMESPACES, REPLICATED_CONFIG_MAPS, STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import { messageOf } from '../../shared/kube/values/input-error.ts';
import { mayNameMember } from '../../shared/members/fleet.ts';
import { isMemberState, type Context } from '../../shared/runtime/context.ts';
import { reconcileTask } from '../../shared/runtime/loop/reconcile.ts';
import { emptyReport, type Task } from '../../shared/runtime/loop/task.ts';
import type { RippleFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { checkInstallation, publishSettings } from '../../shared/runtime/settings/published.ts';
import { readSourcesOfRollout } from '../../shared/sources/stages/record.ts';
import { replicationPredicates } from './predicates.ts';

/** Each may hold every namespace in memory. */
const SOURCES_AT_ONCE = 4;
const sourceTurns = (): Map<string, LimitFunction> => new Map();

/** The forwarder goes on beside a slow delivery. Two fan-outs of one source would only lose races to each other. */
function inTurn(task: Task): Task {
  return {
    id: task.id,
    async run(context) {
      if (!context.forwarded) return task.run(context);
      const turns = context.member.cache(sourceTurns);
      const turn = turns.get(task.id) ?? pLimit(1);
      turns.set(task.id, turn);
      const report = await turn(() => task.run(context));
      if (turn.activeCount + turn.pendingCount === 0) turns.delete(task.id);
      return report;
    },
  };
}

function tasksOf({ pushes, pulls }: WorkList): Task[] {
  return [
    ...pushes.map((scope) => inTurn(reconcileTask(formatKey(scope.source), pushing, scope))),
    ...pulls.map((key) => reconcileTask(`${formatKey(key)} pull`, pulling, key)),
  ];
}

/** Loaded on demand, since most installations have no members. */
const loadFleet = (): Promise<typeof import('../../shared/fleet/serve.ts')> =>
  import('../../shared/fleet/serve.ts');

/** It sorts first, so that no member waits for the hub's own copies. */
function fleetTasks(sources: Key[], changed: Key[] = []): Task[] {
  const run: Task['run'] = async (context) => (await loadFleet()).serveFleet(context, sources, changed);
  return sources.length + changed.length > 0 ? [{ id: '(members)', run }] : [];
}

async function sweep(context: Context, namespace?: string): Promise<Task[]> {
  const work = await surveyReplication(context, namespace);
  if (namespace) return [...tasksOf(work), ...fleetTasks(work.toMembers)];
  const members = await (
    await loadFleet()
  )
    .fleetSweep(context, work.toMembers)
    .catch((error: unknown): Task[] => [
      { id: '(members)', run: () => Promise.resolve({ ...emptyReport(), failures: [messageOf(error)] }) },
    ]);
  return [...tasksOf(work), ...members];
}

function isNamed(change: Change): change is Change & Key {
  return change.name !== undefined;
}

async function tasksFor(context: Context, all: Change[]): Promise<Task[]> {
  const work = new WorkList(context);
  const changes = all.filter(({ subresource }) => subresource !== 'status');
  // A change to a rollout is one to its source.
  const resolved = changes.filter(isNamed).map(async (change): Promise<(Change & Key)[]> => {
    if (!sameResource(change, STAGED_ROLLOUTS)) return [change];
    return (await readSourcesOfRollout(context.cluster, change)).map((source) => ({
      verb: 'update',
      ...source,
    }));
  });
  const named = (await Promise.all(resolved)).flat();
  const unnamed = changes.filter((change) => change.name === undefined);
  for (const namespace of new Set(unnamed.map((change) => change.namespace)))
    await addEverything(context, work, namespace);
  for (const { name } of named.filter((change) => sameResource(change, REPLICATED_CONFIG_MAPS))) {
    const key = keyOf(REPLICATED_CONFIG_MAPS, { name });
    work.source(key, await context.cluster.getMetadata(key));
  }
  const namespaces = new Set(
    named.filter((change) => sameResource(change, NAMESPACES)).map(({ name }) => name),
  );
  if (namespaces.size > 0) await addNamespaces(context, work, [...namespaces]);
  for (const resource of copiedResources(context.config)) {
    const ofKind = named.filter(
      (change) => sameResource(change, resource) && !isMemberState(context.config, change),
    );
    await new KindChanges(context, work, resource).add(ofKind);
  }
  const ofMembers = named.filter((change) => mayNameMember(context.config, change));
  return [...tasksOf(work), ...fleetTasks(work.toMembers, ofMembers)];
}

export function create(config: Config): RippleFunction {
  return {
    controller: {
      predicates: () => replicationPredicates(config),
      // Changes that arrive during a fan-out gather into one batch, which a few lists answer.
      parallelDeliveries: 1,
      concurrency: SOURCES_AT_ONCE,
      onFirstSweep: publishSettings,
      mayAct: (context, isSweep) => checkInstallation(context, isSweep, isSweep),
      tasksFor,
      sweep,
    },
  };
}
