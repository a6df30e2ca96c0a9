import { randomBytes } from 'node:crypto';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { keyOf, type ResourceId } from '../../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { REPLICATE_TO } from '../../../shared/kube/objects/metadata.ts';
import { CONFIG_MAPS, EVENTS, SERVICE_ACCOUNTS } from '../../../shared/kube/objects/resources.ts';
import { stringAt } from '../../../shared/kube/values/fields.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { mustWrite } from '../../../shared/runtime/loop/converge.ts';
import { EVENT_LABEL } from '../../../shared/runtime/loop/notices.ts';
import { KAPP_VERSIONED, VERSION_OF } from '../../../shared/sources/versions/scheme.ts';
import { EXPLICIT_REF } from '../../../shared/workloads/references/explicit-refs.ts';

const PROBE = 'kube-ripple.dev/probe';
const PREFIX = 'kube-ripple-probe-';
/** An older probe was left by a doctor that was killed. */
const ABANDONED_MS = 3_600_000;

export interface Probe {
  /** `version` must version it. `replicate` must label it, and copies it nowhere: it targets its own namespace. */
  source: KubeObject;
  /** `bind` must point it at that version. It has no rights and starts no pod. */
  referrer: KubeObject;
}

export function newProbe(namespace: string): Probe {
  const name = PREFIX + randomBytes(4).toString('hex');
  const object = (kind: string, annotations: Record<string, string>): KubeObject => ({
    apiVersion: 'v1',
    kind,
    metadata: { namespace, name, labels: { [PROBE]: 'true' }, annotations },
  });
  return {
    source: object('ConfigMap', { [KAPP_VERSIONED]: '', [REPLICATE_TO]: namespace }),
    referrer: object('ServiceAccount', {
      [EXPLICIT_REF]: `apiVersion: v1\nkind: ConfigMap\nname: ${name}\n`,
    }),
  };
}

async function removeAll(context: Context, resource: ResourceId, objects: KubeObject[]): Promise<void> {
  for (const { metadata } of objects) {
    await mustWrite(context, async () => {
      const object = await context.cluster.getMetadata(keyOf(resource, metadata));
      return object && { verb: 'delete', resource, object, summary: `remove the probe ${metadata.name}` };
    });
  }
}

/** Removes this probe with all that the functions made of it, and any that was abandoned. */
export async function removeProbe(context: Context, { source }: Probe): Promise<void> {
  const { cluster } = context;
  const { name, namespace } = source.metadata;
  const isDone = ({ metadata }: KubeObject): boolean =>
    metadata.name.startsWith(name) ||
    (metadata.name.startsWith(PREFIX) &&
      Date.now() - Date.parse(metadata.creationTimestamp ?? '') > ABANDONED_MS);
  // The source before its versions, or `version` would make them again.
  for (const [resource, labelSelector] of [
    [SERVICE_ACCOUNTS, PROBE],
    [CONFIG_MAPS, PROBE],
    [CONFIG_MAPS, VERSION_OF],
  ] as const) {
    const found = await cluster.listMetadata(resource, { namespace, labelSelector }).catch(unlessForbidden);
    await removeAll(context, resource, found?.filter(isDone) ?? []);
  }
  // Events expire by themselves, so it is no fault if the caller may not delete them.
  await cluster
    .list(EVENTS, { namespace, labelSelector: EVENT_LABEL })
    .then((events) =>
      removeAll(
        context,
        EVENTS,
        events.filter((event) => stringAt(event, ['involvedObject', 'name']) === name),
      ),
    )
    .catch(() => undefined);
}
