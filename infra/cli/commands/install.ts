import type { Command } from 'commander';
import { crdManifests } from '../../../functions/catalog.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { clusterCommand, connect, withExamples, type ClusterFlags } from '../cluster-command.ts';
import { installCrds } from '../crds.ts';
import { print } from '../terminal.ts';

export function addInstall(program: Command): void {
  const command = clusterCommand(program, 'install', 'apply the CRDs and wait until they are served');
  withExamples(command, { 'Install into another context': 'kube-ripple install --context staging' }).action(
    async (flags: ClusterFlags) => {
      await withContext(connect(flags, { dryRun: false }), installCrds);
      for (const { metadata } of await crdManifests())
        print(`customresourcedefinition/${metadata.name} is served`);
    },
  );
}
