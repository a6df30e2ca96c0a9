import {
  ACCEPT_IMAGES_FROM,
  planArtifactCopies,
  type ObservedCopies,
} from '../../shared/copies/artifact-copy-plan.ts';
import { COPY_FROM, originOf } from '../../shared/copies/marks.ts';
import { readNamespaces } from '../../shared/copies/observe.ts';
import { loadPolicy } from '../../shared/copies/policy.ts';
import { asksToPush } from '../../shared/copies/rule.ts';
import type { Change } from '../../shared/events/change.ts';
import { formatKey, keyOf, sameResource, type Key } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { annotation, asksForStages } from '../../shared/kube/objects/metadata.ts';
import { ARTIFACTS, NAMESPACES, STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import { tallyAs } from '../../shared/reporting/metrics/tally.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { reconcileTask, type Concern } from '../../shared/runtime/loop/reconcile.ts';
import type { Task } from '../../shared/runtime/loop/task.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { readArtifact } from '../../shared/sources/artifacts/artifact.ts';
import { readRollout, sourceOfRollout } from '../../shared/sources/stages/record.ts';
import { imageStaging, isStaged } from '../../shared/sources/stages/staging.ts';

const copying: Concern<ObservedCopies> = {
  keyOf: (key) => key,
  async observe(context, key) {
    const { cluster, config } = context;
    const named = await cluster.list(ARTIFACTS, { name: key.name });
    const source = await cluster.get(key);
    const record = source && (await readRollout(context, key, asksForStages(source)));
    const { reference: image, sequence } = source ? readArtifact(source).status : {};
    const hasCopies = named.some((object) => originOf(object) === key.namespace);
    return {
      key,
      source,
      staging:
        source && isStaged(source, record) ? imageStaging(source, { image, sequence }, record) : undefined,
      namesakes: new Map(named.map((object) => [object.metadata.namespace, object])),
      namespaces: await readNamespaces(
        context,
        hasCopies || (source && asksToPush(source, [])) ? undefined : [key.namespace ?? ''],
      ),
      policy: await loadPolicy({
        compat: [],
        grace: config.grace,
        trustedSources: config.trustedImageSources,
      }),
      now: Date.now(),
    };
  },
  plan: planArtifactCopies,
  tally: tallyAs('artifact-copies'),
};

/** The Artifacts whose copies, or whose rollout, these have a part in. */
export function sourcesAmong({ allows }: Context, artifacts: KubeObject[]): Key[] {
  return artifacts
    .flatMap((object) => {
      const { namespace, name } = object.metadata;
      const homes = [
        originOf(object),
        asksToPush(object, []) || asksForStages(object) ? namespace : undefined,
      ];
      return homes.flatMap((home) => (home === undefined ? [] : keyOf(ARTIFACTS, { namespace: home, name })));
    })
    .filter(({ namespace }) => allows(namespace));
}

export function copiesTask(source: Key): Task {
  return reconcileTask(`copies/${formatKey(source)}`, copying, source);
}

async function sourcesAfterEdit(context: Context, key: Key): Promise<Key[]> {
  const { cluster } = context;
  const object = await cluster.getMetadata(key);
  // What has gone may have been a source, a copy, or in a copy's way.
  if (!object) return sourcesAmong(context, await cluster.listMetadata(ARTIFACTS, { name: key.name }));
  const sources = sourcesAmong(context, [object]);
  if (sources.length > 0) return sources;
  const labelSelector = `${COPY_FROM}=${key.namespace ?? ''}`;
  return sourcesAmong(context, await cluster.listMetadata(ARTIFACTS, { name: key.name, labelSelector }));
}

async function sourcesFor(context: Context, change: Change): Promise<Key[]> {
  const { cluster, config } = context;
  const { namespace, name } = change;
  if (name === undefined) return [];
  if (sameResource(change, ARTIFACTS))
    return sourcesAfterEdit(context, keyOf(ARTIFACTS, { namespace, name }));
  if (sameResource(change, STAGED_ROLLOUTS)) {
    const source = sourceOfRollout({ namespace, name });
    return source && sameResource(source, ARTIFACTS) ? [source] : [];
  }
  if (!sameResource(change, NAMESPACES)) return [];
  const place = await cluster.getMetadata(keyOf(NAMESPACES, { name }));
  const query = place && mayAcceptImages(config, place) ? {} : { namespace: name };
  return sourcesAmong(context, await cluster.listMetadata(ARTIFACTS, query));
}

export function mayAcceptImages({ trustedImageSources }: Config, namespace: KubeObject): boolean {
  return trustedImageSources.length > 0 || annotation(namespace, ACCEPT_IMAGES_FROM) !== undefined;
}

export async function copyTasksFor(context: Context, changes: Change[]): Promise<Task[]> {
  return (await Promise.all(changes.map((change) => sourcesFor(context, change)))).flat().map(copiesTask);
}
