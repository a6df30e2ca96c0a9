import pLimit from 'p-limit';
import { keyOf } from '../../kube/objects/key.ts';
import { describeObject, isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import type { Context } from '../../runtime/context.ts';
import type { Progress } from '../app/record.ts';
import { DISABLE_WAIT, standInAction } from '../input/annotations.ts';
import { isHome } from '../plans/changes.ts';
import { inWaves } from '../plans/order.ts';
import type { Readiness } from '../plans/readiness.ts';
import type { DeployRequest } from '../request.ts';
import { isWrite, type Step } from '../step.ts';
import { takeStep, takeWave, type Run } from './carry-out.ts';
import type { Prepared } from './prepare.ts';
import { readinessReader } from './read-readiness.ts';
import { mayBeInUse, spareWhatIsInUse } from './in-use.ts';

/** The deploy was written as asked, and did not become ready. */
export class NotReady extends Error {
  constructor(
    message: string,
    readonly timedOut = false,
  ) {
    super(message);
  }
}

const BEING_DELETED: Readiness = { state: 'waiting', message: 'it is being deleted' };
const MOST_LISTED = 20;

/**
 * One go at a plan: it writes all that need not wait, and never sleeps. What it has reached is kept as `progress`,
 * from which a later pass, on a fresh plan, goes on.
 */
export class Pass {
  private readonly written: Set<string>;
  private readonly ready: Set<string>;
  private readonly seen = new Map<Step, Readiness>();
  private readonly prerequisites: Map<Step, Step[]>;

  constructor(
    private readonly context: Context,
    private readonly request: DeployRequest,
    private readonly plan: Prepared,
    private readonly start: Progress,
  ) {
    this.written = new Set(start.written);
    this.ready = new Set(start.ready);
    this.prerequisites = new Map(this.unwritten.map((step) => [step, plan.dependencies.of(step)]));
  }

  get progress(): Progress {
    return { until: this.start.until, written: [...this.written], ready: [...this.ready] };
  }

  private get unwritten(): Step[] {
    return this.plan.steps.filter((step) => isWrite(step) && !this.written.has(step.id));
  }

  /** The steps that something still waits for. */
  private get gates(): Step[] {
    return [...new Set(this.unwritten.flatMap((step) => this.prerequisites.get(step) ?? []))];
  }

  /** Those that are written, and must become ready before the deploy ends. */
  private get pending(): Step[] {
    const gates = new Set(this.gates.filter((step) => !this.letsPass(step)));
    return this.plan.steps.filter(
      (step) =>
        (this.request.wait === true || step.action === 'exists' || gates.has(step)) &&
        this.isWritten(step) &&
        !this.isReady(step),
    );
  }

  private isWritten(step: Step): boolean {
    return !isWrite(step) || this.written.has(step.id);
  }

  private isReady({ action, id, object }: Step): boolean {
    return action === 'keep' || this.ready.has(id) || (action === 'skip' && !!standInAction(object));
  }

  private letsPass(step: Step): boolean {
    return this.isWritten(step) && (this.isReady(step) || this.seen.get(step)?.state === 'unblocking');
  }

  /** The next wave. Pruning comes when all else is written and ready, unless a rule needs it sooner. */
  private next(): Step[] {
    const { unwritten } = this;
    const free = unwritten.filter(
      (step) =>
        !(step.live && isTerminating(step.live)) &&
        this.prerequisites.get(step)?.every((first) => this.letsPass(first)),
    );
    const isUpsert = ({ action }: Step): boolean => action !== 'delete';
    const needed = new Set(unwritten.filter(isUpsert).flatMap((step) => this.prerequisites.get(step) ?? []));
    const mayPrune = ![...unwritten, ...this.pending].some(isUpsert);
    const deletes = free.filter((step) => !isUpsert(step) && (mayPrune || needed.has(step)));
    return inWaves(deletes).at(-1) ?? inWaves(free.filter(isUpsert))[0] ?? [];
  }

  private async judge(step: Step, assess: (live: KubeObject) => Promise<Readiness>): Promise<Readiness> {
    const { action, resource, object } = step;
    const live = await this.context.cluster.get(keyOf(resource, object.metadata));
    if (action === 'delete') {
      const lingers = live && live.metadata.uid === object.metadata.uid && isTerminating(live);
      return lingers && annotation(live, DISABLE_WAIT) === undefined
        ? BEING_DELETED
        : { state: 'ready', message: 'it is deleted' };
    }
    if (live) return assess(live);
    if (action === 'exists') return { state: 'waiting', message: 'it does not exist yet' };
    if (annotation(object, DISABLE_WAIT) !== undefined)
      return { state: 'ready', message: 'it is not waited for' };
    const hint = object.kind === 'Job' ? '; if it had ended, raise its ttlSecondsAfterFinished' : '';
    return { state: 'failed', message: `it was deleted before it was seen ready${hint}` };
  }

  /** Reads how these steps stand. */
  async checkReadiness(steps = this.pending): Promise<void> {
    const assess = readinessReader(this.context, this.plan.waitRules);
    await pLimit(this.context.config.concurrency).map(steps, async (step) => {
      const readiness = await this.judge(step, assess);
      this.seen.set(step, readiness);
      if (readiness.state === 'ready') this.ready.add(step.id);
      this.request.onProgress?.(step, readiness);
    });
  }

  private describe(steps: Step[]): string[] {
    const lines = steps.map(
      (step) => `${describeObject(step.object)}: ${(this.seen.get(step) ?? BEING_DELETED).message}`,
    );
    return lines.slice(0, MOST_LISTED);
  }

  get waitingFor(): string[] {
    const lingering = this.unwritten.filter(({ live }) => live && isTerminating(live));
    return this.describe([...this.pending, ...lingering]);
  }

  get isDone(): boolean {
    // The record goes with the app's own namespace, so there is nowhere to wait.
    const isHomeless = this.plan.steps.some(
      (step) => step.action === 'delete' && isHome(this.request.app, step),
    );
    return this.unwritten.length === 0 && (isHomeless || this.pending.length === 0);
  }

  /** True if, by the last check, going on would change nothing. */
  get isIdle(): boolean {
    const hasMoved = this.ready.size > this.start.ready.length || this.next().length > 0;
    return !hasMoved && !this.isDone && !this.failure() && Date.now() < this.start.until;
  }

  private failure(): NotReady | undefined {
    const failed = [...this.seen].flatMap(([step, { state }]) => (state === 'failed' ? step : []));
    return failed.length > 0 ? new NotReady(this.describe(failed).join('\n')) : undefined;
  }

  async take(run: Run, step: Step): Promise<void> {
    if (!(await takeStep(run, step))) return;
    this.written.add(step.id);
    this.seen.delete(step);
  }

  private async rediscover(among?: Step[]): Promise<void> {
    await this.checkReadiness(
      this.pending.filter((step) => !this.seen.has(step) && (among?.includes(step) ?? true)),
    );
    const failure = this.failure();
    if (failure) throw failure;
  }

  /** Stops after a wave with a failure, so no workload rolls onto config that is missing, and nothing is pruned. */
  async advance(run: Run): Promise<void> {
    for (;;) {
      await this.rediscover(this.gates);
      if (this.next().length === 0) await this.rediscover();
      const wave = this.next();
      if (wave.length === 0) break;
      // Something may have come to use it since the plan was made.
      if (wave.some(mayBeInUse))
        await spareWhatIsInUse(
          this.context,
          this.plan.steps.filter((step) => step.action !== 'delete' || !this.written.has(step.id)),
          this.plan.rules,
        );
      await takeWave(run, wave.filter(isWrite), (step) => this.take(run, step));
    }
    if (!this.isDone && Date.now() >= this.start.until)
      throw new NotReady(['the time is up, and these are not ready:', ...this.waitingFor].join('\n'), true);
  }
}
