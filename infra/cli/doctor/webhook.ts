import { X509Certificate } from 'node:crypto';
import { admitRegistrations, isAdmit, webhooks } from '../../../shared/binding/admission/webhook.ts';
import { pathOf } from '../../../shared/kube/client/requests.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { DEPLOYMENTS } from '../../../shared/kube/objects/resources.ts';
import { listAt, stringAt } from '../../../shared/kube/values/fields.ts';
import { messageOf } from '../../../shared/kube/values/input-error.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import type { Result } from './finding.ts';

const WARN_BEFORE_MS = 30 * 86_400_000;

function expiryOf(caBundle: string): number {
  const pems =
    Buffer.from(caBundle, 'base64')
      .toString()
      .match(/-----BEGIN CERT[^]+?END CERTIFICATE-----/g) ?? [];
  return Math.max(0, ...pems.map((pem) => Date.parse(new X509Certificate(pem).validTo)));
}

function inspect({ config }: Context, registration: KubeObject): Result[] {
  const { name } = registration.metadata;
  const webhook = listAt(registration, ['webhooks']).find(isAdmit);
  const fix = 'upgrade the chart, or start "kube-ripple run --admit" again';
  const faults: Result[] = [];
  if (stringAt(webhook, ['failurePolicy']) !== 'Ignore')
    faults.push({
      result: 'warning',
      message: `${name} stops all deploys while admit is down`,
      fix: 'set failurePolicy: Ignore',
    });
  const registered = listAt(registration, ['webhooks']).filter(isAdmit);
  const coveredBy = (name: string): unknown[] =>
    registered
      .filter((one) => stringAt(one, ['name']) === name)
      .flatMap((one) => listAt(one, ['rules']))
      .flatMap((rule) => listAt(rule, ['resources']));
  const missed = webhooks(config).flatMap(({ name, rules }) =>
    rules.flatMap(({ resources }) => resources.filter((one) => !coveredBy(name).includes(one))),
  );
  if (missed.length > 0)
    faults.push({
      result: 'warning',
      message: `${name} is not called for ${[...new Set(missed)].join(', ')}`,
      fix,
    });
  const caBundle = stringAt(webhook, ['clientConfig', 'caBundle']);
  const leftMs = caBundle ? expiryOf(caBundle) - Date.now() : Infinity;
  if (leftMs <= 0)
    faults.push({ result: 'failed', message: `${name} has no valid certificate in its caBundle`, fix });
  else if (leftMs < WARN_BEFORE_MS)
    faults.push({ result: 'warning', message: `the caBundle of ${name} expires within 30 days`, fix });
  return faults.length > 0 ? faults : [{ result: 'ok', message: `${name} is registered, and fails open` }];
}

const NOT_REGISTERED: Result = {
  result: 'warning',
  message:
    'admit is not registered, so pods that Helm, kubectl, Argo CD or Flux deploy are not shielded from a bad change',
  fix: 'set admit.enabled=true in the chart, or pass --admit to run',
};

export async function checkWebhook(context: Context): Promise<Result[]> {
  const registrations = await admitRegistrations(context.cluster);
  if (registrations.length === 0) return [NOT_REGISTERED];
  return registrations.flatMap((registration) => inspect(context, registration));
}

/** By a result of `checkWebhook`: whether there is a webhook that the probe could reach. */
export function isWorthProbing({ result, message }: Result): boolean {
  return (result === 'ok' || result === 'warning') && message !== NOT_REGISTERED.message;
}

/** It fails open, so only a write that comes back bound shows that it works. A dry run stores nothing. */
export async function probeWebhook({ member, signal }: Context, source: KubeObject): Promise<Result> {
  const { name, namespace } = source.metadata;
  const labels = { app: name };
  const containers = [
    { name: 'probe', image: 'probe.invalid/none:1', envFrom: [{ configMapRef: { name } }] },
  ];
  const spec = {
    replicas: 0,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers } },
  };
  const body = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, namespace }, spec };
  const path = pathOf(DEPLOYMENTS, { namespace });
  const startedAt = Date.now();
  let answer: unknown;
  try {
    answer = await member.live.transport.send({
      method: 'POST',
      path,
      query: { dryRun: 'All' },
      body,
      signal,
    });
  } catch (error) {
    return { result: 'warning', message: `admit could not be tried: ${messageOf(error)}` };
  }
  const milliseconds = Date.now() - startedAt;
  if (JSON.stringify(answer).includes(`${name}-ver-`))
    return { result: 'ok', message: `admit bound a dry-run Deployment in ${milliseconds}ms`, milliseconds };
  const fix =
    'check that admit runs, that the API server can reach it, and that this namespace is not excluded';
  return { result: 'failed', message: 'admit is registered, but let a Deployment through unbound', fix };
}
