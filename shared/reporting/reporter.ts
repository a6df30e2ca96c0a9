import { setTimeout as sleep } from 'node:timers/promises';
import type { Change } from '../events/change.ts';
import type { Sweep } from '../events/event.ts';
import { aboutObject, type News } from '../events/news.ts';
import { keyOf } from '../kube/objects/key.ts';
import { describeObject, identify, idOf, placeName } from '../kube/objects/kube-object.ts';
import type { Notice } from '../kube/objects/notice.ts';
import { digest } from '../kube/values/digest.ts';
import type { Context, Reconciled, Reporter, Runtime } from '../runtime/context.ts';
import { inMember } from '../runtime/loop/notices.ts';
import type { Progress } from '../runtime/loop/task.ts';
import type { EventFunction } from '../runtime/module.ts';
import { forMember, problem, type Problem } from '../runtime/plan.ts';
import { sampleOf, StatusStore, type Entry, type Sample } from './metrics/store.ts';
import { censusOf, logCensus } from './metrics/summary.ts';
import { Notifier } from './notifications/notifier.ts';

/** Of several replicas, one may never hear of a fix. What no reconcile has confirmed for so many sweeps is dropped. */
const SWEEPS_TRUSTED = 3;
const LEAST_TRUST_MS = 900_000;
const LONGEST_LINGER_MS = 3000;

/** The writes that fail or are kept back are known to the loop, and not to the plan. */
function samplesOf({ plan, problems, paused }: Reconciled): Sample[] {
  const samples = plan.statuses.filter(({ isEcho }) => !isEcho).map(sampleOf);
  const ofLoop = problems.filter(({ reason }) => reason === 'WriteRefused' || reason === 'WriteUndone');
  if (ofLoop.length === 0 && !paused) return samples;
  const counted = new Set(samples.map(idOf));
  const reasons = new Map(
    ofLoop.map(({ write, object, reason }) => {
      const written = write && idOf(identify(write.object));
      return [written && counted.has(written) ? written : idOf(identify(object)), reason];
    }),
  );
  return samples.map((one) => {
    const reason = paused && one.state === 'behind' ? 'Paused' : reasons.get(idOf(one));
    return reason && one.state !== 'blocked' ? { ...one, state: 'blocked', reason } : one;
  });
}

/** What one function tells the world of its plans' statuses. Without `notify` it makes no request. */
export class FunctionReporter implements Reporter {
  readonly store = new StatusStore();
  readonly notifier?: Notifier;
  /** The sweep whose slices have all come to this instance, and none has failed. */
  private whole?: { startedAt: number; next?: string };

  /** Throws an InputError if a receiver's variable holds no address. */
  constructor(
    private readonly runtime: Runtime,
    name: string,
    { controller }: EventFunction,
  ) {
    const { notify, dryRun } = runtime.config;
    const isSwept = Boolean(controller?.predicates().length);
    this.notifier = notify.length > 0 && !dryRun ? new Notifier(runtime, name, isSwept) : undefined;
  }

  async reconciled(context: Context, outcome: Reconciled): Promise<void> {
    const { concern, plan, key, observedAt, wrote, paused, problems } = outcome;
    const [subject, member] = [plan.subject ?? key, context.remote?.name];
    if (concern && subject) {
      const samples = samplesOf(outcome).flatMap((one) =>
        context.allows(one.namespace) ? { ...one, member } : [],
      );
      // A sweep may judge by lists that it read at its start.
      const asOf = wrote ? observedAt : (context.sweepingSince ?? observedAt);
      this.store.update(
        { concern: placeName(member, concern), samples, covers: plan.covers },
        subject,
        asOf,
        Date.now(),
      );
    }
    if (paused) return;
    await this.notifier?.tell(context.remote?.hub ?? context, [
      ...(plan.news ?? []),
      ...newsOfProblems(
        problems.filter(({ isInNews }) => !isInNews),
        context.remote,
      ),
    ]);
  }

  async raise(context: Context, { object, reason, message }: Notice): Promise<void> {
    await this.notifier?.tell(context, newsOfProblems([problem(object, reason, { message })]));
  }

  /** Cloud Run and Knative may stop an instance that has answered. All other work is done by now. */
  async beforeAnswer(): Promise<void> {
    const sending = this.notifier?.senders.flatMap((sender) => sender.sending ?? []) ?? [];
    if (sending.length > 0 && process.env.K_SERVICE)
      await Promise.race([Promise.all(sending), sleep(LONGEST_LINGER_MS, undefined, { ref: false })]);
  }

  changed(changes: Change[]): void {
    for (const { verb, name, ...change } of changes)
      if (verb === 'delete' && name) this.store.forget(keyOf(change, { ...change, name }));
  }

  async sweeping<Result extends Pick<Progress, 'failures' | 'resumeAfter'>>(
    context: Context,
    { after, namespace }: Sweep,
    run: (context: Context) => Promise<Result>,
  ): Promise<Result> {
    const sweepingSince = Date.now();
    if (namespace !== undefined) return run({ ...context, sweepingSince });
    const resumed = this.whole?.next === after ? this.whole : undefined;
    const startedAt = after === undefined ? sweepingSince : resumed?.startedAt;
    const notifications = (await this.notifier?.recover(context)) ?? [];
    const progress = await run({ ...context, sweepingSince });
    const { failures, resumeAfter: next } = progress;
    this.whole = startedAt !== undefined && failures.length === 0 ? { startedAt, next } : undefined;
    // Only what this slice has found: another instance may have mended the rest, or get the next slice.
    const found = this.store.entries().filter(({ seenAt }) => seenAt >= sweepingSince);
    logCensus(context.log, censusOf(found, this.notifier?.owedSince(notifications), Date.now()));
    if (next === undefined && startedAt !== undefined && failures.length === 0) {
      this.store.swept(startedAt);
      await this.notifier?.tidy(context, notifications, startedAt);
    }
    return progress;
  }

  entries(): Entry[] {
    const { sweepInterval } = this.runtime.config;
    if (sweepInterval > 0)
      this.store.dropUnseenSince(Date.now() - Math.max(LEAST_TRUST_MS, SWEEPS_TRUSTED * sweepInterval));
    return this.store.entries();
  }
}

/** One for each object and reason, however many namespaces it is about and whatever its words become. */
function newsOfProblems(problems: Problem[], remote?: Context['remote']): News[] {
  const groups = new Map<string, { first: Problem; count: number }>();
  for (const one of problems) {
    const id = digest([describeObject(one.object), one.object.metadata.uid, one.reason]);
    const group = groups.get(id) ?? { first: one, count: 0 };
    groups.set(id, { ...group, count: group.count + 1 });
  }
  return [...groups].map(([id, { first, count }]) => {
    const { object, reason, fix } = first;
    const message = count > 1 ? `${first.message} (and more like it: see kube-ripple status)` : first.message;
    const data = {
      object: aboutObject(object),
      reason,
      message: remote ? inMember(remote.name, message) : message,
      fix,
    };
    const isThere = remote && !remote.sourceUids.has(object.metadata.uid);
    return {
      id,
      type: 'problem.raised',
      data: isThere ? { ...data, member: remote.name, fix: fix && forMember(remote.name, fix) } : data,
    };
  });
}
