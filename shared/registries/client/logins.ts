import * as z from 'zod';
import { googleAccessToken } from '../../kube/client/http/google-identity.ts';
import { keyOf } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { SECRETS, SERVICE_ACCOUNTS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { listAt, stringAt, valueAt } from '../../kube/values/fields.ts';
import { matchesGlob } from '../../kube/values/globs.ts';
import { decodeText, parseJson } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { registryFailed } from './address.ts';

/** A registry may lock an account after some wrong passwords, and each try takes time. */
const MAX_LOGINS = 5;

export interface Login {
  /** Equal only for equal credentials, so whoever shares an answer could have asked for it. */
  id: string;
  /** For messages. It names no object, since namespaces with the same login share those too. */
  name: string;
  /** `user:password` */
  userAndPassword(): Promise<string>;
}

const entriesSchema = z.record(
  z.string(),
  z.object({ auth: z.string().nullish(), username: z.string().nullish(), password: z.string().nullish() }),
);

/** As kubelet matches them: `*` within each part of the host, the same port, and the start of the path. */
function covers(key: string, repository: string): boolean {
  const split = (address: string): { parts: string[]; port?: string; path: string } => {
    const [, host = '', port, path = ''] = /^([^/]*?)(?::(\d+))?(\/.*)?$/.exec(address) ?? [];
    const name = host.toLowerCase().replace(/^(index|registry-1)\.(?=docker\.io$)/, '');
    return { parts: name.split('.'), port, path };
  };
  const entry = split(key.trim().replace(/^https?:\/\//, ''));
  const image = split(repository);
  return (
    entry.port === image.port &&
    entry.parts.length === image.parts.length &&
    entry.parts.every((part, index) => matchesGlob(part, image.parts[index] ?? '')) &&
    image.path.startsWith(entry.path.replace(/^\/v[12](\/|$)/, '/'))
  );
}

/** The `user:password` of each entry of a pull secret that is for the repository, the most specific first. */
export function loginsIn(secret: KubeObject, repository: string): string[] {
  const file = (name: string): unknown =>
    parseJson(decodeText(Buffer.from(stringAt(secret, ['data', name]) ?? '', 'base64')));
  const type = stringAt(secret, ['type']);
  const written =
    type === 'kubernetes.io/dockerconfigjson'
      ? valueAt(file('.dockerconfigjson'), ['auths'])
      : type === 'kubernetes.io/dockercfg' && file('.dockercfg');
  return Object.entries(entriesSchema.safeParse(written).data ?? {})
    .filter(([key]) => covers(key, repository))
    .sort(([one], [other]) => other.length - one.length)
    .flatMap(([, { auth, username, password }]) => {
      if (auth) return Buffer.from(auth, 'base64').toString();
      return username ? `${username}:${password ?? ''}` : [];
    });
}

/** The pull secrets that these workloads' Pods get: their own, or else those of their ServiceAccount. */
export async function pullSecretsOf({ cluster }: Context, workloads: KubeObject[]): Promise<string[]> {
  const namesIn = (holder: unknown): string[] =>
    listAt(holder, ['imagePullSecrets']).flatMap((item) => stringAt(item, ['name']) || []);
  const pods = workloads.map((workload) => valueAt(workload, [...(podTemplatePath(workload) ?? []), 'spec']));
  const accounts = pods
    .filter((pod) => namesIn(pod).length === 0)
    .map((pod) => stringAt(pod, ['serviceAccountName']) || 'default');
  const namespace = workloads[0]?.metadata.namespace;
  const read = await Promise.all(
    [...new Set(accounts)].map((name) => cluster.get(keyOf(SERVICE_ACCOUNTS, { namespace, name }))),
  );
  return [...new Set([...pods, ...read].flatMap(namesIn))].sort();
}

const GOOGLE: Login = {
  id: 'google',
  name: "kube-ripple's Google identity",
  async userAndPassword() {
    const token = await googleAccessToken().catch(() => {
      throw registryFailed('kube-ripple got no Google access token', 'check its Google identity');
    });
    return `oauth2accesstoken:${token}`;
  },
};

/** The logins to try for a repository, in order. Secrets are read from one namespace only. */
export async function readLogins(
  { cluster, config }: Context,
  repository: string,
  { namespace, names }: { namespace?: string; names: string[] },
): Promise<Login[]> {
  const secrets = await Promise.all(
    (config.secrets ? names : []).map((name) => cluster.get(keyOf(SECRETS, { namespace, name }))),
  );
  const pairs = new Set(secrets.flatMap((secret) => (secret ? loginsIn(secret, repository) : [])));
  const own = [...pairs].slice(0, MAX_LOGINS).map((pair) => ({
    id: digest(pair, 64),
    name: 'the login in the pull secret',
    userAndPassword: () => Promise.resolve(pair),
  }));
  const isGoogle = config.googleRegistries.some((start) => `${repository}/`.startsWith(`${start}/`));
  return isGoogle ? [...own, GOOGLE] : own;
}
