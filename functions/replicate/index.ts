import pLimit from 'p-limit';
import type { Change } from '../../shared/events/change.ts';
import { formatKey, keyOf, sameResource, type Key } from '../../shared/objects/key.ts';
import { configResources, NAMESPACES, REPLICATED_CONFIG_MAPS } from '../../shared/objects/resources.ts';
import { Agenda } from '../../shared/replication/agenda.ts';
import { pulling, pushing } from '../../shared/replication/concerns.ts';
import { addEverything, addNamespaces, surveyReplication } from '../../shared/replication/survey.ts';
import type { Config } from '../../shared/runtime/config.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { reconcile } from '../../shared/runtime/reconcile.ts';
import type { RippleFunction } from '../../shared/runtime/ripple-function.ts';
import { reconcileTask, type Task } from '../../shared/runtime/task.ts';
import { ConfigChanges } from './config-changes.ts';
import { replicationInterests } from './interests.ts';

/** Each may hold every namespace in memory. */
const SOURCES_AT_ONCE = 4;

function tasksOf({ pushes, pulls }: Agenda): Task[] {
  const limit = pLimit(SOURCES_AT_ONCE);
  return [
    ...pushes.map((push): Task => ({
      id: formatKey(push.source),
      run: (context) => limit(() => reconcile(context, pushing, push)),
    })),
    ...pulls.map((key) => reconcileTask(`${formatKey(key)} pull`, pulling, key)),
  ];
}

function isNamed(change: Change): change is Change & Key {
  return change.name !== undefined;
}

async function tasksFor(context: Context, all: Change[]): Promise<Task[]> {
  const agenda = new Agenda(context);
  const changes = all.filter(({ subresource }) => subresource !== 'status');
  const named = changes.filter(isNamed);
  const unnamed = changes.filter((change) => change.name === undefined);
  for (const namespace of new Set(unnamed.map((change) => change.namespace)))
    await addEverything(context, agenda, namespace);
  for (const { name } of named.filter((change) => sameResource(change, REPLICATED_CONFIG_MAPS)))
    agenda.push(keyOf(REPLICATED_CONFIG_MAPS, { name }));
  const namespaces = new Set(
    named.filter((change) => sameResource(change, NAMESPACES)).map(({ name }) => name),
  );
  if (namespaces.size > 0) await addNamespaces(context, agenda, [...namespaces]);
  for (const resource of configResources(context.config)) {
    const ofKind = named.filter((change) => sameResource(change, resource));
    await new ConfigChanges(context, agenda, resource).add(ofKind);
  }
  return tasksOf(agenda);
}

export function create(config: Config): RippleFunction {
  return {
    follower: {
      interests: replicationInterests(config),
      // Changes that arrive during a fan-out gather into one batch, which a few lists answer.
      parallelDeliveries: 1,
      tasksFor,
      sweep: async (context, namespace) => tasksOf(await surveyReplication(context, namespace)),
    },
  };
}
