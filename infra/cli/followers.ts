import { InvalidArgumentError } from 'commander';
import { FOLLOWER_NAMES, type FunctionName } from '../../functions/catalog.ts';
import { parseList } from '../../shared/objects/metadata.ts';

/** A comma list of functions that follow the cluster, put in the order that a change ripples. */
export function parseFollowers(text: string): FunctionName[] {
  const asked = new Set(parseList(text));
  const names = FOLLOWER_NAMES.filter((name) => asked.has(name));
  if (names.length > 0 && names.length === asked.size) return names;
  throw new InvalidArgumentError(`Choose from ${FOLLOWER_NAMES.join(', ')}.`);
}
