interface Read {
  startedAt: number;
  result: Promise<unknown>;
  isDone: boolean;
}

/** Lets the tasks of one invocation share a costly read, such as that of every Pod in a namespace. */
export class SharedReads {
  private readonly reads = new Map<string, Read>();

  /** The result of a read that started no sooner than `since`, by `performance.now()`. One read of an id runs at a time. */
  async startedSince<Value>(id: string, since: number, read: () => Promise<Value>): Promise<Value> {
    const { reads } = this;
    for (let last = reads.get(id); last; last = reads.get(id)) {
      if (last.startedAt >= since) return last.result as Promise<Value>;
      if (last.isDone) break;
      await last.result.catch(() => undefined);
    }
    const next: Read = {
      startedAt: performance.now(),
      result: read().finally(() => (next.isDone = true)),
      isDone: false,
    };
    reads.set(id, next);
    return next.result as Promise<Value>;
  }
}
