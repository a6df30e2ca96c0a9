import { symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { CLI, scratchFolder } from './commands.ts';

/** The environment of a reader's terminal: `kubectl` and `kube-ripple` are on PATH, and lead to this cluster. */
export function terminalOf(cluster) {
  const bin = scratchFolder();
  symlinkSync(CLI, join(bin, 'kube-ripple'));
  symlinkSync(cluster.plane.tools('kubectl'), join(bin, 'kubectl'));
  return { PATH: [bin, process.env.PATH].join(delimiter), KUBECONFIG: cluster.kubeconfig, KUBECACHEDIR: bin };
}
