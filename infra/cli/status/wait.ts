import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, UnreachableError } from '../../../shared/kube/client/http/api-error.ts';
import { idOf } from '../../../shared/kube/objects/kube-object.ts';
import { messageOf } from '../../../shared/kube/values/input-error.ts';
import { counted } from '../../../shared/kube/values/text.ts';
import { surveyStatus, type Focus, type Survey } from '../../../shared/reporting/tree/survey.ts';
import { flatten, type Link } from '../../../shared/reporting/tree/tree.ts';
import { withContext, type Runtime } from '../../../shared/runtime/context.ts';
import { EXIT, remark } from '../terminal.ts';
import { countPods, countStates, totals } from './outline.ts';

const SHORTEST_PAUSE_MS = 500;

/** An API server that restarts in the middle of a wait must not fail the pipeline. */
function remarkIfTransient(error: unknown): void {
  const transient = error instanceof UnreachableError || (error instanceof ApiError && error.transient);
  if (!transient) throw error;
  remark(`Could not read the cluster: ${messageOf(error)}`);
}

/** Surveys again and again while `goesOn`. At the time limit, the last whole survey is the answer. */
export async function keepSurveying(
  runtime: Runtime,
  focus: Focus,
  first: Survey,
  { timeoutMs, goesOn }: { timeoutMs: number; goesOn: (survey: Survey) => boolean },
): Promise<Survey> {
  let [survey, tookMs] = [first, 0];
  const config = { ...runtime.config, deadline: timeoutMs };
  await withContext({ ...runtime, config }, async (context) => {
    const { signal } = context;
    try {
      while (goesOn(survey)) {
        // A large cluster gets as long a rest as the survey took.
        await sleep(Math.max(SHORTEST_PAUSE_MS, tookMs), undefined, { signal });
        const startedAt = Date.now();
        const fresh = await surveyStatus(context, focus).catch((error: unknown) => {
          if (!signal.aborted) remarkIfTransient(error);
        });
        survey = fresh ?? survey;
        tookMs = Date.now() - startedAt;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  });
  return survey;
}

const rolloutsIn = ({ sources }: Survey): Link[] => flatten(sources).filter(({ role }) => role === 'rollout');

function whyNotYet(survey: Survey, behind: number): string {
  const rollout = rolloutsIn(survey).find(({ state }) => state === 'behind');
  if (!rollout) return `Timed out with ${behind} behind. If nothing moves, run: kube-ripple doctor`;
  const { name, phase, reason = '', fix } = rollout;
  return phase === 'Progressing'
    ? `Nothing has failed, and the rollout ${name} goes on: ${reason}. To see it end, raise --timeout.`
    : `The rollout ${name} is still waiting: ${reason}.${fix ? ` Next: ${fix}` : ''}`;
}

/** What `--wait` waits for, and how that ends. */
export class Waiting {
  /** The rollouts that were seen running. One that is rolled back later has failed, whoever did that. */
  private readonly followed = new Set<string>();
  private said = '';

  constructor(private readonly flags: { watch?: boolean; healthy?: boolean; allowBlocked?: boolean }) {}

  readonly goesOn = (survey: Survey): boolean => {
    for (const link of rolloutsIn(survey)) if (link.state === 'behind') this.followed.add(idOf(link));
    if (!this.isPending(survey)) return false;
    const news = [
      totals(survey.sources),
      // The members of a group all say the same.
      ...new Set(rolloutsIn(survey).flatMap(({ state, reason = '' }) => (state === 'behind' ? reason : []))),
    ].join('; ');
    if (news !== this.said && !this.flags.watch) remark(`Waiting: ${(this.said = news)}`);
    return true;
  };

  exitCode(survey: Survey): number {
    const { behind, blocked } = countStates(survey.sources);
    const { failed, progressing } = countPods(survey.sources);
    const lost = rolloutsIn(survey).find(
      (link) =>
        link.phase === 'Halted' ||
        link.phase === 'RollingBack' ||
        (link.phase === 'RolledBack' && (link.state === 'blocked' || this.followed.has(idOf(link)))),
    );
    const ending = (code: number, text: string): number => (remark(text), code);
    if (lost)
      return ending(
        EXIT.problems,
        `The rollout ${lost.name} ${{ Halted: 'has halted', RollingBack: 'is being rolled back' }[lost.phase ?? ''] ?? 'was rolled back'}: ${lost.reason ?? ''}`,
      );
    if (this.isPending(survey) && behind) return ending(EXIT.timedOut, whyNotYet(survey, behind));
    if (this.flags.healthy && failed)
      return ending(EXIT.problems, `The pods of ${counted(failed, 'workload')} are failing.`);
    if (this.isPending(survey))
      return ending(
        EXIT.timedOut,
        `Timed out with the pods of ${counted(progressing, 'workload')} not ready.`,
      );
    if (!blocked || this.flags.allowBlocked) return 0;
    return ending(
      EXIT.problems,
      `${blocked} blocked, which waiting does not mend; --allow-blocked lets that pass.`,
    );
  }

  private isPending(survey: Survey): boolean {
    // What is behind a rollout that needs a person will not arrive. After a rollback, the way back is waited for.
    if (rolloutsIn(survey).some(({ state, phase }) => state === 'blocked' && phase !== 'RolledBack'))
      return false;
    const { failed, progressing } = countPods(survey.sources);
    return (
      Boolean(countStates(survey.sources).behind) ||
      (this.flags.healthy === true && progressing > 0 && failed === 0)
    );
  }
}
