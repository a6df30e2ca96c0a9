import type { Cluster } from '../../kube/client/cluster.ts';
import type { ResourceId } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { JOBS, MUTATING_WEBHOOKS, PODS } from '../../kube/objects/resources.ts';
import { EACH, listAt, type Pattern, stringAt } from '../../kube/values/fields.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { HAS_VERSIONS } from '../../sources/versions/version.ts';
import { referrerResources } from '../../workloads/kinds.ts';
import { BOUND, sourceId } from '../../workloads/marks.ts';
import { POD_SPEC } from '../../workloads/references/table.ts';

export const WEBHOOK_NAME = 'kube-ripple';

const DOMAIN = 'admit.kube-ripple.dev';

export interface WebhookRule {
  operations: string[];
  apiGroups: string[];
  apiVersions: string[];
  resources: string[];
  scope: 'Namespaced';
}

/** Everything about one webhook but its address. */
export interface Webhook {
  name: string;
  rules: WebhookRule[];
  matchConditions: { name: string; expression: string }[];
  namespaceSelector?: { matchLabels: Record<string, string> };
}

function ruleFor({ group, resource }: ResourceId, operations = ['CREATE', 'UPDATE']): WebhookRule {
  return { operations, apiGroups: [group], apiVersions: ['*'], resources: [resource], scope: 'Namespaced' };
}

/** CEL: whether `test` holds for a name at the end of the pattern. */
function anyName(from: string, pattern: Pattern, test: (name: string) => string): string {
  const at = pattern.indexOf(EACH);
  const field = from + (at < 0 ? pattern : pattern.slice(0, at)).map((step) => `.?${String(step)}`).join('');
  if (at < 0) return test(`${field}.orValue('')`);
  const item = `x${pattern.length}`;
  return `${field}.orValue([]).exists(${item}, ${anyName(item, pattern.slice(at + 1), test)})`;
}

/** CEL: whether `test` holds for any config that a Pod's containers read. */
function anyConfig(test: (kind: string, name: string) => string): string {
  return POD_SPEC.filter(
    ({ names, pattern }) =>
      names !== 'image' && !['imagePullSecrets', 'ephemeralContainers'].includes(String(pattern[0])),
  )
    .map(({ names, pattern }) => anyName('object.spec', pattern, (name) => test(names, name)))
    .join(' || ');
}

/**
 * The API server itself works out which Pods need `admit`, so that no other Pod waits for it. The two webhooks for Pods
 * exclude each other.
 */
export function webhooks(config: Pick<Config, 'referrers'>): Webhook[] {
  const stamp = `object.metadata.annotations['${BOUND}']`;
  const namesStamped = anyConfig(
    (kind, name) => `${stamp}.contains('"${sourceId(kind, '')}' + ${name} + '":')`,
  );
  const isStamped = `has(object.metadata.annotations) && '${BOUND}' in object.metadata.annotations && (${namesStamped})`;
  const mayNameSource = anyConfig(
    (_, name) => `!${name}.matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')`,
  );
  const all: Webhook[] = [
    {
      name: DOMAIN,
      rules: [...referrerResources(config), JOBS].map((resource) => ruleFor(resource)),
      matchConditions: [
        {
          name: 'not-made-by-a-cronjob',
          expression: "request.resource.resource != 'jobs' || !has(object.metadata.ownerReferences)",
        },
      ],
    },
    {
      name: `unstamped-pods.${DOMAIN}`,
      rules: [ruleFor(PODS, ['CREATE'])],
      namespaceSelector: { matchLabels: { [HAS_VERSIONS]: 'true' } },
      matchConditions: [
        { name: 'may-name-a-source', expression: mayNameSource },
        { name: 'is-not-stamped', expression: `!(${isStamped})` },
      ],
    },
    {
      name: `stamped-pods.${DOMAIN}`,
      rules: [ruleFor(PODS)],
      matchConditions: [{ name: 'is-stamped', expression: isStamped }],
    },
  ];
  // They fail open: while `admit` is down, writes go through and `bind` catches up.
  const settings = {
    admissionReviewVersions: ['v1'],
    failurePolicy: 'Ignore',
    timeoutSeconds: 5,
    sideEffects: 'NoneOnDryRun',
  };
  return all.map((webhook) => ({ ...settings, ...webhook }));
}

export function webhookConfiguration(config: Pick<Config, 'referrers'>, clientConfig: object): KubeObject {
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: WEBHOOK_NAME },
    webhooks: webhooks(config).map((webhook) => ({ ...webhook, clientConfig })),
  };
}

export function isAdmit(webhook: unknown): boolean {
  return `.${stringAt(webhook, ['name']) ?? ''}`.endsWith(`.${DOMAIN}`);
}

/** The configurations that register `admit`. `run --admit` and each release of the chart name theirs differently. */
export async function admitRegistrations(cluster: Cluster): Promise<KubeObject[]> {
  return (await cluster.list(MUTATING_WEBHOOKS)).filter((object) =>
    listAt(object, ['webhooks']).some(isAdmit),
  );
}
