/** A lane that has given no answer for this long is slow. */
const SLOW_MS = 5000;
/** The time limit of the one request at a time that a stalled lane takes. */
const TRIAL_MS = 2000;
/** After this long a stalled lane gets its full time limit again, since it may now be slow but working. */
const STALL_MS = 30_000;

interface Lane {
  inFlight: number;
  /** When it last answered, or was last idle. */
  heardAt: number;
  /** When a request that had hung last ended in failure. */
  failedAt?: number;
  onTrial: boolean;
  /** Wakes each request that waits for a place, oldest first. */
  waiting: Set<() => void>;
}

/** Thrown in place of waiting. Whoever gets it tries again later. */
export class StalledError extends Error {
  override readonly name = 'StalledError';
}

/**
 * Keeps one slow receiver from using up what all share. Each has a lane of `width` requests. Once it hangs, it gets one
 * short trial at a time and all else fails at once, until it answers again.
 */
export class Lanes {
  private readonly lanes = new Map<string, Lane>();

  /** `isHang`: whether a request that failed after a long time counts against its lane. */
  constructor(
    private readonly width: number,
    private readonly isHang: (error: unknown) => boolean,
  ) {}

  /** The lanes that hang now, or did a moment ago. */
  get slow(): string[] {
    return [...this.lanes].flatMap(([name, lane]) => (isSilent(lane) || hasFailed(lane) ? name : []));
  }

  /** `work` gets a time limit only for a trial. */
  async run<Result>(name: string, work: (limitMs?: number) => Promise<Result>): Promise<Result> {
    for (;;) {
      const lane = this.lanes.get(name) ?? { inFlight: 0, heardAt: 0, onTrial: false, waiting: new Set() };
      const isFull = lane.inFlight >= this.width;
      const isStalled = hasFailed(lane) || (isFull && isSilent(lane));
      if (isStalled && lane.onTrial)
        throw new StalledError(`${name} does not answer, so this waits for a later try`);
      if (isStalled || !isFull) return this.send(name, lane, isStalled, work);
      await nextTurn(lane);
    }
  }

  private async send<Result>(
    name: string,
    lane: Lane,
    isTrial: boolean,
    work: (limitMs?: number) => Promise<Result>,
  ): Promise<Result> {
    const startedAt = Date.now();
    this.lanes.set(name, lane);
    if (lane.inFlight++ === 0) lane.heardAt = startedAt;
    lane.onTrial ||= isTrial;
    try {
      const result = await work(isTrial ? TRIAL_MS : undefined);
      Object.assign(lane, { heardAt: Date.now(), failedAt: undefined });
      return result;
    } catch (error) {
      if (!this.isHang(error)) Object.assign(lane, { heardAt: Date.now(), failedAt: undefined });
      else if (Date.now() - startedAt >= SLOW_MS) lane.failedAt = Date.now();
      throw error;
    } finally {
      if (isTrial) lane.onTrial = false;
      lane.inFlight--;
      for (const wake of lane.waiting) {
        wake();
        // One place is free. Waking all for it would cost the square of their number.
        if (!isTrial && !hasFailed(lane)) break;
      }
      if (lane.inFlight + lane.waiting.size === 0 && !hasFailed(lane)) this.lanes.delete(name);
    }
  }
}

/** Also ends by itself, since nothing tells when a lane has fallen silent. */
function nextTurn({ waiting }: Lane): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      waiting.delete(wake);
      resolve();
    };
    const timer = setTimeout(wake, SLOW_MS / 5);
    waiting.add(wake);
  });
}

const isSilent = ({ inFlight, heardAt }: Lane): boolean => inFlight > 0 && Date.now() - heardAt > SLOW_MS;
const hasFailed = ({ failedAt = -Infinity }: Lane): boolean => Date.now() - failedAt < STALL_MS;
