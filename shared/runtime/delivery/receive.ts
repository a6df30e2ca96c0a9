import { createHash, timingSafeEqual } from 'node:crypto';
import { PUBSUB_MESSAGE, type Event } from '../../events/event.ts';
import { decode } from '../../events/in/decode.ts';
import { isTopic } from '../../events/out/destination.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { InputError } from '../../kube/values/input-error.ts';
import type { Context } from '../context.ts';
import type { Answer, Command, EventFunction } from '../module.ts';
import type { Config } from '../settings/config.ts';
import { follow } from './follow.ts';

function hash(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

/** Takes constant time. */
export function isSameSecret(presented: string, wanted: string): boolean {
  return timingSafeEqual(hash(presented), hash(wanted));
}

/** Why a caller may not give commands, or undefined if it may. */
export function senderFault(
  config: Pick<Config, 'token' | 'trustPlatform'>,
  authorization: string | undefined,
): string | undefined {
  if (config.trustPlatform) return undefined;
  if (!config.token) return 'no token is configured, so commands and webhooks are refused; set RIPPLE_TOKEN';
  const presented = /^Bearer +(.*)$/i.exec(authorization ?? '')?.[1] ?? '';
  return isSameSecret(presented, config.token)
    ? undefined
    : 'the token is missing or wrong; send "Authorization: Bearer <token>"';
}

export interface Incoming {
  /** As the framework hands it over: an event, a batch, or junk. */
  received: unknown;
  authorization?: string;
}

async function runCommand(context: Context, command: Command, event: Event): Promise<object | undefined> {
  const fault = (await import('../../events/in/specification.ts')).specificationFault(event);
  try {
    if (fault) throw new InputError(`it is not a valid CloudEvent: ${fault}`);
    return await command.run(context, event);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // Acknowledged all the same: Pub/Sub redelivers on 4xx, and the next try would end no better.
    context.log.warn({ eventId: event.id }, `${event.type} refused: ${error.message}`);
    return { error: error.message };
  }
}

/** A push subscription may send no envelope, but then our own address is a topic. */
function cameByPubSub({ deliverTo = '' }: Config, received: unknown): boolean {
  return stringAt(received, ['type']) === PUBSUB_MESSAGE || isTopic(deliverTo);
}

function warnOfIgnored({ log }: Context, [first, ...more]: string[]): void {
  if (first)
    log.warn(`ignored: ${first.slice(0, 500)}${more.length > 0 ? ` (and ${more.length} more)` : ''}`);
}

/** Handles one delivery. Whatever cannot get better is acknowledged; a transient failure is thrown. */
export async function receive(
  context: Context,
  name: string,
  { controller, commands = [] }: EventFunction,
  { received, authorization }: Incoming,
): Promise<Answer> {
  const delivery = await decode(received, context.cluster);
  delivery.byPubSub = cameByPubSub(context.config, received);
  const requests = delivery.others.map((event) => ({
    event,
    command: commands.find((one) => one.accepts(event)),
  }));
  const fault = requests.some(({ command }) => command)
    ? senderFault(context.config, authorization)
    : undefined;
  if (fault) {
    context.log.warn(`refused: ${fault}`);
    return { status: 401, body: { error: fault } };
  }
  const unknown = requests
    .filter(({ command }) => !command)
    .map(({ event }) => `${name} has no use for ${event.type}`);
  if (!controller && delivery.changes.length + delivery.sweeps.length > 0)
    unknown.push(`${name} does not follow the cluster`);
  warnOfIgnored(context, [...delivery.unreadable, ...unknown]);
  const body: object = { error: delivery.unreadable[0]?.slice(0, 500) };
  for (const { event, command } of requests)
    Object.assign(body, command && (await runCommand(context, command, event)));
  // The forwarder sets its timers from our answer.
  const timer = delivery.senderKeepsTimers ? () => undefined : context.timer;
  Object.assign(
    body,
    controller &&
      (await follow(
        { ...context, timer, forwarded: delivery.senderKeepsTimers },
        name,
        controller,
        delivery,
      )),
  );
  return JSON.stringify(body) === '{}' ? { status: 204 } : { status: 200, body };
}
