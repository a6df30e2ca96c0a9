import * as z from 'zod';
import { stringAt } from '../../kube/values/fields.ts';
import { parseInput } from '../../kube/values/input-error.ts';
import type { Change } from '../change.ts';
import { changeOfRequest } from './audited-request.ts';

/** What the API server's audit webhook posts. Items are read one by one, so a bad one spoils no other. */
export const eventListSchema = z.object({ kind: z.literal('EventList'), items: z.array(z.unknown()) });

const auditEventSchema = z.object({
  stage: z.string(),
  verb: z.string(),
  requestURI: z.string().default(''),
  objectRef: z
    .object({
      apiGroup: z.string().default(''),
      resource: z.string().optional(),
      namespace: z.string().optional(),
      name: z.string().optional(),
      subresource: z.string().optional(),
    })
    .optional(),
  responseStatus: z.object({ code: z.number().optional() }).optional(),
  requestObject: z.unknown().optional(),
  responseObject: z.unknown().optional(),
});

/** One item of an EventList. Undefined if it changed nothing. */
export function changeOfAuditEvent(item: unknown): Change | undefined {
  const event = parseInput(auditEventSchema, item, 'audit event');
  const { objectRef, responseStatus: { code = 200 } = {} } = event;
  if (event.stage !== 'ResponseComplete' || code < 200 || code >= 300) return undefined;
  if (!objectRef?.resource || /[?&]dryRun=[^&]/.test(event.requestURI)) return undefined;
  return changeOfRequest({
    ...objectRef,
    group: objectRef.apiGroup,
    resource: objectRef.resource,
    // A server-side apply is logged as a patch even when it creates.
    verb: code === 201 && event.verb === 'patch' ? 'create' : event.verb,
    request: event.verb === 'patch' ? undefined : event.requestObject,
    response: event.responseObject,
    user: stringAt(item, ['impersonatedUser', 'username']) ?? stringAt(item, ['user', 'username']),
    userAgent: stringAt(item, ['userAgent']),
    time: stringAt(item, ['requestReceivedTimestamp']),
  });
}
