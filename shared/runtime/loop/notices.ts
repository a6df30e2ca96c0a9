import { timestamp } from '../../kube/objects/conditions.ts';
import { keyOf } from '../../kube/objects/key.ts';
import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import { type Notice, uidInEvents } from '../../kube/objects/notice.ts';
import { EVENTS } from '../../kube/objects/resources.ts';
import { digest, shorten } from '../../kube/values/digest.ts';
import type { Context } from '../context.ts';

/** The label of our Kubernetes Events; its value is the reason. */
export const EVENT_LABEL = 'kube-ripple.dev/event';
const MAX_MESSAGE = 1024;

/** The cause and the fix come last, so a long message loses its middle, and each of its last lines keeps its start. */
function shortened(message: string): string {
  if (message.length <= MAX_MESSAGE) return message;
  const [first = '', ...rest] = message.split('\n');
  const end =
    rest.length > 0
      ? rest
          .slice(-3)
          .map((line) => `\n${line.slice(0, 200)}`)
          .join('')
      : first.slice(-300);
  return `${message.slice(0, MAX_MESSAGE - end.length - 5)} ... ${end}`;
}

/** The name follows from what is said about whom, so the same thing cannot be said twice. */
function eventFor({ object, reason, message, action }: Notice, type: string, occasion?: string): KubeObject {
  const { name, namespace, uid } = object.metadata;
  const stem = shorten(
    name
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .replace(/^-|-$/g, '') || 'object',
    200,
  );
  const now = timestamp(Date.now());
  return {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: {
      name: `${stem}.${digest([object.kind, name, uid, reason, message, occasion])}`,
      namespace: namespace ?? 'default',
      labels: { [EVENT_LABEL]: reason },
    },
    involvedObject: {
      apiVersion: object.apiVersion,
      kind: object.kind,
      namespace,
      name,
      uid: uidInEvents(object),
    },
    type,
    reason,
    action,
    message: shortened(message),
    source: { component: 'kube-ripple' },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}

/** What happens to a source in a member cluster is told where the source is. */
function addressed(context: Context, notice: Notice): [Context, Notice] {
  const { remote } = context;
  return remote?.sourceUids.has(notice.object.metadata.uid)
    ? [remote.hub, { ...notice, message: inMember(remote.name, notice.message) }]
    : [context, notice];
}

export const inMember = (name: string, message: string): string => `in the cluster ${name}: ${message}`;

/** Tells of a write that has happened. Losing this must not make the event come again. */
export async function announce(from: Context, said: Notice, occasion: string | undefined): Promise<void> {
  const [context, notice] = addressed(from, said);
  if (context.config.dryRun) return;
  const object = eventFor(notice, notice.warning ? 'Warning' : 'Normal', occasion);
  const outcome = await context.cluster.write({
    verb: 'create',
    resource: EVENTS,
    object,
    summary: notice.reason,
  });
  if (outcome.result !== 'written')
    context.log.debug(`no Event for ${describeObject(notice.object)}: ${outcome.message}`);
}

/** One Warning Event for a problem, however often it is met. Throws on a transient failure. */
export async function warn(context: Context, found: Notice): Promise<void> {
  const [{ cluster, config, log }, problem] = addressed(context, found);
  const object = eventFor(problem, 'Warning');
  const told = !config.dryRun && (await cluster.getMetadata(keyOf(EVENTS, object.metadata)));
  const write = { verb: 'create', resource: EVENTS, object, summary: problem.reason } as const;
  const outcome = told || config.dryRun ? undefined : await cluster.write(write);
  // Of reconciles that race to tell it, only the one that has made the Event logs it.
  const level = told || outcome?.result === 'conflict' ? 'debug' : 'warn';
  const about = describeObject(problem.object);
  log[level]({ object: about, reason: problem.reason }, `${about}: ${problem.message}`);
  if (outcome?.result === 'failed') throw new Error(`no Warning Event for ${about}: ${outcome.message}`);
}

/** The same, for a problem that ends a command. No plan finds it, so receivers are told here. */
export async function complain(context: Context, problem: Notice): Promise<void> {
  await context.reporter?.raise(context, problem);
  await warn(context, problem);
}
