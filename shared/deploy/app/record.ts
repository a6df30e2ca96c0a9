import * as z from 'zod';
import type { Cluster } from '../../kube/client/cluster.ts';
import { keyChangesSchema } from '../../kube/objects/history.ts';
import { keyOf } from '../../kube/objects/key.ts';
import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import { APP, label } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { parseJson } from '../../kube/values/text.ts';
import { spinnakerArtifactSchema } from '../../registries/spinnaker-artifact.ts';
import type { App } from './app.ts';

export const RECORD_PREFIX = 'kube-ripple-app.';
const RECORD_KEY = 'record.json';

const scopeSchema = z.object({ group: z.string(), resource: z.string(), namespace: z.string().optional() });
const outputsSchema = z.object({
  artifacts: z.array(spinnakerArtifactSchema),
  boundArtifacts: z.array(spinnakerArtifactSchema),
});

const progressSchema = z.object({
  /** When the wait ends, in epoch milliseconds. */
  until: z.number(),
  /** The ids of the steps that have been written, and of those that have been seen ready. */
  written: z.array(z.string()),
  ready: z.array(z.string()),
});

const pastDeploySchema = z.object({
  n: z.int(),
  at: z.string(),
  by: z.string().optional(),
  /** What it set out to write. `from`: the version before. `images`: those that are new to it. */
  objects: z.array(
    keyChangesSchema.extend({
      action: z.string(),
      kind: z.string(),
      namespace: z.string().optional(),
      name: z.string(),
      from: z.string().optional(),
      images: z.array(z.string()),
    }),
  ),
  moreObjects: z.int().optional(),
  /** Set when the next one starts. */
  outcome: z.string().optional(),
});

const stateSchema = z.object({
  /** `applying` doubles as the lock. `failed`: the newest request stopped midway. `waiting` holds nobody up. */
  phase: z.enum(['applying', 'waiting', 'failed', 'deployed', 'deleted']),
  /** Of the newest request, in epoch milliseconds. */
  sentAt: z.number(),
  /** Digests of the ids of recent events, the newest last. */
  events: z.array(z.string()),
  /** The digest of the newest request's id. */
  request: z.string(),
  /** Changes with every renewal of the lock. */
  heartbeat: z.string().optional(),
  /** Every kind and namespace in which the app may have objects. Written before the objects are. */
  scopes: z.array(scopeSchema),
  outputs: outputsSchema.optional(),
  error: z.string().optional(),
  /** How far the newest request has come, if it has had to wait. */
  progress: progressSchema.optional(),
  /** Why that request has failed for good. A repeat of it gets this answer. */
  verdict: z.string().optional(),
  /** Whether some deploy before the newest ended well. */
  wasGood: z.boolean().optional(),
  /** The seal of what is kept for a rollback to that one. */
  lastGood: z.string().optional(),
  /** The labels of the kapp apps that are being taken over. Their objects lose them on the way. */
  kappApps: z.array(z.string()).optional(),
  /** The newest first. */
  history: z.array(pastDeploySchema).optional().catch(undefined),
});

export type PastDeploy = z.infer<typeof pastDeploySchema>;
export type Progress = z.infer<typeof progressSchema>;
export type Scope = z.infer<typeof scopeSchema>;
export type Outputs = z.infer<typeof outputsSchema>;
export type AppState = z.infer<typeof stateSchema>;

/** The ConfigMap in which an app's deploys find each other. */
export interface AppRecord {
  app: App;
  object: KubeObject;
  state: AppState;
}

export function recordObject(app: App, state?: AppState): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: RECORD_PREFIX + app.name, namespace: app.namespace, labels: { [APP]: app.name } },
    // In the schema's order, so that a record reads the same whether or not a crash had it read again.
    data: { [RECORD_KEY]: JSON.stringify(stateSchema.optional().parse(state)) },
  };
}

/** How far this very request came in earlier passes. */
export function progressOf(request: { id: string }, state: AppState | undefined): Progress | undefined {
  return state?.request === digest(request.id) ? state.progress : undefined;
}

export function toRecord(app: App, object: KubeObject): AppRecord | undefined {
  const state = stateSchema.safeParse(parseJson(stringAt(object, ['data', RECORD_KEY]) ?? '')).data;
  return state && label(object, APP) === app.name ? { app, object, state } : undefined;
}

export async function readAppRecord(cluster: Cluster, app: App): Promise<AppRecord | undefined> {
  const object = await cluster.get(keyOf(CONFIG_MAPS, recordObject(app).metadata));
  const record = object && toRecord(app, object);
  if (!object || record) return record;
  throw new InputError(
    `${describeObject(object)} is not a readable record of the app; delete it and deploy again`,
  );
}

/** Every app in a namespace, or in the cluster. */
export async function listApps(cluster: Cluster, namespace?: string): Promise<AppRecord[]> {
  const labelled = await cluster.listMetadata(CONFIG_MAPS, { namespace, labelSelector: APP });
  const records: AppRecord[] = [];
  for (const { metadata } of labelled.filter(({ metadata }) => metadata.name.startsWith(RECORD_PREFIX))) {
    const app = { name: metadata.name.slice(RECORD_PREFIX.length), namespace: metadata.namespace ?? '' };
    const object = await cluster.get(keyOf(CONFIG_MAPS, metadata));
    const record = object && toRecord(app, object);
    if (record) records.push(record);
  }
  return records;
}
