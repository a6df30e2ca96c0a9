import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { COPY_OF, homeOf } from '../../copies/marks.ts';
import { copiedResource } from '../../copies/observe.ts';
import { COPY_FROM } from '../../kube/objects/metadata.ts';
import { digest, labelValue } from '../../kube/values/digest.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import type { CheckResult } from '../../sources/stages/spec.ts';
import type { ObservedStaged } from '../observation.ts';
import type { RolloutPolicy } from '../policy.ts';
import type { AlertSeries, Answer, Answers, HookResult, QueryValues } from './answers.ts';
import { checkResults, hookHasDecided } from './results-plan.ts';
import { askAlerts, askQuery } from './servers.ts';
import { checksFor, type Subject, subjectsOf } from './subjects-plan.ts';

// A reconcile never waits long for an answer, so a slow Prometheus or hook delays no rollback and no other rollout. The
// call goes on beside it, and a later reconcile finds the answer.

const PATIENCE_MS = 250;
/** An older answer says too little about now. */
const OLDEST_MS = 90_000;

interface Question<Value> {
  /** Set while a call is on its way. */
  call?: Promise<void>;
  answer?: Answer<Value>;
  answeredAt: number;
  /** The invocation that last asked. */
  askedBy?: AbortSignal;
}

type Questions<Value> = LRUCache<string, Question<Value>>;
const remembered = <Value>(): Questions<Value> =>
  new LRUCache({ max: 2000, ttl: 2 * OLDEST_MS, updateAgeOnGet: true });
const alertQuestions = (): Questions<AlertSeries> => remembered();
const queryQuestions = (): Questions<QueryValues> => remembered();
const hookQuestions = (): Questions<HookResult> => remembered();

/** Asking a hook again after its verdict would run a test twice, and could replace a failure that nobody has read yet. */
const isFinal = (answer: object | undefined): boolean =>
  answer !== undefined && 'result' in answer && answer.result !== 'later';

export async function answerTo<Value>(
  { config, timer, signal }: Pick<Context, 'config' | 'timer' | 'signal'>,
  questions: Questions<Value>,
  id: string,
  ask: () => Promise<Value>,
): Promise<Answer<Value> | undefined> {
  const question = questions.get(id) ?? { answeredAt: 0 };
  questions.set(id, question);
  const askedAt = Date.now();
  // With no timer the invocation stays for its answers, since the platform may stop the processor once it has ended.
  const isDue =
    askedAt >= question.answeredAt + config.healthInterval && (timer ?? question.askedBy !== signal);
  if (isDue && !question.call && !isFinal(question.answer)) {
    if (!timer || askedAt > question.answeredAt + OLDEST_MS) question.answer = undefined;
    question.askedBy = signal;
    question.call = ask()
      .then(
        (value) => ({ ...value, askedAt }),
        (error: unknown) => ({ askedAt, fault: messageOf(error) }),
      )
      .then((answer) => void Object.assign(question, { answer, answeredAt: Date.now(), call: undefined }));
    await Promise.race([question.call, sleep(PATIENCE_MS)]);
  }
  return question.answer;
}

async function unchangedNamespaces(
  { cluster }: Context,
  { key, staging }: ObservedStaged,
  subjects: Subject[],
): Promise<string[]> {
  const changed = new Set(subjects.map(({ target }) => target.name));
  const copies = await cluster.listMetadata(copiedResource(key), {
    labelSelector: `${COPY_FROM}=${homeOf(key)},${COPY_OF}=${labelValue(key.name)}`,
  });
  return copies
    .map(({ metadata }) => metadata.namespace ?? '')
    .filter((name) => !changed.has(name) && !staging.superseded.has(name));
}

/** Hooks are called last, once all else has passed, since a test costs more than a query. */
export async function askChecks(
  context: Context,
  observed: ObservedStaged,
  policy: RolloutPolicy,
  havePodsPassed: boolean,
): Promise<Answers> {
  const { config, member } = context;
  const {
    record,
    staging: { spec },
    now,
  } = observed;
  const { alerts: rules, checks } = checksFor(observed, policy);
  const subjects = subjectsOf(observed, policy);
  const answers: Answers = { queries: new Map(), hooks: new Map(), isAwaited: false };
  if (subjects.length === 0) return answers;
  const ask = async <Value>(
    cache: () => Questions<Value>,
    name: string,
    call: () => Promise<Value>,
  ): Promise<Answer<Value> | undefined> => {
    const id = digest([
      record?.object.metadata.uid,
      spec.run,
      spec.admitted.length,
      spec.progress?.resumedAt,
      name,
    ]);
    const answer = await answerTo(context, member.cache(cache), id, call);
    answers.isAwaited ||= !answer;
    return answer;
  };
  const inHub = rules ? await unchangedNamespaces(context, observed, subjects) : [];
  [answers.alerts] = await Promise.all([
    rules && ask(alertQuestions, '', () => askAlerts(config, observed, { rules, subjects, inHub })),
    ...checks.map(async ({ name, query }) => {
      const answer =
        query === undefined
          ? undefined
          : await ask(queryQuestions, name, () => askQuery(config, query, subjects));
      if (answer) answers.queries.set(name, answer);
    }),
  ]);
  const hooks = checks.filter(({ hook }) => hook !== undefined);
  const batch = subjects.filter(({ isPast }) => !isPast);
  const isOpen = ({ check, state }: CheckResult): boolean =>
    state !== 'passed' && state !== 'failed' && !hooks.some(({ name }) => name === check);
  const isTheirTurn =
    havePodsPassed &&
    !answers.isAwaited &&
    !checkResults({ ...observed, answers }, policy, true).some(isOpen);
  const due =
    isTheirTurn && batch.length > 0 ? hooks.filter((check) => !hookHasDecided(check, observed)) : [];
  // A test may have effects of its own.
  if (due.length > 0 && (config.dryRun || (await context.paused())))
    return {
      ...answers,
      hooks: new Map(
        due.map(({ name }) => [name, { askedAt: now, fault: 'no hook is called in a dry run or a pause' }]),
      ),
    };
  await Promise.all(
    due.map(async (check) => {
      const answer = await ask(hookQuestions, check.name, async () =>
        (await import('./hook.ts')).callHook(config, observed, check, batch),
      );
      if (answer) answers.hooks.set(check.name, answer);
    }),
  );
  return answers;
}
