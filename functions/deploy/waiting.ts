import type { App } from '../../shared/deploy/app/app.ts';
import { readAppRecord, RECORD_PREFIX } from '../../shared/deploy/app/record.ts';
import { pack, Stash } from '../../shared/deploy/app/stash.ts';
import { fromKept, toKept, type DeployEvent } from '../../shared/deploy/events.ts';
import type { ManifestText } from '../../shared/deploy/input/read.ts';
import { deployFromEvent } from '../../shared/deploy/one-pass.ts';
import { DEFAULT_TIMEOUT_MS, type DeployResult } from '../../shared/deploy/request.ts';
import type { Change } from '../../shared/events/change.ts';
import { formatKey } from '../../shared/kube/objects/key.ts';
import { CONFIG_MAPS, SECRETS } from '../../shared/kube/objects/resources.ts';
import { globMatcher } from '../../shared/kube/values/globs.ts';
import { messageOf } from '../../shared/kube/values/input-error.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { emptyReport, type Report, type Task } from '../../shared/runtime/loop/task.ts';
import type { Controller } from '../../shared/runtime/module.ts';

const POLL_MS = 2000;
const RETRY_MS = 15_000;
/** After its timeout, a request that only meets transient failures is given up this much later. */
const PATIENCE_MS = 3_600_000;

/**
 * Keeps a waiting request in the cluster and sets a timer for it. The timer's key holds the request's seal, so what
 * it brings back is what the sender sent, whoever else can write in the namespace.
 */
export async function comeBack(
  context: Context,
  requested: DeployEvent,
  sources: ManifestText[],
  { waitingFor = [] }: DeployResult,
): Promise<void> {
  const app = { name: requested.app, namespace: requested.namespace };
  const record = await readAppRecord(context.cluster, app);
  // With the record's time, a repeat of the request packs the same and shares the timer.
  const packed = pack(context, app, toKept({ ...requested, sentAt: record?.state.sentAt ?? 0 }, sources));
  // The request's next delivery takes the timer's place.
  if (!context.timer || !packed || !record)
    throw new Error(
      `the deploy goes on when this request comes again; it waits for ${waitingFor.join('; ')}`,
    );
  const stash = new Stash(context, app, packed.seal);
  await stash.write(packed, record.object);
  await context.timer('deploy', [{ key: stash.key, at: Date.now() + POLL_MS }], context.signal);
}

/** How long until the next pass; undefined if none is needed. */
async function resume(context: Context, app: App, seal: string): Promise<number | undefined> {
  const stash = new Stash(context, app, seal);
  const kept = fromKept(await stash.read(seal));
  if (!kept) return undefined;
  const { requested, sources } = kept;
  try {
    const answer = await deployFromEvent(context, requested, {
      sources: () => Promise.resolve(sources),
      resumes: true,
    });
    if ('status' in answer && answer.status === 'waiting') return POLL_MS;
  } catch (error) {
    // A pause can outlast the redeliveries of a timer.
    context.log.error(`${app.namespace}/${app.name} cannot go on: ${messageOf(error)}`);
    const giveUpAt = requested.sentAt + (requested.timeout ?? DEFAULT_TIMEOUT_MS) + PATIENCE_MS;
    if (Date.now() < giveUpAt) return RETRY_MS;
  }
  await stash.remove();
  return undefined;
}

function taskFor(context: Context, { group, resource, namespace = '', name = '' }: Change): Task[] {
  const [, app, seal] = /^([a-z0-9-]+)\.([0-9a-f]{32})$/.exec(name.slice(RECORD_PREFIX.length)) ?? [];
  if (!app || !seal || !name.startsWith(RECORD_PREFIX)) return [];
  if (!globMatcher(context.config.deployNamespaces)(namespace)) return [];
  const key = { group, resource, namespace, name };
  const run = async (within: Context): Promise<Report> => {
    const afterMs = await resume(within, { name: app, namespace }, seal);
    return { ...emptyReport(), requeues: afterMs ? [{ key, at: Date.now() + afterMs }] : [] };
  };
  return [{ id: formatKey(key), run }];
}

/** It watches nothing: only its own timers bring it work. */
export const controller: Controller = {
  predicates: () => [],
  unwatched: [SECRETS, CONFIG_MAPS],
  parallelDeliveries: 4,
  tasksFor: (context, changes) => Promise.resolve(changes.flatMap((change) => taskFor(context, change))),
  sweep: () => Promise.resolve([]),
};
