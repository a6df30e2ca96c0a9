import { WEBHOOK_SETTINGS } from '../../shared/binding/webhook.ts';
import type { Cluster } from '../../shared/cluster/cluster.ts';
import { listAt, stringAt } from '../../shared/objects/fields.ts';
import type { KubeObject } from '../../shared/objects/kube-object.ts';
import { MUTATING_WEBHOOKS } from '../../shared/objects/resources.ts';

export function isAdmit(webhook: unknown): boolean {
  return stringAt(webhook, ['name']) === WEBHOOK_SETTINGS.name;
}

/** The configurations that register `admit`. `run --admit` and each release of the chart name theirs differently. */
export async function admitRegistrations(cluster: Cluster): Promise<KubeObject[]> {
  return (await cluster.list(MUTATING_WEBHOOKS)).filter((object) =>
    listAt(object, ['webhooks']).some(isAdmit),
  );
}
