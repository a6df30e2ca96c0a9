import type { Change } from '../events/change.ts';
import type { Event } from '../events/event.ts';
import type { Interest } from '../events/interest.ts';
import type { Context } from './context.ts';
import type { Task } from './task.ts';

/** The half of a function that follows the cluster. */
export interface Follower {
  interests: Interest[];
  /** How many deliveries the forwarder keeps in flight. With 1, changes gather into larger batches. */
  parallelDeliveries: number;
  /** Which work these changes mean. Gets only changes to the kinds in `interests`, some without a name. */
  tasksFor(context: Context, changes: Change[]): Promise<Task[]>;
  /** All work there could be, orphans included; in one namespace, if given. */
  sweep(context: Context, namespace?: string): Promise<Task[]>;
}

/**
 * An event that carries its own instruction, so its sender must be known. `run` throws an InputError for a
 * lasting fault and anything else for a passing one. What it returns is the HTTP answer.
 */
export interface Command {
  accepts(event: Event): boolean;
  run(context: Context, event: Event): Promise<object | undefined>;
}

/** A function that CloudEvents trigger. */
export interface EventFunction {
  follower?: Follower;
  commands?: Command[];
}

export interface WebhookRequest {
  path: string;
  headers: Record<string, string | string[] | undefined>;
  /** Parsed JSON; undefined if it is not JSON. */
  body: unknown;
}

export interface Answer {
  status: number;
  body?: object;
}

/** A function that another system calls in its own format. */
export interface WebhookFunction {
  /** Whether callers must present the token. */
  needsSender: boolean;
  answer(context: Context, request: WebhookRequest): Promise<Answer>;
}

/** Each `functions/NAME/index.ts` exports `create(config, log)`, which checks its settings and returns this. */
export type RippleFunction = EventFunction | WebhookFunction;

export function followerOf(definition: RippleFunction): Follower | undefined {
  return 'answer' in definition ? undefined : definition.follower;
}
