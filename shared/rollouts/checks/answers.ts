// What the function has been told by Prometheus and hooks. Plans take it as one more thing that was observed.

export interface Series {
  labels: Record<string, string>;
  value: number;
}

/** `fault`: why there is no verdict, in our own words. */
export type Answer<Value> = { askedAt: number } & (({ fault?: undefined } & Value) | { fault: string });

export interface AlertSeries {
  series: Series[];
  /** The namespaces that have a copy, and not the change. */
  unchanged: string[];
  /** Why the alerts of some targets are not among them. */
  gap?: string;
}

export interface QueryValues {
  /** By target. One that was not asked about is missing. */
  values: Map<string, number[]>;
  /** Why one was not. */
  gap?: string;
}

export interface HookResult {
  result: 'pass' | 'fail' | 'later';
  message?: string;
}

/** A question that is still open has no entry. */
export interface Answers {
  alerts?: Answer<AlertSeries>;
  /** By the name of the check. */
  queries: Map<string, Answer<QueryValues>>;
  hooks: Map<string, Answer<HookResult>>;
  /** Whether any is still open. */
  isAwaited: boolean;
}
