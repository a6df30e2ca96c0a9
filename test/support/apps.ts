import { randomUUID } from 'node:crypto';
import { loadConfig } from '../../functions/catalog.ts';
import { deploy } from '../../shared/deploy/deploy.ts';
import { createRuntime, withContext } from '../../shared/runtime/context.ts';
import { scratchFile } from './commands.ts';
import { changesOf, manifestText } from './deploys.ts';

/** A namespace and an app in it. `run` is what the command does, without the cost of a process. */
export async function appOn(cluster, defaults = {}) {
  const ns = await cluster.namespace('deploy');
  const result = (
    manifests,
    { review = async () => {}, kubeconfig = cluster.kubeconfig, ...options } = {},
  ) => {
    const request = {
      app: { name: options.name ?? 'shop', namespace: ns },
      sources: manifests && (async () => [{ name: 'app.yaml', text: manifestText(manifests) }]),
      ...{ id: randomUUID(), scheme: 'kapp', artifacts: [], requiredArtifacts: [], forbids: () => undefined },
      ...defaults,
      ...options,
    };
    const runtime = createRuntime(loadConfig({ env: {}, flags: { logLevel: 'error' } }), { kubeconfig });
    return withContext(runtime, (context) => deploy(context, request, review));
  };
  const command = (manifests, args, input = '') =>
    cluster.cli(
      [
        'deploy',
        '-a',
        'shop',
        '-n',
        ns,
        ...(manifests ? ['-f', scratchFile('app.yaml', manifestText(manifests))] : []),
        ...args,
      ],
      { input },
    );
  return { ns, result, command, run: (...args) => result(...args).then(changesOf) };
}
