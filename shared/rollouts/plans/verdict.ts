import { templateDigest } from '../../binding/decisions/staleness.ts';
import { placeholder } from '../../kube/objects/kube-object.ts';
import { annotation, isPaused } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS, SECRETS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { formatDuration } from '../../kube/values/duration.ts';
import { pauseOn, type Stop } from '../../runtime/stops/stop-plan.ts';
import type { Explanation, RolloutSpec } from '../../sources/stages/record.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { parseVersionName } from '../../sources/versions/scheme.ts';
import type { Health } from '../../workloads/health.ts';
import { readBinding, ROLLED_AT, sourceId } from '../../workloads/marks.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { imageReferences, ObjectReferences, repoint } from '../../workloads/references/references.ts';
import type { Reader, Target } from '../targets/target.ts';

/** With the names of 10,000 targets, this many still fit in one object. */
const MOST_BASELINES = 15_000;

export interface Failure extends Explanation {
  target: string;
  /** Why going back to stable is not the answer, if it is not. */
  doubt?: string;
}

/** What the admitted targets say about the candidate. */
export interface Verdict {
  failures: Failure[];
  /** Targets that have yet to get it, and those whose pods are on their way. */
  unwritten: Target[];
  progressing: Target[];
  paused?: Stop;
}

const idOf = ({ object }: Reader): string => digest([object.metadata.namespace, kindAndName(object)], 8);
const lastRollOf = ({ object }: Reader): string => digest(annotation(object, ROLLED_AT), 4);

/** A digest of the pod template without anything that we bind, so it changes only by another's hand. */
function authoredTemplate({ object }: Reader, repository: string | undefined): string {
  const plain = structuredClone(object);
  const references = new ObjectReferences(object, []);
  for (const kind of [CONFIG_MAPS.kind, SECRETS.kind])
    for (const field of references.to(placeholder(kind, object.metadata)))
      repoint(plain, field, parseVersionName(field.value)?.stem ?? field.value);
  for (const field of imageReferences(object)) {
    const own = parseImage(field.value)?.repository ?? '';
    if (own === repository || readBinding(object, sourceId('image', own)).sequence !== undefined)
      repoint(plain, field, own);
  }
  return templateDigest(plain).slice(0, 6);
}

const repositoryOf = ({ candidate }: RolloutSpec): string | undefined =>
  parseImage(candidate?.image ?? '')?.repository;

/** One that is still on an earlier candidate may be failing because of that, so it is not excused. */
function healthBefore({ isOnStable, health }: Reader): Health['state'] {
  return isOnStable || health?.state === 'unknown' ? (health?.state ?? 'unknown') : 'healthy';
}

/** Whether its pods can show that the candidate is bad. */
export function givesEvidence(reader: Reader): boolean {
  return reader.isAffected && ['healthy', 'progressing'].includes(healthBefore(reader));
}

/**
 * How the readers of a batch stand as it is admitted: `HEALTH.TEMPLATE.ROLL`, by the first notification of the health.
 */
export function withBaselines(spec: RolloutSpec, batch: Target[]): RolloutSpec['baselines'] {
  const baselines = { ...spec.baselines };

  let room = MOST_BASELINES - Object.keys(baselines).length;
  for (const { readers } of batch)
    for (const reader of readers.filter(({ isAffected }) => isAffected)) {
      const state = healthBefore(reader);
      if (room-- > 0 || state === 'failed')
        baselines[idOf(reader)] = [
          state[0],
          authoredTemplate(reader, repositoryOf(spec)),
          lastRollOf(reader),
        ].join('.');
    }
  return baselines;
}

interface Judging {
  spec: RolloutSpec;
  /** The source's own namespace. */
  home?: string;
  /** The earliest time from which any deadline counts. */
  clockFrom: number;
  deadlineMs: number;
  now: number;
}

function failureOf(reader: Reader, cause: Explanation, { spec, home }: Judging): Omit<Failure, 'target'> {
  const { object, restarts } = reader;
  const { namespace = '' } = object.metadata;
  const [, template] = spec.baselines[idOf(reader)]?.split('.') ?? [];
  let doubt: string | undefined;
  if (template !== undefined && template !== authoredTemplate(reader, repositoryOf(spec)))
    doubt = 'somebody else has changed its template too';
  if (restarts && namespace === home) doubt = 'it reads the source itself, which we do not change';
  // Whoever may read this record need not be allowed to see into other namespaces.
  const message =
    namespace === home ? `${kindAndName(object)}: ${cause.message}` : `${namespace}: ${cause.reason}`;
  return { reason: cause.reason, message, doubt };
}

type Finding = 'unwritten' | 'progressing' | Omit<Failure, 'target'> | undefined;

/** A workload that was not healthy before the change either is not failed by the deadline. */
function judgePods(reader: Reader, health: Health, judging: Judging, wasProgressing: boolean): Finding {
  const { clockFrom, deadlineMs, now } = judging;
  if (health.state === 'healthy') return undefined;
  if (health.state === 'failed') return failureOf(reader, health, judging);
  if (now < Math.max(clockFrom, Date.parse(annotation(reader.object, ROLLED_AT) ?? '') || 0) + deadlineMs)
    return 'progressing';
  const message = `it is not healthy after ${formatDuration(deadlineMs)}: ${health.message}`;
  return wasProgressing ? undefined : failureOf(reader, { reason: 'DeadlineExceeded', message }, judging);
}

function judgeReader(reader: Reader, judging: Judging): Finding {
  const [before, , lastRoll] = judging.spec.baselines[idOf(reader)]?.split('.') ?? [];
  const { health } = reader;
  const wasRolled = lastRoll !== lastRollOf(reader);
  if (!reader.isAffected || before === 'f' || health?.state === 'unknown') return undefined;
  if (reader.isUndone && wasRolled && !reader.hasCandidate)
    return {
      ...failureOf(reader, { reason: 'Undone', message: 'it was rolled back by hand' }, judging),
      doubt: 'only they know why',
    };
  if (!reader.hasCandidate) return 'unwritten';
  // Pods that were never restarted say nothing about the candidate.
  if (!health || (reader.restarts && !wasRolled)) return undefined;
  return judgePods(reader, health, judging, before === 'p');
}

/** Every admitted target is judged each time, so an early batch that breaks later still counts. */
export function judge(admitted: Target[], judging: Judging): Verdict {
  const affected = admitted.flatMap(({ readers }) =>
    readers.filter(({ isAffected }) => isAffected).map(({ object }) => object),
  );
  const paused = pauseOn([...admitted.map(({ namespace }) => namespace), ...affected].find(isPaused));
  const verdict: Verdict = { failures: [], unwritten: [], progressing: [], paused };
  for (const target of admitted) {
    const results = target.readers.map((reader) =>
      judgeReader(reader, paused ? { ...judging, clockFrom: judging.now } : judging),
    );
    const failures = results.filter((result) => typeof result === 'object');
    const failure = failures.find(({ doubt }) => doubt === undefined) ?? failures[0];
    if (failure) verdict.failures.push({ target: target.name, ...failure });
    else if (!target.isWritten || results.includes('unwritten')) verdict.unwritten.push(target);
    else if (results.includes('progressing')) verdict.progressing.push(target);
  }
  return verdict;
}
