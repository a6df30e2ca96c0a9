import pLimit from 'p-limit';
import { SnapshotCluster } from '../../kube/client/snapshot-cluster.ts';
import type { ResourceId } from '../../kube/objects/key.ts';
import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import { identifies, PODS, SERVICE_ACCOUNTS } from '../../kube/objects/resources.ts';
import type { FailedWrite, Write } from '../../kube/objects/write.ts';
import type { Context } from '../../runtime/context.ts';
import { reconcile } from '../../runtime/loop/reconcile.ts';
import { mergeReports, type Report } from '../../runtime/loop/task.ts';
import type { Cleanup, UninstallChoices } from '../../runtime/module.ts';
import { earliest, type Plan } from '../../runtime/plan.ts';
import { VERSION_OF } from '../../sources/versions/scheme.ts';
import { gate } from '../../workloads/gate.ts';
import { FIXED_WORKLOADS } from '../../workloads/kinds.ts';
import { BOUND_LABEL } from '../../workloads/marks.ts';
import { podsWithPullSecret } from '../../workloads/running.ts';
import { admitRegistrations } from '../admission/webhook.ts';
import { boundNamespaces } from '../namespaces.ts';
import { observeNamespace } from '../observe.ts';
import type { ObservedNamespace } from '../plans/namespace.ts';
import type { Referrer } from '../scope.ts';
import { type NamespaceUnbinding, planNamespaceUnbinding } from './namespace-plan.ts';

async function boundAtCreation({ cluster }: Context, resource: ResourceId): Promise<KubeObject[]> {
  const found: KubeObject[] = [];
  for await (const object of cluster.scan(resource, { metadataOnly: true })) {
    const { labels = {}, ownerReferences = [] } = object.metadata;
    if (ownerReferences.length === 0 && Object.keys(labels).some((name) => name.startsWith(BOUND_LABEL)))
      found.push(object);
  }
  return found;
}

/** Our marks go with the binding, so this process itself remembers which rollouts it has started. */
function unbindInWaves(context: Context, namespace: string, choices: UninstallChoices): Promise<Report> {
  const startedAt = new Map<string, number>();
  const plan = (observed: ObservedNamespace): Plan => {
    const { writes, unbindings } = planNamespaceUnbinding(observed, choices);
    const requests = unbindings.filter(({ rolls, write }) => rolls && write && writes.includes(write));
    const pending = requests.map(({ object }) => describeObject(object));
    const others = [...startedAt].flatMap(([name, time]) => (pending.includes(name) ? [] : time));
    const waits = gate(requests, { ...observed, namespace: undefined, startedAt: others });
    for (const [index, name] of pending.entries()) if (!waits[index]) startedAt.set(name, observed.now);
    const later = new Set<Write | undefined>(
      requests.filter((_, index) => waits[index]).map(({ write }) => write),
    );
    if (later.size > 0 && waits.includes(undefined))
      choices.remark(`${namespace}: ${later.size} more to roll in the next waves`);
    return {
      writes: writes.filter((write) => !later.has(write)),
      statuses: [],
      requeueAt: earliest(waits.map((wait) => wait?.until)),
      holdsWrites: later.size > 0,
    };
  };
  const withoutFailed = (observed: ObservedNamespace, failed: readonly FailedWrite[]): Plan => {
    const isOpen = ({ object }: Referrer): boolean =>
      !failed.some(({ write }) => write.object.metadata.uid === object.metadata.uid);
    return plan({ ...observed, referrers: observed.referrers.filter(isOpen) });
  };
  return reconcile(context, { observe: observeNamespace, plan: withoutFailed }, { namespace });
}

async function keptPullSecrets(
  { cluster }: Context,
  { namespace, unbindings }: NamespaceUnbinding,
): Promise<string[]> {
  const accounts = unbindings.filter(
    ({ object, frozen }) => identifies(object, SERVICE_ACCOUNTS) && frozen.length > 0,
  );
  const pods = accounts.length > 0 ? await cluster.list(PODS, { namespace }) : [];
  return accounts.flatMap(({ object, frozen }) =>
    podsWithPullSecret(object, pods, (name) =>
      frozen.some(({ family }) => family.versions.some((version) => version.name === name)),
    ).map(
      (pod) =>
        `${describeObject(pod)}: it got a versioned pull secret from its ServiceAccount; replace it before that expires`,
    ),
  );
}

export async function planEveryNamespace(
  context: Context,
  choices: UninstallChoices,
): Promise<NamespaceUnbinding[]> {
  const limit = pLimit(context.config.concurrency);
  const names = (await boundNamespaces(context)).sort();
  const [reading, read] = [
    { ...context, cluster: new SnapshotCluster(context.cluster, VERSION_OF, names) },
    choices.progress('Reading namespaces', names.length),
  ];
  return limit.map(names, async (namespace) =>
    planNamespaceUnbinding(await observeNamespace(reading, { namespace }).finally(read), choices),
  );
}

export async function unbindWorkloads(context: Context, choices: UninstallChoices): Promise<Cleanup> {
  const limit = pLimit(context.config.concurrency);
  const plans = await planEveryNamespace(context, choices);
  // A member has none of ours.
  const hasAdmit = !context.remote && (await admitRegistrations(context.cluster)).length > 0;
  const fixed = (await Promise.all(FIXED_WORKLOADS.map((resource) => boundAtCreation(context, resource))))
    .flat()
    .filter(({ metadata }) => context.allows(metadata.namespace));
  return {
    writes: plans.flatMap(({ writes }) => writes),
    obstacles: plans.flatMap(({ obstacles }) => obstacles),
    blockers: hasAdmit ? plans.flatMap(({ shielded }) => shielded) : [],
    notes: {
      'Make these sources again, which are gone but still needed': plans.flatMap(({ remade }) => remade),
      'Point these back at their live sources, which have the same content': plans.flatMap(
        ({ repointed }) => repointed,
      ),

      'These stay on a version, which nothing will update. An apply of their manifests gives them what the source holds':
        [
          ...plans.flatMap(({ staying }) => staying),
          ...(await limit.map(plans, (plan) => keptPullSecrets(context, plan))).flat(),
          ...fixed.map((object) => `${describeObject(object)}: it cannot be changed; make it again`),
        ],
      'Images stay as they are. Put these in your manifests, or the next apply undoes them': plans.flatMap(
        ({ images }) => images,
      ),
    },
    tidies: plans
      .flatMap(({ unbindings }) => unbindings)
      .filter(({ write, frozen }) => write && frozen.every(({ stays }) => stays)).length,
    async run() {
      const due = plans.filter(({ writes }) => writes.length > 0);
      const done = choices.progress('Unbinding namespaces', due.length);
      return mergeReports(
        await limit.map(due, ({ namespace }) => unbindInWaves(context, namespace, choices).finally(done)),
      );
    },
  };
}
