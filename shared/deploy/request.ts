import type { ApiResource } from '../kube/objects/resources.ts';
import type { App } from './app/app.ts';
import type { Outputs } from './app/record.ts';
import type { ManifestText } from './input/read.ts';
import type { Readiness } from './plans/readiness.ts';
import type { Naming } from './render/version-plan.ts';
import type { Step } from './step.ts';

export const DEFAULT_TIMEOUT_MS = 900_000;

/** One deploy, from the command or from an event. */
export interface DeployRequest extends Omit<Naming, 'namespace'> {
  app: App;
  /** Called only if the request is to be carried out. Undefined deletes the app. */
  sources?: () => Promise<ManifestText[]>;
  /** When an event was sent, in epoch milliseconds. A command has none: it is always the newest. */
  sentAt?: number;
  /** Take over objects that no other app and no controller has. */
  adopt?: boolean;
  /** Also delete Namespaces, CRDs and volumes. */
  pruneData?: boolean;
  /** End only when every object is ready. Change rules and `exists` are waited for in any case. */
  wait?: boolean;
  /** For all waits together, in milliseconds. */
  timeout?: number;
  rollbackOnFailure?: boolean;
  /** Refuse manifests that ask for something which would be ignored. */
  strict?: boolean;
  /** An earlier pass of this request has answered `waiting`. */
  resumes?: boolean;
  /** Who deploys, for the app's history. Asked only if there is something to record. */
  author?: () => Promise<string | undefined>;
  /** Told of what the manifests ask for in vain, even if the deploy then fails. */
  onWarning?: (warning: string) => void;
  onProgress?: (step: Step, readiness: Readiness) => void;
  /** Why this sender may not write there; undefined if it may. The name is undefined for a whole kind. */
  forbids(resource: ApiResource, at: { namespace?: string; name?: string }): string | undefined;
}

/** What the function answers, and what `-o json` prints. It holds no part of any object's body. */
export interface DeployResult extends Outputs {
  app: string;
  namespace: string;
  /** `duplicate`: this event was carried out before. `superseded`: a newer request has come. */
  status: 'deployed' | 'waiting' | 'deleted' | 'dry-run' | 'duplicate' | 'superseded';
  changes: { action: Step['action']; kind: string; namespace?: string; name: string; note?: string }[];
  warnings: string[];
  /** With `waiting`: each object that is not ready, and why. */
  waitingFor?: string[];
}

/** `2 create, 1 update, 0 delete, 4 unchanged` */
export function summaryOf(steps: readonly Step[]): string {
  return (['create', 'update', 'replace', 'delete', 'unchanged', 'keep', 'skip', 'exists'] as const)
    .map((action) => `${steps.filter((step) => step.action === action).length} ${action}`)
    .filter((count) => !/^0 (replace|keep|skip|exists)/.test(count))
    .join(', ');
}

export function resultOf(
  { app }: DeployRequest,
  status: DeployResult['status'],
  {
    steps = [],
    warnings = [],
    artifacts = [],
    boundArtifacts = [],
  }: Partial<Outputs & { steps: Step[]; warnings: string[] }> = {},
): DeployResult {
  const changes = steps.map(({ action, note, object: { kind, metadata } }) => ({
    action,
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    note,
  }));
  return { app: app.name, namespace: app.namespace, status, changes, warnings, artifacts, boundArtifacts };
}
