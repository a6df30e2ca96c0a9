import type * as z from 'zod';
import { formatPath } from './fields.ts';

/** The user's input is at fault. Trying again cannot help; the message says what can. */
export class InputError extends Error {
  override readonly name = 'InputError';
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
