interface Read<Value> {
  startedAt: number;
  result: Promise<Value>;
  isDone: boolean;
}

/** Lets the tasks of one invocation share a costly read, such as that of every Pod in a namespace. */
export class SharedReads<Value> {
  private readonly reads = new Map<string, Read<Value>>();

  /** The result of a read that started no sooner than `since`, by `performance.now()`. One read of an id runs at a time. */
  async startedSince(id: string, since: number, read: () => Promise<Value>): Promise<Value> {
    const { reads } = this;
    for (let last = reads.get(id); last; last = reads.get(id)) {
      if (last.startedAt >= since) return last.result;
      if (last.isDone) break;
      await last.result.catch(() => undefined);
    }
    const next: Read<Value> = {
      startedAt: performance.now(),
      result: read().finally(() => (next.isDone = true)),
      isDone: false,
    };
    reads.set(id, next);
    return next.result;
  }
}
