import type { IncomingHttpHeaders } from 'node:http';
import type * as z from 'zod';
import type { Change } from '../events/change.ts';
import type { Event } from '../events/event.ts';
import type { Predicate } from '../events/predicate.ts';
import type { ResourceId } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import type { KindId } from '../kube/objects/resources.ts';
import type { Write } from '../kube/objects/write.ts';
import type { Context } from './context.ts';
import type { Grant } from './grants.ts';
import type { Log } from './log.ts';
import type { Report, Sweepable, Task } from './loop/task.ts';
import type { Config } from './settings/config.ts';

/** The half of a function that follows the cluster. */
export interface Controller extends Sweepable {
  /** Predicates remember what they have seen, so each cluster's forwarder makes its own. */
  predicates(): Predicate[];
  /** Further kinds, which it learns of while it runs. Its replies name them, and the forwarder then watches them. */
  learned?: {
    kinds(context: Context): Promise<KindId[]>;
    predicates(kind: KindId): Predicate[];
  };
  /** Kinds that it sets timers for without watching them. */
  unwatched?: ResourceId[];
  /** How many deliveries the forwarder keeps in flight. With 1, changes gather into larger batches. */
  parallelDeliveries: number;

  /** Which work these changes mean. Gets only changes to the kinds in `predicates`, some without a name. */
  tasksFor(context: Context, changes: Change[]): Promise<Task[]>;
  /** Called in an instance's sweeps until it has succeeded once. Commands do not call it. */
  onFirstSweep?(context: Context): Promise<void>;
  /** Throws if it must not act at all. */
  mayAct?: (context: Context, isSweep: boolean) => Promise<void>;
}

/**
 * An event that carries its own instruction, so its sender must be known. `run` throws an InputError for a
 * terminal fault and anything else for a transient one. What it returns is the HTTP answer.
 */
export interface Command {
  accepts(event: Event): boolean;
  run(context: Context, event: Event): Promise<object | undefined>;
}

/** A function that CloudEvents trigger. */
export interface EventFunction {
  controller?: Controller;
  commands?: Command[];
  /** The receivers of its own that hang now, for the health of the process. */
  slow?: () => string[];
  /** Prometheus text for the metrics page of the process. */
  metrics?: () => Promise<string>;
}

export interface WebhookRequest {
  path: string;
  headers: Record<string, string | string[] | undefined>;
  /** Parsed JSON; undefined if it is not JSON. */
  body: unknown;
}

/** A request as it came, for checking a signature. */
export interface SignedRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface Answer {
  status: number;
  body?: object;
}

/** A function that another system calls in its own format. */
export interface WebhookFunction {
  /** Why a caller is refused, if so. Without it, anybody may call. */
  senderFault?(config: Config, request: SignedRequest): string | undefined;
  answer(context: Context, request: WebhookRequest): Promise<Answer>;
}

export type RippleFunction = EventFunction | WebhookFunction;

/** The controllers that have something to watch, by the name of their function. */
export function controllersAmong(functions: ReadonlyMap<string, RippleFunction>): Map<string, Controller> {
  const controllers = new Map<string, Controller>();
  for (const [name, definition] of functions)
    if (!('answer' in definition) && definition.controller?.predicates().length)
      controllers.set(name, definition.controller);
  return controllers;
}

export interface Setup {
  config: Config;
  log: Log;
  /** The functions that follow the cluster, by name. For `ingest`, which routes to them but may import none. */
  controllers: () => Promise<Map<string, Controller>>;
}

export interface UninstallChoices {
  keepPinned: boolean;
  secrets: boolean;
  remark: (text: string) => void;
  /** Returns the function to call as each of `total` items is done. */
  progress: (doing: string, total: number) => () => void;
}

/** What is left to undo of one Module's work. It is read afresh each time, so a second `uninstall` goes on. */
export interface Cleanup {
  writes: Write[];
  /** What the user reads before saying yes, by heading. */
  notes?: Record<string, string[]>;
  /** From how many more objects it only removes our marks. */
  tidies?: number;
  /** What the user must mend before the CRDs may go. */
  obstacles?: string[];
  /** What the user must mend before anything is undone, since Pods would get other content. */
  blockers?: string[];
  /** Makes the writes, if they may not all be made at once. */
  run?(): Promise<Report>;
}

/**
 * What `functions/NAME/index.ts` exports. The config schema, the roles, the lists of the chart and the Terraform module,
 * `doctor` and `uninstall` all follow from it. Every cold start loads every Module, so one imports its code on demand.
 */
export interface Module {
  name: string;
  /** The function that serves it, if it is not one of its own. */
  servedBy?: string;
  /** Whether it takes changes and sweeps: in every installation, or where there is a watches.yaml. */
  follows?: 'always' | 'with-watches';
  /** Whether it checks or presents the shared token. */
  usesToken?: boolean;
  settings?: z.ZodRawShape;
  /** Defaults that follow from other settings. What the user wrote wins. */
  defaults?: (config: Config) => Partial<Config>;
  /** Its role, which is bound cluster-wide. */
  grants: Grant[];
  /** Further roles by name, which are bound in single namespaces. */
  namespacedRoles?: Record<string, Grant[]>;
  crds?(): Promise<KubeObject[]>;
  /** Throws an InputError if its settings are wrong. */
  create(setup: Setup): Promise<RippleFunction>;
  uninstall?(context: Context, choices: UninstallChoices): Promise<Cleanup>;
}
