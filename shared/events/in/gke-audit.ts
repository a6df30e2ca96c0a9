import * as z from 'zod';
import { isPlainObject, stringAt } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';
import type { Change } from '../change.ts';
import { changeOfRequest, type AuditedRequest } from './audited-request.ts';

const DRY_RUN_LABEL = 'command.gke.io/dryRun';

const logEntrySchema = z.object({
  labels: z.record(z.string(), z.unknown()).nullish(),
  protoPayload: z.object({
    serviceName: z.literal('k8s.io', { error: 'is not k8s.io; narrow the filter of the log sink' }),
    methodName: z.string(),
    resourceName: z.string().default(''),
    status: z.object({ code: z.number().nullish() }).nullish(),
    request: z.unknown().optional(),
    response: z.unknown().optional(),
  }),
});

export function isLogEntry(value: unknown): boolean {
  return isPlainObject(value) && !('specversion' in value) && ('protoPayload' in value || 'logName' in value);
}

/** `GROUP/VERSION[/namespaces/NS]/RESOURCE[/NAME[/SUBRESOURCE]]`; undefined for any other URL. */
function targetOf(resourceName: string, method: string[]): Omit<AuditedRequest, 'verb'> | undefined {
  const [group, version = '', ...path] = resourceName.split('/');
  // `namespaces/N/finalize` looks like a collection in N. The method says which resource is meant.
  const meant = method[method.lastIndexOf(version, -3) + 1];
  if (!group || !method.includes(version)) return undefined;
  const inNamespace = path[0] === 'namespaces' && path.length > 2 && meant !== 'namespaces';
  // Some versions log a Namespace as being inside itself.
  const inItself = path[0] === 'namespaces' && path[2] === 'namespaces';
  const namespace = inNamespace || inItself ? path.splice(0, 2)[1] : undefined;
  const [resource, name, subresource] = path;
  if (!resource) return undefined;
  return { group: group === 'core' ? '' : group, resource, namespace, name, subresource };
}

/** A Cloud Logging entry of GKE's audit log. Undefined if it changed nothing. */
export function changeOfLogEntry(entry: unknown): Change | undefined {
  const { labels, protoPayload } = parseInput(logEntrySchema, entry, 'log entry');
  const { methodName, resourceName, status, request, response } = protoPayload;
  const method = methodName.split('.');
  // `io.k8s.get` and the like: a URL that is no resource.
  if (status?.code || labels?.[DRY_RUN_LABEL] || method.length < 4) return undefined;
  const target = targetOf(resourceName, method);
  if (!target) throw new InputError(`log entry: protoPayload.resourceName does not fit ${methodName}`);
  return changeOfRequest({
    ...target,
    verb: method.at(-1) ?? '',
    request,
    response,
    user: stringAt(entry, ['protoPayload', 'authenticationInfo', 'principalEmail']),
    userAgent: stringAt(entry, ['protoPayload', 'requestMetadata', 'callerSuppliedUserAgent']),
    time: stringAt(entry, ['timestamp']),
  });
}
