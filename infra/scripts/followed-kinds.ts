import { createFunctions, FUNCTION_NAMES, loadConfig } from '../../functions/catalog.ts';
import type { Predicate } from '../../shared/events/predicate.ts';
import { formatResource } from '../../shared/kube/objects/key.ts';
import { identifies, knownResource } from '../../shared/kube/objects/resources.ts';
import { DEFAULT_DEPENDENTS } from '../../shared/operators/watches/dependent-kinds.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { controllersAmong } from '../../shared/runtime/module.ts';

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

function describe({ resource: id }: Predicate): Followed {
  const known = knownResource(id) ?? DEFAULT_DEPENDENTS.find((resource) => identifies(id, resource));
  if (known) return { resource: formatResource(known), apiVersion: known.apiVersion, kind: known.kind };
  if (!JSON.stringify(id).includes(group))
    throw new Error(
      `${JSON.stringify(id)} is followed by default: define it in shared/kube/objects/resources.ts`,
    );
  return { resource: `$${'resource' in id ? id.resource : id.kind.toLowerCase()}`, apiVersion: '', kind: '' };
}

/** Asks the functions themselves, so that sink filters and the forwarder's role cannot fall behind them. */
export async function followedKinds(): Promise<Record<string, Followed[]>> {
  const config = loadConfig({ env: {}, flags: PROBE_SETTINGS });
  const followed: Record<string, Followed[]> = {};
  const controllers = controllersAmong(await createFunctions({ config, log: createLog(config) }));
  for (const name of FUNCTION_NAMES) {
    const kinds = controllers.get(name)?.predicates().map(describe) ?? [];
    followed[name] = [...new Map(kinds.map((kind) => [kind.resource, kind])).values()];
  }
  return followed;
}
