import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Daemon, freePorts } from '../../infra/local/process.ts';
import { cleanEnv, CLI, scratchFolder } from './commands.ts';
import { isListening } from './framework.ts';

const NAMESPACE = 'kube-ripple';

/** There is no kubelet, so this runs a Deployment's container as a process: its arguments, files and account. */
export async function runPod(cluster, name) {
  const { containers, volumes, serviceAccountName } = (
    await cluster.get('deployments.apps', NAMESPACE, `kube-ripple-${name}`)
  ).spec.template.spec;
  const [{ args, env = [], volumeMounts, readinessProbe, livenessProbe }] = containers;
  const [port, httpsPort] = await freePorts(2);
  const root = scratchFolder();
  const local = (text) =>
    text
      .replaceAll('/etc/', `${root}/`)
      .replace('0.0.0.0', '127.0.0.1')
      .replace('=8080', `=${port}`)
      .replace('=8443', `=${httpsPort}`)
      .replace(/http:\/\/\S+\.svc:8080/, 'http://127.0.0.1:9');
  const secret = async (secretName) =>
    Object.entries((await cluster.get('secrets', NAMESPACE, secretName)).data).map(([key, value]) => [
      key,
      atob(value),
    ]);
  for (const volume of volumes.filter(({ emptyDir }) => !emptyDir)) {
    const files = volume.secret
      ? await secret(volume.secret.secretName)
      : Object.entries((await cluster.get('configmaps', NAMESPACE, volume.configMap.name)).data);
    const folder = local(volumeMounts.find((mount) => mount.name === volume.name).mountPath);
    symlinkSync(scratchFolder(), folder);
    for (const [file, text] of files) writeFileSync(join(folder, file), local(text));
  }
  const variables = { KUBECONFIG: await cluster.kubeconfigOf(NAMESPACE, serviceAccountName) };
  for (const {
    name: variable,
    valueFrom: { secretKeyRef },
  } of env)
    variables[variable] = new Map(await secret(secretKeyRef.name)).get(secretKeyRef.key);
  const daemon = new Daemon(process.execPath, [CLI, ...args.map(local)], { env: cleanEnv(variables) });
  if (process.env.TEST_LOGS) daemon.child.stderr.pipe(process.stderr);
  onTestFinished(() => daemon.stop());
  const url = `http://127.0.0.1:${port}`;
  const answers = ({ path }) =>
    fetch(url + path).then(
      ({ ok }) => ok,
      () => false,
    );
  for (const { httpGet } of [livenessProbe, readinessProbe])
    await daemon.ready(() => (httpGet ? answers(httpGet) : isListening(httpsPort)));
  return { url, httpsPort, token: variables.RIPPLE_TOKEN };
}
