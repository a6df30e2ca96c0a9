import { pathOf } from '../../kube/client/requests.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { stringAt } from '../../kube/values/fields.ts';
import type { Context } from '../../runtime/context.ts';

// `admit` fails open, so only a write that comes back changed shows that it is reached. A dry run stores nothing.

const PROBE = 'kube-ripple.dev/probe';

/** What `admit` makes of a probe; undefined for any other object. */
export function answeredProbe(object: KubeObject): KubeObject | undefined {
  return annotation(object, PROBE) === 'sent'
    ? withMetadata(object, { annotations: { [PROBE]: 'answered' } })
    : undefined;
}

/** Whether the API server reaches `admit` for this object, which is patched if it exists and else created. */
export async function reachesAdmit(
  { member, signal }: Pick<Context, 'member' | 'signal'>,
  object: KubeObject,
): Promise<boolean> {
  const resource = await member.live.resolve(object);
  if (!resource) return false;
  const annotations = { [PROBE]: 'sent' };
  const request = object.metadata.uid
    ? {
        method: 'PATCH',
        path: pathOf(resource, object.metadata),
        headers: { 'content-type': 'application/merge-patch+json' },
        body: { metadata: { annotations } },
      }
    : {
        method: 'POST',
        path: pathOf(resource, { namespace: object.metadata.namespace }),
        body: withMetadata(object, { annotations }),
      };
  const answer = await member.live.transport.send({ ...request, query: { dryRun: 'All' }, signal });
  return stringAt(answer, ['metadata', 'annotations', PROBE]) === 'answered';
}
