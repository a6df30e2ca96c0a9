import { winnerFor } from '../../../shared/artifacts/artifact.ts';
import type { Decision, Supply } from '../../../shared/binding/decision.ts';
import { BIND } from '../../../shared/binding/mode.ts';
import { observeNamespace } from '../../../shared/binding/observe.ts';
import { planReferrer, type ReferrerPlan } from '../../../shared/binding/plan.ts';
import { ObjectReferences } from '../../../shared/binding/references.ts';
import { describeWrite } from '../../../shared/objects/write.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { goneVerdict } from './copies.ts';
import { blockedBy, CURRENT, type Forest, type Link, type Verdict } from './tree.ts';

function sourceOf(forest: Forest, { id }: Decision, namespace: string, supply: Supply): Link {
  const [type, name = ''] = id.split(/\/(.*)/);
  if (type === 'image') {
    const artifact = winnerFor(name, supply.artifacts)?.object.metadata.name ?? name;
    return forest.add({ kind: 'Artifact', namespace, name: artifact });
  }
  const kind = type === 'secret' ? 'Secret' : 'ConfigMap';
  const exists = supply.families.some(({ key, source }) => key.name === name && source?.kind === kind);
  return forest.add({ kind, namespace, name }, exists ? CURRENT : goneVerdict(name));
}

function verdictOf({ state, reason, fix }: Decision, { write, decisions, mode }: ReferrerPlan): Verdict {
  if (state !== 'current') return { state, reason, fix };
  // Until its fields are handed back, the next `helm upgrade` would meet a conflict.
  if (write && decisions.every((other) => other.state !== 'behind'))
    return { state: 'behind', reason: `bind has yet to ${write.summary}` };
  return { state, reason: reason ?? (mode.name === 'restart' ? 'it restarts on a change' : undefined) };
}

const versionOf = (source: Link): Link | undefined => source.children.find(({ role }) => role === 'version');

/** For config that the plan says nothing about: it has no version yet, or never will. */
function unboundVerdict(source: Link, { mode }: ReferrerPlan): Verdict {
  const awaited = versionOf(source) ?? source;
  if (awaited.state === 'blocked') return { state: 'blocked', reason: `its ${awaited.role} is blocked` };
  if (awaited.state === 'behind' || mode.name === 'off') return CURRENT;
  return {
    ...CURRENT,
    reason: `a change does not roll it; for that, version the source or set ${BIND}: restart`,
  };
}

function addWorkload(forest: Forest, plan: ReferrerPlan, supply: Supply): void {
  const { object, decisions, problems, write, mode } = plan;
  const { name, namespace = '' } = object.metadata;
  const identity = { kind: object.kind, namespace, name };
  const seen = new Set<Link>();
  const attach = (source: Link, verdict: Verdict, value: string): void => {
    const parent = (mode.name !== 'restart' && versionOf(source)) || source;
    const due = write && verdict.state === 'behind' ? describeWrite(write) : undefined;
    parent.children.push({ role: 'workload', ...identity, ...verdict, value, due, children: [] });
    seen.add(source);
  };
  for (const decision of decisions)
    attach(sourceOf(forest, decision, namespace, supply), verdictOf(decision, plan), decision.value);
  const references = new ObjectReferences(object, supply.templateRules);
  for (const kind of ['ConfigMap', 'Secret']) {
    for (const named of references.namesOf(kind)) {
      const source = forest.find({ kind, namespace, name: named });
      if (source && !seen.has(source)) attach(source, unboundVerdict(source, plan), named);
    }
  }
  const fault = problems.find(({ reason }) => reason === 'BadAnnotation');
  if (fault) forest.add(identity, blockedBy(fault.message), 'workload');
}

/** Adds each workload of the namespace below every source that it depends on. */
export async function addWorkloads(context: Context, forest: Forest, namespace: string): Promise<void> {
  const observed = await observeNamespace(context, { namespace });
  for (const referrer of observed.referrers)
    addWorkload(forest, planReferrer(referrer, observed), observed.supply);
}
