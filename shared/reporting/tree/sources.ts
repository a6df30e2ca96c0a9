import pLimit from 'p-limit';
import { progress } from '../../../infra/cli/terminal.ts';
import type { WorkList } from '../../copies/discovery/work-list.ts';
import { pulling, pushing } from '../../copies/observe.ts';
import { planPull } from '../../copies/plans/pull.ts';
import { planCopies } from '../../copies/plans/source.ts';
import { readDeployedFamilies } from '../../deploy/app/deployed-versions.ts';
import { keyOf } from '../../kube/objects/key.ts';
import { placeholder, type KubeObject } from '../../kube/objects/kube-object.ts';
import { configResources, STAGED_ROLLOUTS } from '../../kube/objects/resources.ts';
import { describeWrite } from '../../kube/objects/write.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { observeRollout } from '../../rollouts/observe.ts';
import { planRollout } from '../../rollouts/plans/rollout.ts';
import type { Step } from '../../rollouts/plans/run.ts';
import { stagesOf } from '../../rollouts/plans/status.ts';
import type { Context } from '../../runtime/context.ts';
import { CURRENT, resumeCommand, type State } from '../../runtime/plan.ts';
import { readArtifact } from '../../sources/artifacts/artifact.ts';
import { artifactStatus } from '../../sources/artifacts/observe.ts';
import { planArtifacts } from '../../sources/artifacts/status-plan.ts';
import { EMPTY_SPEC, STAGEABLE } from '../../sources/stages/record.ts';
import { readFamily } from '../../sources/versions/observe.ts';
import { asksForVersions } from '../../sources/versions/opt-in.ts';
import { planVersions, type ObservedFamily } from '../../sources/versions/plan.ts';
import { identify, shown, type Forest, type Link, type Shown } from './tree.ts';

/** Adds each source on the list, with its copies. */
export async function addCopies(
  context: Context,
  forest: Forest,
  { pushes, pulls }: WorkList,
): Promise<void> {
  const limit = pLimit(context.config.concurrency);
  const done = progress('Reading sources', pushes.length + pulls.length);
  await limit.map(pushes, async (scope) => {
    const observed = await pushing.observe(context, scope).finally(done);
    const { source, copies } = planCopies(observed);
    if (!observed.rule && !source.warning && copies.length === 0) return;
    const link = forest.addSource(source);
    for (const copy of copies) forest.addCopy(link, copy);
  });
  await limit.map(pulls, async (key) => {
    const observed = await pulling.observe(context, key).finally(done);
    const [{ pull }, [status]] = [observed, planPull(observed).statuses];
    if (!pull || !status) return;
    if (status.state === 'blocked' || pull instanceof InputError)
      forest.add(identify(status.object), status, 'copy');
    else forest.addCopy(forest.add({ ...pull, kind: status.object.kind }), status);
  });
}

function addFamily(forest: Forest, observed: ObservedFamily): void {
  let source: Link | undefined;
  for (const status of planVersions(observed).statuses) {
    const { object, write } = status;
    if (object === observed.source) source = forest.addSource(status);
    else
      source?.children.push({
        role: 'version',
        ...identify(object),
        ...shown(status),
        due: write && describeWrite(write),
        children: [],
      });
  }
}

/** Adds each versioned source of the namespace, with the version that it has or is due to get. */
export async function addVersions(
  { cluster, config }: Context,
  forest: Forest,
  namespace: KubeObject,
): Promise<void> {
  const facts = { namespace, taken: [], now: Date.now(), graceMs: config.grace };
  for (const resource of configResources(config)) {
    const all = await cluster.listMetadata(resource, { namespace: namespace.metadata.name });
    const keys = all.filter(asksForVersions).map(({ metadata }) => keyOf(resource, metadata));
    for (const family of await Promise.all(keys.map((key) => readFamily({ cluster, config }, key))))
      addFamily(forest, { ...family, ...facts });
  }
}

export async function addArtifacts(context: Context, forest: Forest, namespace: string): Promise<void> {
  for (const status of planArtifacts(await artifactStatus.observe(context, namespace)).statuses)
    forest.addSource(status).value = readArtifact(status.object).status.reference;
}

/** Adds what `deploy` has versioned. Only a deploy or a rollback moves those workloads, so none is ever behind. */
export async function addDeployed(context: Context, forest: Forest, namespace: string): Promise<void> {
  for (const { app, kind, name, history, users } of await readDeployedFamilies(context, namespace)) {
    const [deployed] = history;
    if (!deployed) continue;
    const fix = resumeCommand(placeholder(kind, { namespace, name }));
    const children = users.map(({ object, fields }): Link => {
      const value = fields.find((field) => field.value !== deployed.name)?.value ?? deployed.name;
      const state: Shown =
        value === deployed.name ? { state: 'current' } : { state: 'held', reason: 'it was rolled back', fix };
      return { role: 'workload', ...identify(object), ...state, value, children: [] };
    });
    forest
      .add({ kind, namespace, name }, { ...CURRENT, message: `the app ${app.name} deploys it` })
      .children.push({ role: 'version', kind, namespace, name: deployed.name, state: 'current', children });
  }
}

const STATE_OF_PHASE = {
  Progressing: 'behind',
  Waiting: 'behind',
  Halted: 'blocked',
  RolledBack: 'blocked',
  Complete: 'current',
} as const;

function stateOf({ phase, reason, event }: Step): State {
  if (reason === 'Held' || reason === 'Reverted') return reason === 'Held' ? 'held' : 'current';
  return reason === 'Paused' || (phase === 'Waiting' && event) ? 'blocked' : STATE_OF_PHASE[phase];
}

/** Adds the rollout of each staged source among these. It is planned afresh, so it is never older than the source. */
export async function addRollouts(context: Context, forest: Forest, sources: Link[]): Promise<void> {
  await pLimit(context.config.concurrency).map(sources, async (identity) => {
    const resource = STAGEABLE.find(({ kind }) => kind === identity.kind);
    const observed = resource && (await observeRollout(context, keyOf(resource, identity)));
    const { step } = observed ? planRollout(observed) : {};
    if (!observed || !step) return;
    const { phase, message, fix } = step;
    const stages = stagesOf(step.spec ?? observed.record?.spec ?? EMPTY_SPEC);
    const { namespace, name } = observed.recordKey;
    const link = {
      role: 'rollout',
      kind: STAGED_ROLLOUTS.kind,
      namespace,
      name,
      state: stateOf(step),
      reason: message,
      fix,
      phase,
      stages,
    } as const;
    forest.find(identity)?.children.push({ ...link, children: [] });
  });
}
