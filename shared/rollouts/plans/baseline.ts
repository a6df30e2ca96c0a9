import { placeholder, placeName } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS, SECRETS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { valueAt } from '../../kube/values/fields.ts';
import { lastOf } from '../../runtime/plan.ts';
import type { RolloutSpec } from '../../sources/stages/spec.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { parseVersionName } from '../../sources/versions/scheme.ts';
import { healthOfReplicas } from '../../workloads/health.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { readStamp, ROLLED_AT, sourceId } from '../../workloads/marks.ts';
import { isPodReady, RETRY_PATIENCE_MS } from '../../workloads/pods.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { imageReferences, ObjectReferences, repoint } from '../../workloads/references/references.ts';
import type { Reader, Target } from '../targets/target.ts';

/** With the names of 10,000 targets, this many still fit in one object. */
const MOST_BASELINES = 15_000;
const MOST_TO_CHOOSE_FROM = 6;
const HOUR_MS = 3_600_000;

/** How a reader stood as it was admitted. Stored as its fields in this order, with dots between. */
export interface Baseline {
  /** `h`: a Pod was ready on its template. `p`: none yet. `f`: failing. `u`: it had none. `c`: it was not on stable. */
  was?: string;
  /** A digest of all that decides how its Pods run, but for this source. */
  template?: string;
  /** A digest of when we had last rolled it. */
  roll?: string;
  /** Of the Pod that had most, and how many that makes in an hour. */
  restarts: number;
  hourly: number;
}

const idOf = ({ object, member }: Reader): string =>
  digest([placeName(member, object.metadata.namespace ?? ''), kindAndName(object)], 8);

export const lastRollOf = ({ object }: Reader): string => digest(annotation(object, ROLLED_AT), 4);

/**
 * Opting in rolls nothing, so the roll for one source may be the first to bind others. These are the others, if that is
 * all that has changed since the baseline. Only its digest is stored, so each choice of them is tried.
 */
export function firstBoundSince({ template }: Baseline, { object, ids }: Reader): string[] | undefined {
  const others = Object.keys(readStamp(object)).filter((id) => !id.startsWith('image/') && !ids.includes(id));
  const choices =
    others.length > MOST_TO_CHOOSE_FROM
      ? [[], others]
      : others.reduce<string[][]>((all, id) => [...all, ...all.map((some) => [...some, id])], [[]]);
  return choices.find((some) => templateOf({ object, ids: [...ids, ...some] }) === template);
}

/** The template's metadata is left out: a checksum or a restart changes nothing that a Pod runs. */
function templateOf({ object, ids }: Pick<Reader, 'object' | 'ids'>): string {
  const plain = structuredClone(object);
  const references = new ObjectReferences(object, []);
  // A re-apply names the source for a moment, so the versions of other sources are taken from our stamp.
  for (const kind of [CONFIG_MAPS.kind, SECRETS.kind])
    for (const field of references.to(placeholder(kind, object.metadata))) {
      const stem = parseVersionName(field.value)?.stem ?? field.value;
      repoint(
        plain,
        field,
        ids.includes(sourceId(kind, stem)) ? stem : (readStamp(object)[sourceId(kind, stem)] ?? field.value),
      );
    }
  for (const field of imageReferences(object)) {
    const id = sourceId('image', parseImage(field.value)?.repository ?? '');
    if (ids.includes(id)) repoint(plain, field, id);
  }
  return digest(valueAt(plain, [...(podTemplatePath(object) ?? ['spec', 'template']), 'spec']), 6);
}

export function baselineOf({ baselines }: RolloutSpec, reader: Reader): Baseline {
  const [was, template, roll, restarts, hourly = 0] = baselines[idOf(reader)]?.split('.') ?? [];
  // Stored format: one with three fields has a digest that was made another way.
  return {
    // How its old containers did excuses nothing.
    was: reader.isReleased ? 'c' : was,
    template: restarts && template,
    roll,
    restarts: Number(restarts ?? 0),
    hourly: Number(hourly),
  };
}

/** One that is not on stable may be failing because of a candidate, so it is not excused. */
export function stateBefore({ isOnStable, replicas }: Reader, now: number): 'h' | 'p' | 'f' | 'u' | 'c' {
  const state = replicas && healthOfReplicas(replicas, now).state;
  if (!replicas || state === 'unknown') return 'u';
  if (!isOnStable) return 'c';
  if (state === 'failed') return 'f';
  return state === 'healthy' || replicas.updated.some(isPodReady) ? 'h' : 'p';
}

function takeBaseline(reader: Reader, spec: RolloutSpec, now: number): Baseline {
  const [was, earlier, roll] = [stateBefore(reader, now), baselineOf(spec, reader), lastRollOf(reader)];
  // It has not been on stable since a superseded candidate was admitted, so that is still what to compare with.
  if (was === 'c' && earlier.template) return { ...earlier, roll };
  const pods = was === 'c' || was === 'f' ? [] : (reader.replicas?.updated ?? []);
  const rates = pods.map(
    ({ restarts, createdAt }) => (restarts * HOUR_MS) / Math.max(now - createdAt, RETRY_PATIENCE_MS),
  );
  return {
    was,
    template: templateOf(reader),
    roll,
    restarts: lastOf(pods.map(({ restarts }) => restarts)) ?? 0,
    hourly: Math.ceil(lastOf(rates) ?? 0),
  };
}

export function withBaselines(spec: RolloutSpec, batch: Target[], now: number): RolloutSpec['baselines'] {
  const baselines = { ...spec.baselines };
  let room = MOST_BASELINES - Object.keys(baselines).length;
  for (const reader of batch.flatMap(({ readers }) => readers).filter(({ isAffected }) => isAffected)) {
    const { was, template, roll, restarts, hourly } = takeBaseline(reader, spec, now);
    if (room-- > 0 || was === 'f')
      baselines[idOf(reader)] = [was, template, roll, restarts, hourly].join('.');
  }
  return baselines;
}

/** How often the old Pods would have restarted in this time. */
export function restartsExpected({ hourly }: Baseline, ms: number): number {
  return (hourly * ms) / HOUR_MS;
}
