import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { setAt, stringAt } from '../../values/fields.ts';
import { InputError, messageOf } from '../../values/input-error.ts';
import { googleAccessToken } from './google-identity.ts';

/** Where the API server is and how to be let in. */
export interface Credentials {
  server: string;
  /** The context's namespace: the default of commands. */
  namespace: string;
  proxyUrl?: string;
  /** Headers and TLS material, as of now. */
  authorize(): Promise<RequestOptions>;
}

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
  clusterEndpoint?: string;
  clusterCa?: string;
}

/** Like kubectl: the first file to define a name, or to set the current context, wins. */
function mergeFiles(files: string[]): KubeConfig {
  const merged = new KubeConfig();
  for (const file of files) {
    const one = new KubeConfig();
    try {
      one.loadFromFile(file);
    } catch (error) {
      // Only the first line: a parser's excerpt could hold a token.
      const why =
        error instanceof TypeError ? 'it is empty, or no kubeconfig' : messageOf(error).split('\n')[0];
      throw new InputError(`kubeconfig ${file}: ${why ?? ''}`);
    }
    merged.clusters.push(...one.clusters);
    merged.users.push(...one.users);
    merged.contexts.push(...one.contexts);
    merged.currentContext ||= one.currentContext;
  }
  return merged;
}

function loadKubeConfig(explicit: string | undefined): KubeConfig {
  const searched = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const files = explicit ? [explicit] : searched.split(delimiter).filter((file) => existsSync(file));
  if (files.length > 0) return mergeFiles(files);
  if (!process.env.KUBERNETES_SERVICE_HOST || process.env.KUBECONFIG) {
    throw new InputError(`no kubeconfig at ${searched}; pass --kubeconfig or set KUBECONFIG`);
  }
  const inCluster = new KubeConfig();
  inCluster.loadFromCluster();
  return inCluster;
}

/** A KubeConfig of the current context alone, in the form that client-node needs. */
function narrowed(
  config: KubeConfig,
  cluster: NonNullable<ReturnType<KubeConfig['getCurrentCluster']>>,
): KubeConfig {
  const user = structuredClone(config.getCurrentUser() ?? { name: '' });
  // client-node hands the issuer as it is to a library that takes only a URL, so no OIDC token could be refreshed.
  const issuerPath = ['authProvider', 'config', 'idp-issuer-url'];
  const issuer = stringAt(user, issuerPath) ?? '';
  if (URL.canParse(issuer)) setAt(user, issuerPath, new URL(issuer));
  // It refuses plain HTTP, as behind `kubectl proxy`, unless TLS checks are said to be off.
  const skipTLSVerify = cluster.skipTLSVerify || cluster.server.startsWith('http:');
  const chosen = new KubeConfig();
  chosen.loadFromClusterAndUser({ ...cluster, skipTLSVerify }, user);
  return chosen;
}

function fromKubeConfig(choice: ClusterChoice): Credentials {
  const config = loadKubeConfig(choice.kubeconfig);
  if (choice.context) config.setCurrentContext(choice.context);
  const cluster = config.getCurrentCluster();
  if (!cluster) {
    const fault = config.currentContext
      ? `no cluster for context "${config.currentContext}"`
      : 'no current context';
    const names = config.contexts.map(({ name }) => name).join(', ') || 'there are none';
    throw new InputError(`the kubeconfig has ${fault}; choose one with --context (${names})`);
  }
  const chosen = narrowed(config, cluster);
  return {
    server: cluster.server,
    proxyUrl: cluster.proxyUrl,
    namespace: config.getContextObject(config.currentContext)?.namespace ?? 'default',
    async authorize() {
      const options: RequestOptions = {};
      await chosen.applyToHTTPSOptions(options);
      return options;
    },
  };
}

/** GKE with the process's own Google identity. A DNS endpoint has a public certificate, so no CA. */
export function fromGoogleIdentity(endpoint: string, ca?: string): Credentials {
  const pem = ca && !ca.includes('-----BEGIN') ? Buffer.from(ca, 'base64').toString() : ca;
  return {
    server: endpoint.includes('://') ? endpoint : `https://${endpoint}`,
    namespace: 'default',
    authorize: async () => ({
      ca: pem,
      headers: { Authorization: `Bearer ${await googleAccessToken()}` },
    }),
  };
}

export function loadCredentials(choice: ClusterChoice): Credentials {
  return choice.clusterEndpoint && !choice.kubeconfig
    ? fromGoogleIdentity(choice.clusterEndpoint, choice.clusterCa)
    : fromKubeConfig(choice);
}
