import type { Problem, Revisit } from '../objects/plan.ts';

/** What a reconcile, or many, came to. */
export interface Report {
  /** Each write that was made, or that a dry run would make. */
  written: { write: string; summary: string }[];
  problems: Problem[];
  /** Passing failures: the event must come again. */
  failures: string[];
  revisits: Revisit[];
}

export function emptyReport(): Report {
  return { written: [], problems: [], failures: [], revisits: [] };
}

export function mergeReports(reports: Report[]): Report {
  return {
    written: reports.flatMap((report) => report.written),
    problems: reports.flatMap((report) => report.problems),
    failures: reports.flatMap((report) => report.failures),
    revisits: reports.flatMap((report) => report.revisits),
  };
}
