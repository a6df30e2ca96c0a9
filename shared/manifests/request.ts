import type { ApiResource } from '../objects/resources.ts';
import type { App } from './app.ts';
import type { Source } from './read.ts';
import type { Naming } from './version-plan.ts';

/** One deploy, from the command or from an event. */
export interface DeployRequest extends Omit<Naming, 'namespace'> {
  app: App;
  /** Called only if the request is to be carried out. Undefined deletes the app. */
  sources?: () => Promise<Source[]>;
  /** When an event was sent, in epoch milliseconds. A command has none: it is always the newest. */
  sentAt?: number;
  /** Take over objects that no other app and no controller has. */
  adopt?: boolean;
  /** Also delete Namespaces, CRDs and volumes. */
  pruneData?: boolean;
  /** Why this sender may not write there; undefined if it may. The name is undefined for a whole kind. */
  forbids(resource: ApiResource, at: { namespace?: string; name?: string }): string | undefined;
}
