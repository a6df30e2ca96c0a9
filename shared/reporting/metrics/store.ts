import { formatKey, keyOf, type Key } from '../../kube/objects/key.ts';
import { identify, idOf, type Identity } from '../../kube/objects/kube-object.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { isWorse, type Plan, type Roll, type Status } from '../../runtime/plan.ts';

/** The API server's times are whole seconds, by another clock. */
const CLOCK_SLACK_MS = 5000;

/** One object's status, in the few bytes that metrics keep of it. */
export interface Sample
  extends Identity, Pick<Status, 'state' | 'reason' | 'key' | 'changedAt' | 'phase' | 'roll'> {}

/** A version or a rollout counts as its source. */
export function sampleOf({
  object,
  role,
  parent,
  state,
  reason,
  key,
  changedAt,
  phase,
  roll,
}: Status): Sample {
  const identity = parent && (role === 'version' || role === 'rollout') ? parent : identify(object);
  return { ...identity, state, reason, key, changedAt, phase, roll };
}

/** What one reconcile has found. The next of its concern and subject replaces it. */
export interface Finding extends Pick<Plan, 'covers'> {
  concern: string;
  samples: Sample[];
}

export interface Entry extends Sample {
  /** What the reconcile that found it had read is at least this new. */
  asOf: number;
  /** When a reconcile last confirmed it. */
  seenAt: number;
  /** When it was last known not to be behind. */
  notBehindAt?: number;
  /** When it was last known to be current. */
  currentAt?: number;
  behindSince?: number;
}

/** The statuses that this instance has found. It is only memory, which one sweep fills again. */
export class StatusStore {
  /** Is told the seconds from an edit to healthy pods. */
  onHealthy?: (sample: Sample, seconds: number) => void;
  /** By concern, subject and object. */
  private readonly concerns = new Map<string, Map<string, Map<string, Entry>>>();
  /** When the last whole sweep began. What it did not find was not behind then. */
  private sweptAt?: number;

  /** A reconcile that began before another, and ended after it, does not undo what that one found. */
  update({ concern, samples, covers }: Finding, subject: Key, asOf: number, now: number): void {
    const subjects = this.concerns.get(concern) ?? new Map<string, Map<string, Entry>>();
    const entries = subjects.get(formatKey(subject)) ?? new Map<string, Entry>();
    const found = worstById(samples);
    for (const [id, earlier] of entries)
      if (!found.has(id) && earlier.asOf <= asOf && (covers?.(earlier) ?? true)) entries.delete(id);
    for (const [id, sample] of found) {
      const earlier = entries.get(id);
      if (!earlier || earlier.asOf <= asOf) entries.set(id, this.entryFor(sample, earlier, asOf, now));
    }
    this.concerns.set(concern, subjects);
    if (entries.size > 0) subjects.set(formatKey(subject), entries);
    else subjects.delete(formatKey(subject));
  }

  /** For an object whose subject is its namespace, and whose deletion brings no reconcile. */
  forget(key: Key): void {
    const subject = formatKey(keyOf(NAMESPACES, { name: key.namespace ?? '' }));
    const deleted = formatKey(key);
    for (const subjects of this.concerns.values()) {
      const entries = subjects.get(subject);
      for (const [id, entry] of entries ?? []) if (entry.key === deleted) entries?.delete(id);
    }
  }

  /** A sweep that began then has covered everything, so what it has not found is gone. */
  swept(startedAt: number): void {
    this.sweptAt = startedAt;
    this.dropUnseenSince(startedAt);
  }

  dropUnseenSince(time: number): void {
    this.concerns.forEach((subjects) => {
      for (const [subject, entries] of subjects) {
        for (const [id, { seenAt }] of entries) if (seenAt < time) entries.delete(id);
        if (entries.size === 0) subjects.delete(subject);
      }
    });
  }

  /** Each object once, as the concern that finds it worst off has it. */
  entries(): Entry[] {
    const all = [...this.concerns.values()].flatMap((subjects) =>
      [...subjects.values()].flatMap((entries) => [...entries.values()]),
    );
    return [...worstById(all).values()];
  }

  private entryFor(sample: Sample, earlier: Entry | undefined, asOf: number, now: number): Entry {
    const entry = {
      ...sample,
      asOf,
      seenAt: now,
      roll: this.timed(sample, earlier),
      currentAt: sample.state === 'current' ? asOf : earlier?.currentAt,
    };
    if (sample.state !== 'behind') return { ...entry, notBehindAt: asOf };
    const notBefore = earlier?.notBehindAt ?? this.sweptAt ?? 0;
    const since = Math.min(now, Math.max(sample.changedAt ?? now, notBefore));
    return { ...entry, behindSince: earlier?.behindSince ?? since };
  }

  /** The roll, with its edit's time for as long as its end is awaited. So each is measured once. */
  private timed(sample: Sample, earlier: Entry | undefined): Roll | undefined {
    const { roll } = sample;
    if (!roll) return undefined;
    // An edit from before the object was last current is not what made it roll.
    const isCause = (roll.editedAt ?? 0) >= (earlier?.currentAt ?? Infinity) - CLOCK_SLACK_MS;
    const ofNewRoll = isCause ? roll.editedAt : undefined;
    const editedAt = earlier?.roll?.id === roll.id ? earlier.roll.editedAt : ofNewRoll;
    if (editedAt === undefined || roll.healthyAt === undefined) return { id: roll.id, editedAt };
    this.onHealthy?.(sample, Math.max(0, roll.healthyAt - editedAt) / 1000);
    return { id: roll.id };
  }
}

function worstById<One extends Sample>(all: One[]): Map<string, One> {
  const worst = new Map<string, One>();
  for (const one of all) {
    const id = idOf(one);
    const other = worst.get(id);
    if (!other || isWorse(one, other)) worst.set(id, one);
  }
  return worst;
}
