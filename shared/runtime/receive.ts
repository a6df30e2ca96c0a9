import { decode } from '../events/decode.ts';
import type { Event } from '../events/event.ts';
import { InputError } from '../objects/input-error.ts';
import type { Context } from './context.ts';
import { follow } from './follow.ts';
import type { Answer, Command, EventFunction } from './ripple-function.ts';
import { senderFault } from './sender.ts';

export interface Incoming {
  /** As the framework hands it over: an event, a batch, or junk. */
  received: unknown;
  authorization?: string;
}

async function obey(context: Context, command: Command, event: Event): Promise<object | undefined> {
  try {
    return await command.run(context, event);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // Acknowledged all the same: Pub/Sub redelivers on 4xx, and the next try would end no better.
    context.log.warn({ eventId: event.id }, `${event.type} refused: ${error.message}`);
    return { error: error.message };
  }
}

/** Handles one delivery. Whatever cannot get better is acknowledged; a passing failure is thrown. */
export async function receive(
  context: Context,
  name: string,
  { follower, commands = [] }: EventFunction,
  { received, authorization }: Incoming,
): Promise<Answer> {
  const delivery = await decode(received, context.cluster);
  const orders = delivery.others.map((event) => ({
    event,
    command: commands.find((one) => one.accepts(event)),
  }));
  const fault = orders.some(({ command }) => command)
    ? senderFault(context.config, authorization)
    : undefined;
  if (fault) {
    context.log.warn(`refused: ${fault}`);
    return { status: 401, body: { error: fault } };
  }
  const unknown = orders
    .filter(({ command }) => !command)
    .map(({ event }) => `${name} has no use for ${event.type}`);
  if (!follower && delivery.changes.length + delivery.sweeps.length > 0)
    unknown.push(`${name} does not follow the cluster`);
  const [ignored, ...more] = [...delivery.unreadable, ...unknown];
  if (ignored)
    context.log.warn(
      `ignored: ${ignored.slice(0, 500)}${more.length > 0 ? ` (and ${more.length} more)` : ''}`,
    );
  const body: object = { error: delivery.unreadable[0]?.slice(0, 500) };
  for (const { event, command } of orders)
    Object.assign(body, command && (await obey(context, command, event)));
  Object.assign(body, follower && (await follow(context, name, follower, delivery)));
  return JSON.stringify(body) === '{}' ? { status: 204 } : { status: 200, body };
}
