// Under `helm template` the chart cannot look its Secrets up, so it renders them empty and they are filled here, once.
import { randomBytes, X509Certificate } from 'node:crypto';
import { isAdmit } from '../../shared/binding/admission/webhook.ts';
import { formatKey, keyOf, type Key } from '../../shared/kube/objects/key.ts';
import { describeObject, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { MUTATING_WEBHOOKS, SECRETS } from '../../shared/kube/objects/resources.ts';
import { replacement } from '../../shared/kube/objects/write.ts';
import { isPlainObject, listAt, stringAt } from '../../shared/kube/values/fields.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { mustWrite } from '../../shared/runtime/loop/converge.ts';
import { selfSigned } from '../server/admission.ts';

const RENEW_BEFORE_MS = 30 * 86_400_000;

interface SecretName {
  namespace: string;
  name: string;
}

const encode = (text: string): string => Buffer.from(text).toString('base64');

async function mustGet({ cluster }: Context, key: Key): Promise<KubeObject> {
  const object = await cluster.get(key);
  if (!object) throw new InputError(`${formatKey(key)} does not exist; apply the whole chart first`);
  return object;
}

/** Gives the Secret the data that `make` returns, if any. True if it did. */
function fill(
  context: Context,
  at: SecretName,
  make: (secret: KubeObject) => Promise<Record<string, string> | undefined>,
): Promise<boolean> {
  return mustWrite(context, async () => {
    const secret = await mustGet(context, keyOf(SECRETS, at));
    const data = await make(secret);
    return (
      data && replacement({ resource: SECRETS, summary: `fill ${at.name}` }, secret, { ...secret, data })
    );
  });
}

export function fillToken(context: Context, at: SecretName): Promise<boolean> {
  const token = encode(randomBytes(24).toString('hex'));
  return fill(context, at, (secret) =>
    Promise.resolve(stringAt(secret, ['data', 'token']) ? undefined : { token }),
  );
}

function hasGoodCertificate(secret: KubeObject, host: string): boolean {
  try {
    const certificate = new X509Certificate(
      Buffer.from(stringAt(secret, ['data', 'tls.crt']) ?? '', 'base64'),
    );
    const lasts = Date.parse(certificate.validTo) - Date.now() > RENEW_BEFORE_MS;
    return (
      lasts && certificate.checkHost(host) !== undefined && Boolean(stringAt(secret, ['data', 'tls.key']))
    );
  } catch {
    return false;
  }
}

function hostOf(registration: KubeObject): string {
  const admit = listAt(registration, ['webhooks']).find(isAdmit);
  const [name, namespace] = ['name', 'namespace'].map((field) =>
    stringAt(admit, ['clientConfig', 'service', field]),
  );
  if (name && namespace) return `${name}.${namespace}.svc`;
  throw new InputError(
    `${describeObject(registration)} does not call admit through a Service; check --webhook`,
  );
}

/** Makes a certificate unless there is a good one, and has the webhook trust it. True if it is new. */
export async function fillCertificate(
  context: Context,
  at: SecretName,
  webhookName: string,
): Promise<boolean> {
  const key = keyOf(MUTATING_WEBHOOKS, { name: webhookName });
  const host = hostOf(await mustGet(context, key));
  const isNew = await fill(context, at, async (secret) => {
    if (hasGoodCertificate(secret, host)) return undefined;
    const keys = await selfSigned(host);
    return { 'tls.crt': encode(keys.cert), 'tls.key': encode(keys.key) };
  });
  await mustWrite(context, async () => {
    const registration = await mustGet(context, key);
    // Read again: of two Jobs that race, both must trust the winner's.
    const caBundle = stringAt(await mustGet(context, keyOf(SECRETS, at)), ['data', 'tls.crt']);
    const webhooks = listAt(registration, ['webhooks']).map((webhook) =>
      isAdmit(webhook) && isPlainObject(webhook) && isPlainObject(webhook.clientConfig)
        ? { ...webhook, clientConfig: { ...webhook.clientConfig, caBundle } }
        : webhook,
    );
    const intent = { resource: MUTATING_WEBHOOKS, summary: `set the caBundle of ${webhookName}` };
    return replacement(intent, registration, { ...registration, webhooks });
  });
  return isNew;
}
