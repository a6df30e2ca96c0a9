import { messageOf } from '../../../shared/kube/values/input-error.ts';

export interface Finding {
  check: string;
  result: 'ok' | 'skipped' | 'warning' | 'failed';
  message: string;
  fix?: string;
  /** How long a function took to answer the probe. */
  milliseconds?: number;
}

export type Result = Omit<Finding, 'check'>;

/** A check that throws has failed, and the others still run. */
export async function runCheck(check: string, work: () => Promise<Result | Result[]>): Promise<Finding[]> {
  const results = await work().catch((error: unknown): Result => ({
    result: 'failed',
    message: messageOf(error),
  }));
  return [results].flat().map((result) => ({ check, ...result }));
}
