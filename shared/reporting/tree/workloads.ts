import { observeNamespace } from '../../binding/observe.ts';
import { planNamespace } from '../../binding/plans/namespace.ts';
import type { ReferrerPlan } from '../../binding/plans/referrer.ts';
import { restartFieldOf } from '../../binding/plans/rewrite.ts';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { idOf, type KubeObject } from '../../kube/objects/kube-object.ts';
import { CONFIG_MAPS, configKind, SECRETS } from '../../kube/objects/resources.ts';
import { counted } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { type Assessment, CURRENT, sourceGone, type Status } from '../../runtime/plan.ts';
import { parseVersionName } from '../../sources/versions/scheme.ts';
import type { Health, Running } from '../../workloads/health.ts';
import { healthOf } from '../../workloads/kinds.ts';
import { BIND, sourceId } from '../../workloads/marks.ts';
import { ObjectReferences } from '../../workloads/references/references.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { runnerOf } from '../../workloads/replicas.ts';
import { podsWithPullSecret, readRunning } from '../../workloads/running.ts';
import type { Forest, Link } from './tree.ts';

const versionOf = (source: Link): Link | undefined => source.children.find(({ role }) => role === 'version');

/** For config that the plan says nothing about: it has no version yet, or never will. */
function assessUnbound(source: Link, { mode }: ReferrerPlan): Assessment {
  const awaited = versionOf(source) ?? source;
  if (awaited.state === 'blocked')
    return { state: 'blocked', reason: 'SourceBlocked', message: `its ${awaited.role} is blocked` };
  if (awaited.state === 'behind' || mode.name === 'off') return CURRENT;
  return {
    ...CURRENT,
    message: `a change does not roll it; for that, version the source or set ${BIND}: restart`,
  };
}

function addWorkload(
  forest: Forest,
  { mode }: ReferrerPlan,
  statuses: Status[],
  pods: Health | undefined,
): void {
  for (const status of statuses) {
    const source = status.parent && forest.source(status.parent);
    const link = forest.add(status, mode.name === 'restart' ? undefined : source && versionOf(source));
    if (link && source) link.pods = pods;
  }
}

/** For each source in the tree that the workload names, and that the plan says nothing about. */
function unboundStatuses(
  forest: Forest,
  plan: ReferrerPlan,
  planned: Status[],
  rules: TemplateRule[],
): Status[] {
  const { object } = plan;
  const known = new Set(planned.flatMap(({ parent }) => (parent ? idOf(parent) : [])));
  const references = new ObjectReferences(object, rules);
  return [CONFIG_MAPS, SECRETS].flatMap(({ kind }) =>
    [...new Set(references.namesOf(kind))].flatMap((name): Status[] => {
      const parent = { kind, namespace: object.metadata.namespace, name };
      const source = known.has(idOf(parent)) ? undefined : forest.find(parent);
      return source
        ? [{ object, role: 'workload', parent, value: name, ...assessUnbound(source, plan) }]
        : [];
    }),
  );
}

function pullSecretHealth({ object, decisions }: ReferrerPlan, { pods }: Running): Health | undefined {
  const isOld = (name: string): boolean =>
    decisions.some(
      ({ id, value }) => name !== value && id === sourceId(SECRETS.kind, parseVersionName(name)?.stem ?? ''),
    );
  const { length } = podsWithPullSecret(object, pods, isOld);
  const message = `${counted(length, 'Pod')} got an earlier version of the pull secret from it, and will keep that until replaced`;
  return length > 0 ? { state: 'unknown', reason: 'OldPullSecret', message } : undefined;
}

/** Adds each workload of the namespace below every source that it depends on. */
export async function addWorkloads(context: Context, forest: Forest, namespace: string): Promise<void> {
  const observed = await observeNamespace(context, { namespace });
  const [unreadable] = observed.unreadable ?? [];
  if (unreadable) throw new Error(unreadable);
  const running = await readRunning(context.cluster, namespace).catch(unlessForbidden);
  const { inputs } = observed;
  const { referrers, statuses } = planNamespace(observed);
  const byObject = new Map(referrers.map(({ object }): [KubeObject, Status[]] => [object, []]));
  for (const status of statuses) byObject.get(status.object)?.push(status);
  const followed = new Set(statuses.flatMap(({ parent }) => (parent ? idOf(parent) : [])));
  for (const { key, source } of inputs.families) {
    const identity = { kind: configKind(key), namespace, name: key.name };
    if (followed.has(idOf(identity))) forest.source(identity, source ? CURRENT : sourceGone(key.name));
  }
  const referring = referrers.map(({ object }) => object).filter(restartFieldOf);
  for (const plan of referrers) {
    const planned = byObject.get(plan.object) ?? [];
    const pods =
      running && (healthOf(runnerOf(plan.object, referring), running) ?? pullSecretHealth(plan, running));
    addWorkload(
      forest,
      plan,
      [...planned, ...unboundStatuses(forest, plan, planned, inputs.templateRules)],
      pods,
    );
  }
}
