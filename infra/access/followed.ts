import { createFunctions } from '../../functions/catalog.ts';
import type { Interest } from '../../shared/events/interest.ts';
import { formatResource } from '../../shared/objects/key.ts';
import { knownResource } from '../../shared/objects/resources.ts';
import { loadConfig } from '../../shared/runtime/load-config.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { followerOf } from '../../shared/runtime/ripple-function.ts';
import type { Placeholder } from './grants.ts';

/** A kind whose changes a function needs. A placeholder has an empty `apiVersion` and `kind`. */
export interface Followed {
  resource: string;
  apiVersion: string;
  kind: string;
}

const GROUP = 'placeholder.invalid';

/** Settings with a made-up kind wherever users may name their own, to see where those turn up. */
export const PROBE_SETTINGS = {
  referrers: [`referrers.${GROUP}`],
};

function describe({ resource: id }: Interest): Followed {
  const known = knownResource(id);
  if (known) return { resource: formatResource(known), apiVersion: known.apiVersion, kind: known.kind };
  if ('resource' in id && id.group === GROUP) return placeholder(`$${id.resource}`);
  if ('kind' in id && id.apiVersion.startsWith(GROUP)) return placeholder('$owners' satisfies Placeholder);
  throw new Error(
    `${JSON.stringify(id)} is followed by default, so define it in shared/objects/resources.ts`,
  );
}

function placeholder(resource: string): Followed {
  return { resource, apiVersion: '', kind: '' };
}

/** Asks the functions themselves, so that sink filters and the forwarder's role cannot fall behind them. */
export async function followedKinds(): Promise<Record<string, Followed[]>> {
  const config = loadConfig({ env: {}, flags: PROBE_SETTINGS });
  const functions = await createFunctions({ config, log: createLog(config) });
  const followed: Record<string, Followed[]> = {};
  for (const [name, definition] of functions) {
    const kinds = followerOf(definition)?.interests.map(describe) ?? [];
    followed[name] = [...new Map(kinds.map((kind) => [kind.resource, kind])).values()];
  }
  return followed;
}
