import { ScanningCluster, type Cluster, type ScanQuery } from '../../kube/client/cluster.ts';
import { hasStatus } from '../../kube/client/http/api-error.ts';
import { formatKey, type Key, type ResourceId } from '../../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { type ApiResource, JOBS, type KindId, PODS, REPLICA_SETS } from '../../kube/objects/resources.ts';
import type { Outcome, Write } from '../../kube/objects/write.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { hasEnded } from '../../workloads/pods.ts';
import { ObjectReferences } from '../../workloads/references/references.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { namesInUse } from '../../workloads/references/uses.ts';
import { isConfig } from '../input/manifest.ts';
import type { Step } from '../step.ts';
import { familyOf, scopeOf } from './observe.ts';

const AUTOSCALERS = { group: 'autoscaling', resource: 'horizontalpodautoscalers' };

/** The cluster as it will be once some objects, and what they own, are gone. */
class Without extends ScanningCluster {
  constructor(
    private readonly cluster: Cluster,
    readonly uids: Set<string | undefined>,
  ) {
    super();
  }

  /** The garbage collector takes an object only when all of its owners are gone. */
  hides({ metadata: { uid, ownerReferences = [] } }: KubeObject): boolean {
    return (
      this.uids.has(uid) ||
      (ownerReferences.length > 0 && ownerReferences.every((owner) => this.uids.has(owner.uid)))
    );
  }

  protected async read(key: Key): Promise<KubeObject | undefined> {
    const object = await this.cluster.get(key);
    return object && this.hides(object) ? undefined : object;
  }

  async *scan(resource: ResourceId, query?: ScanQuery): AsyncGenerator<KubeObject> {
    for await (const object of this.cluster.scan(resource, query)) if (!this.hides(object)) yield object;
  }

  resolve(id: ResourceId | KindId): Promise<ApiResource | undefined> {
    return this.cluster.resolve(id);
  }

  write(write: Write): Promise<Outcome> {
    return this.cluster.write(write);
  }
}

/** Config without versions is not kept for old revisions, or it would hardly ever go. */
async function namesReadByPods(cluster: Cluster, like: KubeObject): Promise<Set<string>> {
  const names = new Set<string>();
  for await (const pod of cluster.scan(PODS, { namespace: like.metadata.namespace })) {
    const isOver = isTerminating(pod) || hasEnded(pod);
    for (const { value } of isOver ? [] : new ObjectReferences(pod, []).to(like)) names.add(value);
  }
  return names;
}

async function usedNames(
  context: Context,
  steps: Step[],
  like: KubeObject,
  rules: TemplateRule[],
): Promise<Set<string>> {
  const leaving = steps.filter(({ action }) => action === 'delete');
  const cluster = new Without(context.cluster, new Set(leaving.map(({ object }) => object.metadata.uid)));
  const { namespace } = like.metadata;
  // These stand between a workload and its Pods.
  for (const resource of [REPLICA_SETS, JOBS]) {
    for await (const object of context.cluster.scan(resource, { namespace, metadataOnly: true }))
      if (cluster.hides(object)) cluster.uids.add(object.metadata.uid);
  }
  const referrers = [...context.config.referrers, ...(isConfig(like) ? [] : [AUTOSCALERS])];
  const names = familyOf(like)
    ? await namesInUse(cluster, { referrers, templateRules: rules }, like)
    : await namesReadByPods(cluster, like);
  for (const { action, object } of steps) {
    if (
      action === 'delete' ||
      (object.metadata.namespace ?? namespace) !== (namespace ?? object.metadata.namespace)
    )
      continue;
    for (const { value } of new ObjectReferences(object, rules).to(like)) names.add(value);
  }
  return names;
}

/** Who may not list every kind of user cannot prune, but can still deploy. */
function ifForbidden(error: unknown): string {
  if (!hasStatus(error, 403)) throw error;
  return `may be in use: ${messageOf(error)}`;
}

export function mayBeInUse({ action, object }: Step): boolean {
  return action === 'delete' && (familyOf(object) !== undefined || isConfig(object));
}

/** Turns the deletion of each version or config that something will still name into a `keep`. */
export async function spareWhatIsInUse(
  context: Context,
  steps: Step[],
  rules: TemplateRule[],
  isAsked = mayBeInUse,
): Promise<void> {
  for (let spared = true; spared;) {
    const used = new Map<string, Set<string> | string>();
    spared = false;
    for (const step of steps.filter(isAsked)) {
      // A rule may pick its targets by name or annotation, so with rules each version is asked about.
      const question = formatKey({
        ...scopeOf(step),
        name: rules.length > 0 ? step.object.metadata.name : familyOf(step.object) && 'versions',
      });
      if (!used.has(question))
        used.set(question, await usedNames(context, steps, step.object, rules).catch(ifForbidden));
      const names = used.get(question);
      if (typeof names === 'object' && !names.has(step.object.metadata.name)) continue;
      Object.assign(step, { action: 'keep', note: typeof names === 'string' ? names : 'in use' });
      // A version that stays may itself name others.
      spared ||= !isConfig(step.object);
    }
  }
}
