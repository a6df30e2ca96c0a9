import * as z from 'zod';
import { COPY_OF } from '../../copies/marks.ts';
import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import {
  annotation,
  APP,
  BODY_COPIES,
  label,
  withMetadata,
  type Entries,
} from '../../kube/objects/metadata.ts';
import { VERSION_OF } from '../../sources/versions/scheme.ts';
import { DNS_LABEL, identityOf } from '../input/manifest.ts';

/** Says which app applied which object. Controllers copy labels and annotations; a copy's name gives it away. */
const APP_OBJECT = 'kube-ripple.dev/app-object';
/** On an existing object: the app that may take it over. */
export const ADOPT_BY = 'kube-ripple.dev/adopt-by';
/** On a version: the name in its manifest, and a digest of that manifest without config values. */
export const APP_VERSION_OF = 'kube-ripple.dev/app-version-of';
export const APP_DIGEST = 'kube-ripple.dev/app-digest';

/** The same name in two namespaces is two apps. */
export interface App {
  name: string;
  /** Holds the app's record, and its objects that name no namespace. */
  namespace: string;
}

export const dnsLabelSchema = z
  .string({ error: 'is missing, or not text' })
  .trim()
  .regex(DNS_LABEL, 'must be at most 63 lower-case letters, digits and inner dashes');

function markOf(app: App, object: KubeObject): string {
  return `${app.namespace}/${app.name}:${identityOf(object)}`;
}

export function marked(app: App, object: KubeObject): KubeObject {
  return withMetadata(object, {
    labels: { [APP]: app.name },
    annotations: { [APP_OBJECT]: markOf(app, object) },
  });
}

/** The annotations by which an app knows this object. */
export function marksOf(object: KubeObject): Entries {
  return Object.fromEntries([APP_OBJECT, APP_VERSION_OF].map((name) => [name, annotation(object, name)]));
}

/** Without what an earlier deploy or kubectl left on it, as a manifest exported from a cluster has. */
export function unmarked(object: KubeObject): KubeObject {
  const names = [APP_OBJECT, APP_VERSION_OF, APP_DIGEST, ADOPT_BY, ...BODY_COPIES];
  const annotations = Object.fromEntries(names.map((name) => [name, undefined]));
  return withMetadata(object, { labels: { [APP]: undefined }, annotations });
}

export function belongsTo(app: App, object: KubeObject): boolean {
  return label(object, APP) === app.name && annotation(object, APP_OBJECT) === markOf(app, object);
}

/** The label by which an event function knows an object as its own version or copy. */
export function eventFunctionLabel(object: KubeObject): string | undefined {
  return [VERSION_OF, COPY_OF].find((name) => label(object, name) !== undefined);
}

/** Why the app may not write or delete this existing object; undefined if it may. */
export function claimFault(app: App, live: KubeObject, adopt: boolean): string | undefined {
  if (belongsTo(app, live)) return undefined;
  const name = describeObject(live);
  const made = eventFunctionLabel(live);
  if (made) return `${name} is kept by kube-ripple's event functions (${made}); give yours another name`;
  const owner = live.metadata.ownerReferences?.find(({ controller }) => controller);
  if (owner) return `${name} is controlled by ${owner.kind} ${owner.name}; give yours another name`;
  if (annotation(live, ADOPT_BY) === `${app.namespace}/${app.name}`) return undefined;
  const consent = `annotate it with ${ADOPT_BY}=${app.namespace}/${app.name}`;
  const [other, object] = annotation(live, APP_OBJECT)?.split(/:(.*)/) ?? [];
  if (other && object === identityOf(live) && label(live, APP))
    return `${name} belongs to the app ${other}; to move it, ${consent}`;
  return adopt
    ? undefined
    : `${name} exists and is not this app's; to take it over, pass --adopt or ${consent}`;
}
