import type { Cluster } from '../cluster/cluster.ts';
import { InputError } from '../objects/input-error.ts';
import { keyOf } from '../objects/key.ts';
import { describeObject, type KubeObject } from '../objects/kube-object.ts';
import { CONFIG_MAPS, SECRETS } from '../objects/resources.ts';
import { heldAt } from './family.ts';
import { readFamily } from './observe.ts';
import { KAPP_VERSIONED } from './scheme.ts';
import { schemeOf } from './source.ts';

/** The version to roll back to: number `to`, or else the one before the current. Again and again steps further. */
export async function versionToHold(cluster: Cluster, source: KubeObject, to?: number): Promise<string> {
  const what = describeObject(source);
  const scheme = schemeOf(source);
  if (!scheme) throw new InputError(`${what} is not versioned here; annotate it with ${KAPP_VERSIONED}=""`);
  const family = await readFamily(
    cluster,
    keyOf(source.kind === 'Secret' ? SECRETS : CONFIG_MAPS, source.metadata),
  );
  const byNumber = family.versions
    .filter((version) => version.scheme === scheme)
    .sort((one, other) => other.number - one.number);
  const held = byNumber.find(({ name }) => name === heldAt(family));
  const previous = held ? byNumber[byNumber.indexOf(held) + 1] : family.versions[1];
  const chosen = to === undefined ? previous : byNumber.find(({ number }) => number === to);
  if (chosen) return chosen.name;
  const kept = byNumber.map(({ number }) => number).join(', ') || 'none';
  throw new InputError(
    `${what} has no ${to === undefined ? 'earlier version' : `version ${to}`}; its versions are: ${kept}`,
  );
}
