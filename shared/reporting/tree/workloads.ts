import type { BindingInputs, Decision } from '../../binding/decisions/decision.ts';
import { BIND } from '../../binding/mode.ts';
import { observeNamespace } from '../../binding/observe.ts';
import { planNamespace, type ReferrerPlan } from '../../binding/plans/namespace.ts';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import { describeWrite } from '../../kube/objects/write.ts';
import { counted } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { CURRENT, sourceGone, type Assessment } from '../../runtime/plan.ts';
import { parseVersionName } from '../../sources/versions/scheme.ts';
import type { Health, Running } from '../../workloads/health.ts';
import { healthOf } from '../../workloads/kinds.ts';
import { sourceId } from '../../workloads/marks.ts';
import { ObjectReferences } from '../../workloads/references/references.ts';
import { podsWithPullSecret, readRunning } from '../../workloads/running.ts';
import { shown, type Forest, type Link } from './tree.ts';

function sourceOf(
  forest: Forest,
  { id, artifact }: Decision,
  namespace: string,
  inputs: BindingInputs,
): Link {
  const [type, name = ''] = id.split(/\/(.*)/);
  if (type === 'image') return forest.add({ kind: 'Artifact', namespace, name: artifact ?? name });
  const kind = type === 'secret' ? 'Secret' : 'ConfigMap';
  const exists = inputs.families.some(({ key, source }) => key.name === name && source?.kind === kind);
  return forest.add({ kind, namespace, name }, exists ? CURRENT : sourceGone(name));
}

function assess(decision: Decision, { write, decisions, mode }: ReferrerPlan): Assessment {
  if (decision.state !== 'current') return decision;
  // Until its fields are handed back, the next `helm upgrade` would meet a conflict.
  if (write && decisions.every((other) => other.state !== 'behind'))
    return { state: 'behind', reason: 'Outdated', message: `bind has yet to ${write.summary}` };
  return {
    ...CURRENT,
    message: decision.message ?? (mode.name === 'restart' ? 'it restarts on a change' : undefined),
  };
}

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
  plan: ReferrerPlan,
  inputs: BindingInputs,
  pods: Health | undefined,
): void {
  const { object, decisions, problems, write, mode } = plan;
  const { name, namespace = '' } = object.metadata;
  const identity = { kind: object.kind, namespace, name };
  const seen = new Set<Link>();
  const attach = (source: Link, status: Assessment, value: string): void => {
    const parent = (mode.name !== 'restart' && versionOf(source)) || source;
    const due = write && status.state === 'behind' ? describeWrite(write) : undefined;
    parent.children.push({ role: 'workload', ...identity, ...shown(status), value, pods, due, children: [] });
    seen.add(source);
  };
  for (const decision of decisions)
    attach(sourceOf(forest, decision, namespace, inputs), assess(decision, plan), decision.value);
  const references = new ObjectReferences(object, inputs.templateRules);
  for (const kind of ['ConfigMap', 'Secret']) {
    for (const named of references.namesOf(kind)) {
      const source = forest.find({ kind, namespace, name: named });
      if (source && !seen.has(source)) attach(source, assessUnbound(source, plan), named);
    }
  }
  const fault = problems.find(({ reason }) => reason === 'BadAnnotation');
  if (fault) forest.add(identity, fault, 'workload');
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
  for (const plan of planNamespace(observed).referrers)
    addWorkload(
      forest,
      plan,
      observed.inputs,
      running && (healthOf(plan.object, running) ?? pullSecretHealth(plan, running)),
    );
}
