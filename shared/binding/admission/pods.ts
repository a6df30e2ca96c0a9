import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Cluster } from '../../kube/client/cluster.ts';
import { keyOf } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { identifies, PODS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { kindOf } from '../../workloads/kinds.ts';
import { readStamp, writeStamp } from '../../workloads/marks.ts';
import { configReadBy, withVersions } from '../../workloads/references/read-by-pods.ts';
import { versionForPod } from '../decisions/pod.ts';
import { readBindingInputs } from '../inputs.ts';
import { modeOf, trackedBy } from '../mode.ts';
import { bindObject } from '../plans/workload.ts';
import { withNextVersions } from './next-versions.ts';

// A Pod is bound as it is created. That changes no field of its workload, so nothing drifts from Git or a chart.

/** The Pods of one controller come in bursts, and share one read for this long. */
const SHARED_MS = 1000;
/** Well within the webhook's timeout. After it, the stamp is taken at its word. */
const READ_LIMIT_MS = 1500;
const MOST_SHARED = 2000;

/** By the id of their source. */
type Versions = Record<string, string>;

const recentAnswers = (): LRUCache<string, Promise<Versions>> =>
  new LRUCache({ max: MOST_SHARED, ttl: SHARED_MS });

/** The workload at the top of the Pod's controllers. Undefined if it is none that we bind. */
async function workloadOf(cluster: Cluster, object: KubeObject): Promise<KubeObject | undefined> {
  const [owner] = object.metadata.ownerReferences ?? [];
  const kind = owner && kindOf(object)?.binding !== 'rolling' ? kindOf(owner) : undefined;
  if (!owner || !kind || identifies(owner, PODS) || owner.kind === object.kind)
    return kindOf(object)?.binding === 'revision' ? undefined : object;
  const key = keyOf(kind.resource, { namespace: object.metadata.namespace, name: owner.name });
  const found = await (kind.binding === 'revision' ? cluster.getMetadata(key) : cluster.get(key));
  // Only a Job or a ReplicaSet stands between, which also ends a circle of owners.
  return found && (identifies(object, PODS) || kind.binding === 'rolling')
    ? workloadOf(cluster, found)
    : undefined;
}

async function readVersionsFor(context: Context, pod: KubeObject): Promise<Versions> {
  const object = await workloadOf(context.cluster, pod);
  if (!object) return {};
  const { name, by } = modeOf(object, context.config);
  const isBare = object === pod;
  // A GitOps tool would see a bound Pod of its own as drift.
  if (isBare ? name !== 'reference' || trackedBy(pod) : name === 'off' && by !== 'fault') return {};
  const { namespace = '' } = pod.metadata;
  const found = await readBindingInputs(context, namespace, [...new Set([object, pod])]);
  // A bare Pod has no template that `bind` could move on later.
  const inputs = isBare ? await withNextVersions(context, namespace, pod, found) : found;
  const origin = { object, decisions: bindObject(object, inputs).decisions };
  const versions = [...configReadBy(pod)].flatMap((read) => {
    const version = versionForPod(pod, read, origin, inputs);
    return version ? [[read[0], version.name] as const] : [];
  });
  return Object.fromEntries(versions);
}

function sharedRead(context: Context, pod: KubeObject): Promise<Versions> {
  const [owner] = pod.metadata.ownerReferences ?? [];
  if (!owner) return readVersionsFor(context, pod);
  const answers = context.member.cache(recentAnswers);
  const key = digest([pod.metadata.namespace, owner, readStamp(pod), [...configReadBy(pod)]]);
  const answer = answers.get(key) ?? readVersionsFor(context, pod);
  if (!answers.has(key)) answers.set(key, answer);
  return answer;
}

/** The Pod as it should be stored. No pause stops this: it keeps Pods on what they have. */
export async function admitPod(context: Context, pod: KubeObject): Promise<KubeObject> {
  const versions = await Promise.race([
    sharedRead(context, pod),
    sleep(READ_LIMIT_MS, undefined, { ref: false }).then(() =>
      Promise.reject(new Error('the API server is slow')),
    ),
  ]).catch((error: unknown) => {
    context.log.warn(
      `a Pod in ${pod.metadata.namespace ?? ''} gets only what its template names: ${messageOf(error)}`,
    );
    return readStamp(pod);
  });
  const bound = withVersions(pod, (id) => versions[id]);
  // Its manifest may be applied again, and the stamp then tells which names to put back.
  if (!pod.metadata.ownerReferences?.length) writeStamp(bound, versions);
  return bound;
}
