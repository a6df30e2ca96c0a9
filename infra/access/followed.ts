import { createFunctions } from '../../functions/catalog.ts';
import type { Interest } from '../../shared/events/interest.ts';
import { formatResource } from '../../shared/objects/key.ts';
import { identifies, knownResource } from '../../shared/objects/resources.ts';
import { DEFAULT_DEPENDENTS } from '../../shared/ownership/dependent-kinds.ts';
import { loadConfig } from '../../shared/runtime/load-config.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { followerOf } from '../../shared/runtime/ripple-function.ts';

/** A kind whose changes a function needs. A placeholder has an empty `apiVersion` and `kind`. */
export interface Followed {
  resource: string;
  apiVersion: string;
  kind: string;
}

const group = 'placeholder.invalid';

/** Wherever users may name kinds of their own, a made-up one that is named after its placeholder. */
const PROBE_SETTINGS = {
  referrers: [`referrers.${group}`],
  watches: [
    {
      group,
      version: 'v1',
      kind: 'Owners',
      sink: `http://${group}`,
      dependents: [{ group, version: 'v1', kind: 'Dependents' }],
    },
  ],
};

function describe({ resource: id }: Interest): Followed {
  const known = knownResource(id) ?? DEFAULT_DEPENDENTS.find((resource) => identifies(id, resource));
  if (known) return { resource: formatResource(known), apiVersion: known.apiVersion, kind: known.kind };
  if (!JSON.stringify(id).includes(group))
    throw new Error(`${JSON.stringify(id)} is followed by default: define it in shared/objects/resources.ts`);
  return { resource: `$${'resource' in id ? id.resource : id.kind.toLowerCase()}`, apiVersion: '', kind: '' };
}

/** Asks the functions themselves, so that sink filters and the forwarder's role cannot fall behind them. */
export async function followedKinds(): Promise<Record<string, Followed[]>> {
  const config = loadConfig({ env: {}, flags: PROBE_SETTINGS });
  const followed: Record<string, Followed[]> = {};
  for (const [name, definition] of await createFunctions({ config, log: createLog(config) })) {
    const kinds = followerOf(definition)?.interests.map(describe) ?? [];
    followed[name] = [...new Map(kinds.map((kind) => [kind.resource, kind])).values()];
  }
  return followed;
}
