import { formatKey, keyOf, type Key } from '../../kube/objects/key.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { isWorse, standingId, type Roll, type Standing, type Tally } from './tally.ts';

/** The API server's times are whole seconds, by another clock. */
const CLOCK_SLACK_MS = 5000;

export interface Entry extends Standing {
  /** What the look that found it had read is at least this new. */
  asOf: number;
  /** When a look last spoke for it. */
  seenAt: number;
  /** When it was last known not to be behind. */
  notBehindAt?: number;
  /** When it was last known to be current. */
  currentAt?: number;
  behindSince?: number;
}

/** Where the objects stand that this instance has looked at. It is only memory, which one sweep fills again. */
export class Ledger {
  /** Is told the seconds from an edit to healthy pods. */
  onHealthy?: (standing: Standing, seconds: number) => void;
  /** By concern, subject and object. */
  private readonly concerns = new Map<string, Map<string, Map<string, Entry>>>();
  /** When the last whole sweep began. What it did not find was not behind then. */
  private sweptAt?: number;

  /** A look that began before another, and ended after it, does not undo what that one found. */
  record({ concern, standings, covers }: Tally, subject: Key, asOf: number, now: number): void {
    const subjects = this.concerns.get(concern) ?? new Map<string, Map<string, Entry>>();
    const entries = subjects.get(formatKey(subject)) ?? new Map<string, Entry>();
    const found = worstById(standings);
    for (const [id, earlier] of entries)
      if (!found.has(id) && earlier.asOf <= asOf && (covers?.(earlier) ?? true)) entries.delete(id);
    for (const [id, standing] of found) {
      const earlier = entries.get(id);
      if (!earlier || earlier.asOf <= asOf) entries.set(id, this.entryFor(standing, earlier, asOf, now));
    }
    this.concerns.set(concern, subjects);
    if (entries.size > 0) subjects.set(formatKey(subject), entries);
    else subjects.delete(formatKey(subject));
  }

  /** For an object whose subject is its namespace, and whose deletion brings no look. */
  forget(key: Key): void {
    const subject = formatKey(keyOf(NAMESPACES, { name: key.namespace ?? '' }));
    const deleted = formatKey(key);
    for (const subjects of this.concerns.values()) {
      const entries = subjects.get(subject);
      for (const [id, entry] of entries ?? []) if (entry.key === deleted) entries?.delete(id);
    }
  }

  /** A sweep that began then has looked at everything, so what it has not found is gone. */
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

  private entryFor(standing: Standing, earlier: Entry | undefined, asOf: number, now: number): Entry {
    const entry = {
      ...standing,
      asOf,
      seenAt: now,
      roll: this.timed(standing, earlier),
      currentAt: standing.state === 'current' ? asOf : earlier?.currentAt,
    };
    if (standing.state !== 'behind') return { ...entry, notBehindAt: asOf };
    const notBefore = earlier?.notBehindAt ?? this.sweptAt ?? 0;
    const since = Math.min(now, Math.max(standing.changedAt ?? now, notBefore));
    return { ...entry, behindSince: earlier?.behindSince ?? since };
  }

  /** The roll, with its edit's time for as long as its end is awaited. So each is measured once. */
  private timed(standing: Standing, earlier: Entry | undefined): Roll | undefined {
    const { roll } = standing;
    if (!roll) return undefined;
    // An edit from before the object was last current is not what made it roll.
    const isCause = (roll.editedAt ?? 0) >= (earlier?.currentAt ?? Infinity) - CLOCK_SLACK_MS;
    const ofNewRoll = isCause ? roll.editedAt : undefined;
    const editedAt = earlier?.roll?.id === roll.id ? earlier.roll.editedAt : ofNewRoll;
    if (editedAt === undefined || roll.healthyAt === undefined) return { id: roll.id, editedAt };
    this.onHealthy?.(standing, Math.max(0, roll.healthyAt - editedAt) / 1000);
    return { id: roll.id };
  }
}

function worstById<One extends Standing>(all: One[]): Map<string, One> {
  const worst = new Map<string, One>();
  for (const one of all) {
    const id = standingId(one);
    const other = worst.get(id);
    if (!other || isWorse(one, other)) worst.set(id, one);
  }
  return worst;
}
