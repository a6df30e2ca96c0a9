import { createFunctions, functionsWhere } from '../../../functions/catalog.ts';
import { ADOPT_FROM } from '../../../shared/copies/marks.ts';
import { rolesOf } from '../../../shared/copies/rule.ts';
import { isConfig } from '../../../shared/deploy/input/manifest.ts';
import type { Change } from '../../../shared/events/change.ts';
import { DryRunCluster } from '../../../shared/kube/client/dry-run-cluster.ts';
import { formatKey, keyOf } from '../../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { annotation, asksForStages } from '../../../shared/kube/objects/metadata.ts';
import type { Notice } from '../../../shared/kube/objects/notice.ts';
import { ARTIFACTS } from '../../../shared/kube/objects/resources.ts';
import { targetOf, type Write } from '../../../shared/kube/objects/write.ts';
import { messageOf } from '../../../shared/kube/values/input-error.ts';
import { checksFor } from '../../../shared/rollouts/checks/subjects-plan.ts';
import type { ObservedRollout } from '../../../shared/rollouts/observation.ts';
import { observeRollout } from '../../../shared/rollouts/observe.ts';
import { planStages, policyOf, type StagePlan } from '../../../shared/rollouts/plans/batches.ts';
import { planRollout } from '../../../shared/rollouts/plans/rollout.ts';
import type { RolloutStep } from '../../../shared/rollouts/plans/step.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { concerning } from '../../../shared/runtime/delivery/follow.ts';
import { reconcileTask } from '../../../shared/runtime/loop/reconcile.ts';
import { runTasks, type Task } from '../../../shared/runtime/loop/task.ts';
import { controllersAmong } from '../../../shared/runtime/module.ts';
import type { Plan } from '../../../shared/runtime/plan.ts';
import type { Config } from '../../../shared/runtime/settings/config.ts';
import { STAGEABLE, storeSpec } from '../../../shared/sources/stages/record.ts';
import { completed } from '../../../shared/sources/stages/transitions.ts';
import type { Applied } from './apply.ts';

/** A chain of staging, copy, version and binding takes about six. */
const MOST_ROUNDS = 20;

/** A staged rollout that the manifests would start. */
export interface Started {
  source: KubeObject;
  policy: string;
  stages: StagePlan[];
  checks?: ReturnType<typeof checksFor>;
  /** What it would do first. */
  step?: RolloutStep;
}

function changeOfWrite(write: Write): Change {
  const verb = write.verb === 'create' || write.verb === 'delete' ? write.verb : 'update';
  return { ...targetOf(write), verb, subresource: write.verb === 'patch' ? write.subresource : undefined };
}

function concernsCopies({ resource, before, after }: Applied, { compat }: Config): boolean {
  const takesPart = (object: KubeObject | undefined): boolean => {
    if (!object) return false;
    const { pushes, offers, pulls, origin = annotation(object, ADOPT_FROM) } = rolesOf(object, compat);
    return pushes || offers || pulls || origin !== undefined;
  };
  return isConfig(after) || resource === ARTIFACTS ? [before, after].some(takesPart) : !resource.namespaced;
}

/** Hands each pretended write to the functions as the event that it would be, until they have nothing left to write. */
export class Simulation {
  readonly started = new Map<string, Started>();
  readonly failures = new Set<string>();
  /** By task, so that what a later reconcile no longer finds is dropped. */
  private readonly lastProblems = new Map<string, Notice[]>();

  constructor(
    private readonly context: Context & { cluster: DryRunCluster },
    private readonly applied: Applied[],
  ) {}

  get problems(): Notice[] {
    return [...this.lastProblems.values()].flat();
  }

  async run(): Promise<void> {
    const { context } = this;
    // `replicate` lists the whole cluster, which somebody who previews in their own namespace may not.
    const leftOut = [
      'rollout',
      ...(this.applied.some((one) => concernsCopies(one, context.config)) ? [] : ['replicate']),
    ];
    const names = functionsWhere(({ follows, name }) => follows === 'always' && !leftOut.includes(name));
    const controllers = controllersAmong(await createFunctions(context, names));
    const heard = new Map<string, number>();
    const { writes } = context.cluster;
    for (let round = 0, before = -1; before < writes.length; round++) {
      if (round === MOST_ROUNDS)
        return void this.failures.add(`the functions still write after ${MOST_ROUNDS} rounds`);
      before = writes.length;
      for (const [name, controller] of controllers) {
        const changes = writes.slice(heard.get(name) ?? 0).map(changeOfWrite);
        heard.set(name, writes.length);
        await this.runAll(name, async () => {
          const own = await concerning(context, controller, changes);
          return own.length > 0 ? controller.tasksFor(context, own) : [];
        });
        await this.runAll('rollout', () => Promise.resolve(this.rolloutTasks()));
      }
    }
  }

  private async runAll(name: string, tasksFor: () => Promise<Task[]>): Promise<void> {
    const noting = (task: Task): Task => ({
      id: task.id,
      run: async (context) => {
        const report = await task.run(context);
        this.lastProblems.set(`${name} ${task.id}`, report.problems);
        return report;
      },
    });
    const failures = await tasksFor()
      .then(async (tasks) => (await runTasks(this.context, tasks.map(noting))).failures)
      .catch((error: unknown) => [messageOf(error)]);
    for (const failure of failures) this.failures.add(`${name}: ${failure}`);
  }

  private rolloutTasks(): Task[] {
    return this.applied
      .filter(
        ({ resource, before, after }) => STAGEABLE.includes(resource) && [before, after].some(asksForStages),
      )
      .map(({ resource, after }) => {
        const key = keyOf(resource, after.metadata);
        return reconcileTask(
          formatKey(key),
          {
            observe: (context) => observeRollout(context, key),
            plan: (observed) => this.planToTheEnd(observed),
          },
          key,
        );
      });
  }

  /** The plan of `rollout`, except that a run which starts here is noted, and then ends as if every batch were healthy. */
  private planToTheEnd(observed: ObservedRollout): Plan {
    const plan = planRollout(observed);
    const { key, recordKey, record, source, staging, targets, now } = observed;
    const [id, { step }] = [formatKey(key), plan];
    if (!source || !staging) return plan;
    if (step?.reason === 'Started')
      this.started.set(id, { source, policy: step.spec?.policy?.name ?? '', stages: [] });
    const [run, candidate, policy] = [this.started.get(id), staging.spec.candidate, policyOf(staging.spec)];
    if (!candidate || !policy || staging.sourceIs !== 'candidate') return plan;
    // One that was running already goes on at its own pace.
    if (!run) return { ...plan, writes: [] };
    Object.assign(run, {
      stages: planStages(policy, targets, staging, now),
      checks: checksFor({ ...observed, source, staging }, policy),
      step,
    });
    if (step?.phase === 'Halted') return { ...plan, writes: [] };
    const cause = { reason: 'Complete', message: 'every batch is taken as healthy' };
    return {
      writes: storeSpec(recordKey, record, completed(staging.spec, candidate, cause, now), {
        summary: cause.message,
      }),
      statuses: [],
    };
  }
}

/** The problems that the same objects have as they are. They are no reason to stop a change. */
export async function existingProblems(context: Context, applied: Applied[]): Promise<Notice[]> {
  const cluster = new DryRunCluster(context.cluster);
  const unchanged = applied.flatMap(({ resource, before }) =>
    before ? { resource, before, after: before } : [],
  );
  for (const { resource, after: object } of unchanged)
    await cluster.write({ verb: 'apply', resource, object, fieldManager: 'preview', summary: 'as it is' });
  const simulation = new Simulation({ ...context, cluster }, unchanged);
  await simulation.run();
  return simulation.problems;
}
