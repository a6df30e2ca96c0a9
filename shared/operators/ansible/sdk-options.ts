import { split } from 'shlex';
import { InputError } from '../../kube/values/input-error.ts';
import type { Log } from '../../runtime/log.ts';
import type { Watch } from '../watches/watches.ts';

const MAX_VERBOSITY = 7;

/** The whole number in one of the operator SDK's variables for a kind, such as `ANSIBLE_VERBOSITY_AWX_AWX_ANSIBLE_COM`. */
function forKind(
  prefix: string,
  { kind, group }: Watch,
  [least, most]: [number, number],
  log: Log,
): number | undefined {
  const name = `${prefix}_${kind}_${group}`.replaceAll('.', '_').toUpperCase();
  const written = process.env[name]?.trim();
  if (!written) return undefined;
  if (/^\d+$/.test(written) && Number(written) >= least && Number(written) <= most) return Number(written);
  // The SDK starts all the same.
  log.warn(`${name} is ignored: it must be a whole number from ${least} to ${most}, not "${written}"`);
  return undefined;
}

export function verbosityOf(watch: Watch, log: Log): number {
  return forKind('ANSIBLE_VERBOSITY', watch, [0, MAX_VERBOSITY], log) ?? 0;
}

export function concurrencyOf(watch: Watch, log: Log): number | undefined {
  const range: [number, number] = [1, 10_000];
  return forKind('MAX_CONCURRENT_RECONCILES', watch, range, log) ?? forKind('WORKER', watch, range, log);
}

export function verbosityFlags(verbosity: number): string[] {
  return verbosity > 0 ? [`-${'v'.repeat(Math.min(verbosity, MAX_VERBOSITY))}`] : [];
}

/** Splits `ansibleArgs` into words as a shell would, and expands nothing. */
export function splitArguments(text = ''): string[] {
  try {
    return split(text);
  } catch {
    throw new InputError('ansibleArgs: a quote is never closed', 'close it, or put a backslash before it');
  }
}
