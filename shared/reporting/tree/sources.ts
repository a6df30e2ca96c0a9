import { readDeployedFamilies } from '../../deploy/app/deployed-versions.ts';
import { keyOf } from '../../kube/objects/key.ts';
import { identify, type KubeObject, placeholder } from '../../kube/objects/kube-object.ts';
import { configResources } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import type { Concern } from '../../runtime/loop/reconcile.ts';
import { CURRENT, holdAdvice, type Plan } from '../../runtime/plan.ts';
import { annotationProblems } from '../../sources/slips.ts';
import { readFamily } from '../../sources/versions/observe.ts';
import { asksForVersions } from '../../sources/versions/opt-in.ts';
import { planVersions } from '../../sources/versions/plan.ts';
import type { Forest, Link, Shown } from './tree.ts';

/** Plans afresh and writes nothing, so the tree is never older than its sources. */
export async function addPlanned<Observed, Subject, Planned extends Plan>(
  context: Context,
  forest: Forest,
  concern: Concern<Observed, Subject, Planned>,
  subject: Subject,
): Promise<void> {
  for (const status of concern.plan(await concern.observe(context, subject), []).statuses) forest.add(status);
}

/** Adds each versioned source of the namespace, with the version that it has or is due to get. */
export async function addVersions(
  { cluster, config }: Context,
  forest: Forest,
  namespace: KubeObject,
): Promise<void> {
  const facts = { namespace, taken: [], now: Date.now(), graceMs: config.grace };
  for (const status of annotationProblems(namespace)) forest.add(status);
  for (const resource of configResources(config)) {
    const all = await cluster.listMetadata(resource, { namespace: namespace.metadata.name });
    for (const status of all.flatMap(annotationProblems)) forest.add(status);
    const keys = all.filter(asksForVersions).map(({ metadata }) => keyOf(resource, metadata));
    for (const family of await Promise.all(keys.map((key) => readFamily({ cluster, config }, key))))
      for (const status of planVersions({ ...family, ...facts }).statuses) forest.add(status);
  }
}

/** Adds what `deploy` has versioned. Only a deploy or a rollback moves those workloads, so none is ever behind. */
export async function addDeployed(context: Context, forest: Forest, namespace: string): Promise<void> {
  for (const { app, kind, name, history, users } of await readDeployedFamilies(context, namespace)) {
    const [deployed] = history;
    if (!deployed) continue;
    const fix = holdAdvice(placeholder(kind, { namespace, name }));
    const children = users.map(({ object, fields }): Link => {
      const value = fields.find((field) => field.value !== deployed.name)?.value ?? deployed.name;
      const state: Shown =
        value === deployed.name ? { state: 'current' } : { state: 'held', reason: 'it was rolled back', fix };
      return { role: 'workload', ...identify(object), ...state, value, children: [] };
    });
    forest
      .source({ kind, namespace, name }, { ...CURRENT, message: `the app ${app.name} deploys it` })
      .children.push({ role: 'version', kind, namespace, name: deployed.name, state: 'current', children });
  }
}
