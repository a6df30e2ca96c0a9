// A sink: a function of your own that kube-ripple calls whenever an owner must be reconciled.
import { cloudEvent, type CloudEvent } from '@google-cloud/functions-framework';
import * as z from 'zod';

const objectSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

const requestSchema = z.object({
  owner: objectSchema.extend({ uid: z.string().optional() }),
  cause: z.object({
    reason: z.string(),
    verb: z.string().optional(),
    dependent: objectSchema.optional(),
    paths: z.array(z.string()).default([]),
  }),
});

/** Behind a Pub/Sub topic, the request is the data of the message. */
const messageSchema = z.object({ message: z.object({ data: z.base64() }) });

function dataOf(event: CloudEvent<unknown>): unknown {
  const wrapped = messageSchema.safeParse(event.data).data;
  return wrapped ? JSON.parse(Buffer.from(wrapped.message.data, 'base64').toString()) : event.data;
}

cloudEvent('reconcile', (event: CloudEvent<unknown>) => {
  const request = requestSchema.safeParse(dataOf(event));
  // To throw is to ask for the request again, which cannot mend a malformed one.
  if (!request.success) return console.warn(`ignored event ${event.id}: it is not a reconcile request`);

  const { owner, cause } = request.data;
  const subject = cause.dependent ? `${cause.dependent.kind} ${cause.dependent.name}` : cause.reason;
  const why = [cause.verb, subject, ...cause.paths].filter(Boolean).join(' ');
  // Your work goes here. Requests may repeat or overlap, so read the owner afresh and act on what you find.
  console.log(`reconcile ${owner.kind} ${owner.name}: ${why}`);
});
