import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** A kubeconfig with one cluster and one token. */
export function kubeconfigText(cluster: { server: string; caFile?: string }, token: string): string {
  const name = 'kube-ripple-local';
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server: cluster.server, 'certificate-authority': cluster.caFile } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
}

export interface ControlPlaneFiles {
  kubeconfig: string;
  caFile: string;
  token: string;
  /** Signs the tokens of ServiceAccounts. */
  signingKeyFile: string;
  /** The API server's flags that name these files. */
  flags: string[];
}

/** Writes the keys, the admin's token and the kubeconfig. The API server adds its own certificate. */
export function writeControlPlaneFiles(folder: string, server: string): ControlPlaneFiles {
  const write = (name: string, content: string | Buffer): string => {
    writeFileSync(join(folder, name), content, { mode: 0o600 });
    return join(folder, name);
  };
  const token = randomBytes(24).toString('hex');
  const caFile = join(folder, 'apiserver.crt');
  const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKeyFile = write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  return {
    signingKeyFile,
    kubeconfig: write('kubeconfig', kubeconfigText({ server, caFile }, token)),
    caFile,
    token,
    flags: [
      `--cert-dir=${folder}`,
      `--token-auth-file=${write('tokens.csv', `${token},admin,admin,system:masters\n`)}`,
      `--service-account-key-file=${write('accounts.pub', publicKey.export({ type: 'spki', format: 'pem' }))}`,
      `--service-account-signing-key-file=${signingKeyFile}`,
    ],
  };
}
