// A stored kubeconfig is data. One that may run a program or read a file would let its author into the hub, so the library
// never sees it. No error quotes a value.
import { urlToHttpOptions } from 'node:url';
import * as z from 'zod';
import { fromGoogleIdentity, type Credentials } from '../kube/client/http/credentials.ts';
import { InputError, orFault, parseInput } from '../kube/values/input-error.ts';
import { parseYaml } from '../kube/yaml/read.ts';

/** All that we take from a Secret. Certificates and the key are in base64. */
interface Access {
  server: string;
  serverName?: string;
  ca?: string;
  cert?: string;
  key?: string;
  token?: string;
  /** The names of the fields that it has and we do not follow. */
  unsafe: string[];
  ignored: string[];
}

const text = z.string().trim().optional();
const named = <Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodDefault<z.ZodArray<z.ZodObject<Shape & { name: z.ZodString }>>> =>
  z.array(z.object({ ...shape, name: z.string() })).default([]);

const kubeconfigSchema = z.object({
  'current-context': text,
  contexts: named({ context: z.object({ cluster: z.string(), user: text }) }),
  clusters: named({
    cluster: z.looseObject({
      server: z.string().trim(),
      'tls-server-name': text,
      'certificate-authority-data': text,
    }),
  }),
  users: named({
    user: z.looseObject({ token: text, 'client-certificate-data': text, 'client-key-data': text }).nullish(),
  }),
});

const argoConfigSchema = z.looseObject({
  bearerToken: text,
  tlsClientConfig: z
    .looseObject({ serverName: text, caData: text, certData: text, keyData: text })
    .prefault({}),
});

const setIn = (object: Record<string, unknown>, names: string[]): string[] =>
  names.filter((name) => object[name]);

function parse<Parsed>(schema: z.ZodType<Parsed>, written: string, what: string): Parsed {
  const value = orFault(() => parseYaml(written, what));
  if (value instanceof InputError) throw new InputError(`${what} is not YAML or JSON`);
  return parseInput(schema, value, what);
}

export function accessInKubeconfig(written: string): Access {
  const { contexts, clusters, users, ...config } = parse(kubeconfigSchema, written, 'its kubeconfig');
  const { context } =
    contexts.find(({ name }) => name === config['current-context']) ??
    (contexts.length === 1 ? contexts[0] : undefined) ??
    {};
  const cluster = clusters.find(({ name }) => name === context?.cluster)?.cluster;
  if (!cluster) throw new InputError('its kubeconfig has no current context with a cluster');
  const user = users.find(({ name }) => name === context?.user)?.user ?? {};
  return {
    server: cluster.server,
    serverName: cluster['tls-server-name'],
    ca: cluster['certificate-authority-data'],
    cert: user['client-certificate-data'],
    key: user['client-key-data'],
    token: user.token,
    unsafe: setIn(cluster, ['insecure-skip-tls-verify', 'certificate-authority', 'proxy-url']),
    ignored: setIn(user, [
      'exec',
      'auth-provider',
      'tokenFile',
      'token-file',
      'client-certificate',
      'client-key',
    ]),
  };
}

export function accessInArgoCd(server: string, written: string): Access {
  const config = parse(argoConfigSchema, written, 'its config');
  const { serverName, caData: ca, certData: cert, keyData: key } = config.tlsClientConfig;
  return {
    ...{ server: server.trim(), serverName, ca, cert, key, token: config.bearerToken },
    unsafe: [...setIn(config.tlsClientConfig, ['insecure']), ...setIn(config, ['proxyUrl'])],
    ignored: setIn(config, ['execProviderConfig', 'awsAuthConfig']),
  };
}

/** Connect Gateway, or a cluster's DNS endpoint. Our Google identity goes to no other host. */
export const isGoogleEndpoint = (server: string): boolean =>
  /^https:\/\/(([a-z0-9-]+-)?connectgateway\.googleapis\.com|[a-z0-9.-]+\.gke\.goog)(\/|$)/.test(server);

function checkServer(server: string): void {
  const { protocol, hostname, auth } = URL.canParse(server) ? urlToHttpOptions(new URL(server)) : {};
  const isLocal = protocol === 'http:' && ['127.0.0.1', '::1'].includes(hostname ?? '');
  if (auth ?? !(protocol === 'https:' || isLocal)) throw new InputError('its server is not an https URL');
}

/** Throws an InputError unless the Secret itself holds all that it takes. */
export function credentialsFor({
  server,
  serverName,
  ca,
  cert,
  key,
  token,
  unsafe,
  ignored,
}: Access): Credentials {
  checkServer(server);
  if (unsafe.length > 0) throw new InputError(`it sets ${unsafe.join(' and ')}, which we do not follow`);
  const pem = (encoded: string | undefined): Buffer | undefined =>
    encoded ? Buffer.from(encoded, 'base64') : undefined;
  if (token || (cert && key)) {
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const options = {
      headers,
      ca: pem(ca),
      cert: pem(cert),
      key: pem(key),
      servername: serverName || undefined,
    };
    return { server, namespace: 'default', authorize: () => Promise.resolve(options) };
  }
  if (isGoogleEndpoint(server)) return fromGoogleIdentity(server);
  const why =
    ignored.length > 0 ? `, and we run no program and read no file for ${ignored.join(' or ')}` : '';
  throw new InputError(`it holds no token and no client certificate${why}`);
}
