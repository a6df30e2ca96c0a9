import type { Command } from 'commander';
import { crdManifests } from '../../../functions/catalog.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { clusterCommand, type ClusterFlags, withExamples } from '../cluster-command.ts';
import { install } from '../crds.ts';
import { connectToServe } from '../installation.ts';
import { print } from '../terminal.ts';

export function addInstall(program: Command): void {
  const command = clusterCommand(program, 'install', 'apply the CRDs, and make the state namespace');
  withExamples(command, { 'Install into another context': 'kube-ripple install --context staging' }).action(
    async (flags: ClusterFlags) => {
      const runtime = await connectToServe(flags, { dryRun: false });
      await withContext(runtime, install);
      print(`namespace/${runtime.config.stateNamespace} holds our state`);
      for (const { metadata } of await crdManifests())
        print(`customresourcedefinition/${metadata.name} is served`);
    },
  );
}
