import { FIELD_MANAGER } from '../../kube/objects/field-owners.ts';
import { authorName } from '../../kube/objects/history.ts';
import { sameResource, type ResourceId } from '../../kube/objects/key.ts';
import { NAMESPACES } from '../../kube/objects/resources.ts';
import { listAt, stringAt } from '../../kube/values/fields.ts';
import type { Change } from '../change.ts';
import { carriedObjectSchema, detailOf, type CarriedObject } from '../detail.ts';

/** A successful request to the API server, as either kind of audit log tells it. */
export interface AuditedRequest extends ResourceId {
  verb: string;
  namespace?: string;
  name?: string;
  subresource?: string;
  request?: unknown;
  response?: unknown;
  user?: string;
  userAgent?: string;
  time?: string;
}

const VERBS = new Map<string, Change['verb']>([
  ['create', 'create'],
  ['update', 'update'],
  ['patch', 'update'],
  ['delete', 'delete'],
  ['deletecollection', 'delete'],
]);
/** Logged as writes, but they leave the object as it is. */
const CONNECTIONS = ['attach', 'exec', 'portforward', 'proxy', 'token'];
/** Their bodies are not the object: a Scale has its uid, but none of its owners. */
const OTHER_BODIES = ['scale', 'binding', 'eviction'];

function objectOf({ verb, subresource = '', request, response }: AuditedRequest): CarriedObject | undefined {
  if (verb === 'deletecollection' || OTHER_BODIES.includes(subresource)) return undefined;
  const answered = carriedObjectSchema.safeParse(response).data;
  // A Status and a Table have metadata too, but no name.
  if (answered?.metadata.name) return answered;
  const sentWhole = !subresource && (verb === 'create' || verb === 'update');
  return sentWhole ? carriedObjectSchema.safeParse(request).data : undefined;
}

/** The write that takes off the last finalizer is the real removal. */
function isRemoved({ metadata }: CarriedObject): boolean {
  return !!metadata.deletionTimestamp && !metadata.finalizers?.length && !metadata.deletionGracePeriodSeconds;
}

function verbOf(asked: Change['verb'], subresource?: string, object?: CarriedObject): Change['verb'] {
  if (subresource) return subresource === 'eviction' ? 'delete' : 'update';
  return asked === 'update' && object && isRemoved(object) ? 'delete' : asked;
}

/** Our own marks on a source follow its edit at once, and must not be taken for it. */
function authorOf({ user, userAgent, time = '' }: AuditedRequest): Pick<Change, 'author'> {
  const [by, at] = [authorName(user), Date.parse(time)];
  return by && at > 0 && userAgent !== FIELD_MANAGER ? { author: { by, at } } : {};
}

/** Undefined for a request that changed nothing: a read, a connection, a dry run. */
export function changeOfRequest(audited: AuditedRequest): Change | undefined {
  const { group, resource, subresource } = audited;
  const asked = VERBS.get(audited.verb);
  if (!asked || CONNECTIONS.includes(subresource ?? '')) return undefined;
  if (asked === 'delete' && listAt(audited.request, ['dryRun']).length > 0) return undefined;
  const object = objectOf(audited);
  const verb = verbOf(asked, subresource, object);
  return {
    verb,
    group,
    resource,
    // A request on a Namespace is logged as being inside it.
    namespace: sameResource(audited, NAMESPACES) ? undefined : audited.namespace || undefined,
    name: audited.name || object?.metadata.name || undefined,
    subresource: verb === 'delete' ? undefined : subresource || undefined,
    ...(object ? detailOf(object) : { uid: stringAt(audited.response, ['details', 'uid']) }),
    ...authorOf(audited),
  };
}
