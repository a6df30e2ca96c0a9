import { symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ensureTools } from '../../infra/local/tools.ts';
import { HELM } from '../../infra/local/toolsets.ts';
import { CLI, scratchFolder } from './commands.ts';
import { helmHome } from './helm.ts';

/** The environment of a reader's terminal: `kubectl`, `helm` and `kube-ripple` are on PATH, and lead to this cluster. */
export async function terminalOf(cluster) {
  const bin = scratchFolder();
  symlinkSync(CLI, join(bin, 'kube-ripple'));
  symlinkSync(cluster.plane.tools('kubectl'), join(bin, 'kubectl'));
  symlinkSync((await ensureTools(HELM))('helm'), join(bin, 'helm'));
  return {
    PATH: [bin, process.env.PATH].join(delimiter),
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: scratchFolder(),
    ...helmHome(),
  };
}
