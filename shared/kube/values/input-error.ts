import type * as z from 'zod';
import { formatPath } from './fields.ts';

/** What is wrong, and what mends it. */
export interface Fault {
  message: string;
  fix?: string;
}

/** A fault as one line of text. */
export function sentence({ message, fix }: Partial<Fault>): string {
  return [message, fix].filter(Boolean).join('; ');
}

/** The user's input is at fault. Trying again cannot help; the message says what can. */
export class InputError extends Error {
  override readonly name = 'InputError';
  readonly fault: Fault;

  constructor(message: string, fix?: string) {
    super(sentence({ message, fix }));
    this.fault = { message, fix };
  }

  /** The same fault, with the place where it was found in front. */
  at(place: string): InputError {
    return new InputError(`${place}: ${this.fault.message}`, this.fault.fix);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function describeIssues(error: z.ZodError): string {
  const describe = ({ path, message }: z.core.$ZodIssue): string =>
    path.length > 0 ? `${formatPath(path)}: ${message}` : message;
  return error.issues.slice(0, 10).map(describe).join('; ');
}

/** Validates outside input. The error names `origin` (a file, an object, an event) and each bad field. */
export function parseInput<Parsed>(schema: z.ZodType<Parsed>, value: unknown, origin: string): Parsed {
  const result = schema.safeParse(value);
  if (!result.success) throw new InputError(`${origin}: ${describeIssues(result.error)}`);
  return result.data;
}

/** Hands back an InputError as a value, for a plan to report. */
export function orFault<Value>(read: () => Value): Value | InputError {
  try {
    return read();
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
}
