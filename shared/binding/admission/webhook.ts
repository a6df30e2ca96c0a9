import type { Cluster } from '../../kube/client/cluster.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { MUTATING_WEBHOOKS } from '../../kube/objects/resources.ts';
import { listAt, stringAt } from '../../kube/values/fields.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { FIXED_WORKLOADS, referrerResources } from '../../workloads/kinds.ts';

export const WEBHOOK_NAME = 'kube-ripple';

export interface WebhookRule {
  operations: string[];
  apiGroups: string[];
  apiVersions: string[];
  resources: string[];
  scope: 'Namespaced';
}

/** What `admit` is called for. A Job or a Pod can be bound only as it is created. */
export function webhookRules(config: Pick<Config, 'referrers'>): WebhookRule[] {
  const rule =
    (operations: string[]) =>
    ({ group, resource }: { group: string; resource: string }): WebhookRule => ({
      operations,
      apiGroups: [group],
      apiVersions: ['*'],
      resources: [resource],
      scope: 'Namespaced',
    });
  return [
    ...referrerResources(config).map(rule(['CREATE', 'UPDATE'])),
    ...FIXED_WORKLOADS.map(rule(['CREATE'])),
  ];
}

/** Everything about the webhook but its rules and its address. */
export const WEBHOOK_SETTINGS = {
  name: 'admit.kube-ripple.dev',
  admissionReviewVersions: ['v1'],
  // Fails open: when `admit` is down, the write goes through and `bind` catches up.
  failurePolicy: 'Ignore',
  timeoutSeconds: 5,
  sideEffects: 'NoneOnDryRun',
  matchConditions: [
    {
      name: 'not-made-by-a-controller',
      expression: "!(request.resource.resource in ['pods', 'jobs']) || !has(object.metadata.ownerReferences)",
    },
  ],
};

export function webhookConfiguration(config: Pick<Config, 'referrers'>, clientConfig: object): KubeObject {
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: WEBHOOK_NAME },
    webhooks: [{ ...WEBHOOK_SETTINGS, clientConfig, rules: webhookRules(config) }],
  };
}

export function isAdmit(webhook: unknown): boolean {
  return stringAt(webhook, ['name']) === WEBHOOK_SETTINGS.name;
}

/** The configurations that register `admit`. `run --admit` and each release of the chart name theirs differently. */
export async function admitRegistrations(cluster: Cluster): Promise<KubeObject[]> {
  return (await cluster.list(MUTATING_WEBHOOKS)).filter((object) =>
    listAt(object, ['webhooks']).some(isAdmit),
  );
}
