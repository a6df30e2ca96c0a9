import { operationsFor, reviewSchema } from '../../shared/binding/admission/admit.ts';
import { describeIssues, messageOf } from '../../shared/kube/values/input-error.ts';
import { isSameSecret } from '../../shared/runtime/delivery/receive.ts';
import type { WebhookFunction } from '../../shared/runtime/module.ts';

/** Always allows: `admit` binds, and never judges. */
function allow(uid: string, operations: unknown[], warnings: string[]): object {
  const patch = Buffer.from(JSON.stringify(operations)).toString('base64');
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: {
      uid,
      allowed: true,
      ...(warnings.length > 0 && { warnings }),
      ...(operations.length > 0 && { patchType: 'JSONPatch', patch }),
    },
  };
}

export function create(): WebhookFunction {
  return {
    // The API server presents no token. A forged review can do no more than an event can: hurry a version along.
    senderFault: ({ admitKey }, { path }) =>
      admitKey === undefined || isSameSecret(path.split('/').at(-1) ?? '', admitKey)
        ? undefined
        : 'the path does not end with admitKey',
    async answer(context, { body }) {
      const review = reviewSchema.safeParse(body);
      if (!review.success)
        return { status: 400, body: { error: `not an AdmissionReview: ${describeIssues(review.error)}` } };
      const { request } = review.data;
      const warnings: string[] = [];
      const operations = await operationsFor(context, request, warnings).catch((error: unknown) => {
        context.log.warn(`let a write through unbound: ${messageOf(error)}`);
        return [];
      });
      return { status: 200, body: allow(request.uid, operations, context.config.dryRun ? [] : warnings) };
    },
  };
}
