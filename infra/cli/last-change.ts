import { homeInHub, originOf, sourceKey } from '../../shared/copies/marks.ts';
import { historyOn, type HistoryEntry } from '../../shared/kube/objects/history.ts';
import { placeholder, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { annotation, asksForStages } from '../../shared/kube/objects/metadata.ts';
import { ARTIFACTS, knownResource } from '../../shared/kube/objects/resources.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { commandFor } from '../../shared/runtime/plan.ts';
import { readArtifact } from '../../shared/sources/artifacts/artifact.ts';
import { matchesOn } from '../../shared/sources/artifacts/claims.ts';
import { GROUP_VALUE } from '../../shared/sources/stages/group.ts';
import { parseVersionName } from '../../shared/sources/versions/scheme.ts';
import { keyOfSource } from './history/workloads.ts';
import { argumentFor, HOLDABLE, type ObjectArgument, requireObject } from './object-argument.ts';

/** One source of a workload's last change, and the number of what the workload had before. */
export interface Cause {
  target: ObjectArgument;
  to?: number;
  /** If the target is a copy: its source. */
  origin?: ObjectArgument;
  /** Set if the workload is in a member cluster, and the target is not. */
  inHub?: Context;
}

async function followedBy(
  { cluster }: Context,
  workload: KubeObject,
  { source, from }: HistoryEntry,
): Promise<{ object?: KubeObject; to?: number }> {
  const { namespace } = workload.metadata;
  const key = keyOfSource(source, namespace);
  if (key) return { object: await cluster.get(key), to: parseVersionName(from ?? '')?.number };
  const artifacts = (await cluster.list(ARTIFACTS, { namespace })).map(readArtifact);
  const { artifact } = matchesOn(workload, artifacts).find(({ id }) => id === source) ?? {};
  return {
    object: artifact?.object,
    to: artifact?.status.history.find(({ reference }) => reference === from)?.sequence,
  };
}

function argumentOf({ kind, metadata }: Pick<KubeObject, 'kind' | 'metadata'>): ObjectArgument {
  return argumentFor(
    HOLDABLE.find((one) => one.kind === kind) ?? ARTIFACTS,
    metadata.name,
    metadata.namespace,
  );
}

function causeOf({ remote }: Context, object: KubeObject, to: number | undefined): Cause {
  const target = argumentOf(object);
  const home = homeInHub(originOf(object)) ?? originOf(object);
  const key = home === undefined ? undefined : sourceKey(target.key, home, target.key.name);
  const origin = key && argumentFor(knownResource(key) ?? target.resource, key.name, key.namespace);
  // A group goes back only as a whole, and a staged source knows best what was stable.
  if (origin && annotation(object, GROUP_VALUE) !== undefined) {
    if (home === originOf(object)) return { target: origin };
    if (remote) return { target: origin, inHub: remote.hub };
    throw new InputError(
      `${target.label} is in a group of the hub's`,
      `there, run: ${commandFor('rollback', placeholder(object.kind, origin.key))}`,
    );
  }
  return { target, origin, to: asksForStages(object) ? undefined : to };
}

/** The sources that last rolled this workload. */
export async function causesOfLastChange(context: Context, target: ObjectArgument): Promise<Cause[]> {
  const workload = await requireObject(context, target);
  const entries = historyOn(workload).filter(({ n }, _, [newest]) => n === newest?.n);
  const see = `see: ${commandFor('history', workload)}`;
  if (entries.every(({ from, cause }) => from === undefined && cause !== 'restart'))
    throw new InputError(
      `kube-ripple has not changed ${target.label}`,
      `for a change of its own, use kubectl rollout undo or Git`,
    );
  // What it had before that is the value that failed.
  if (entries.some(({ cause }) => cause === 'rollback'))
    throw new InputError(
      `the last change of ${target.label} was a rollback already`,
      `to go further back, name the source; ${see}`,
    );
  const causes: Cause[] = [];
  for (const entry of entries) {
    const { object, to } = await followedBy(context, workload, entry);
    if (!object)
      throw new InputError(`${entry.source ?? ''}, which last changed ${target.label}, is gone`, see);
    causes.push(causeOf(context, object, to));
  }
  return causes;
}
