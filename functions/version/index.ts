import { patchEvery } from '../../shared/kube/client/cluster.ts';
import {
  configResources,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  STAGED_ROLLOUTS,
} from '../../shared/kube/objects/resources.ts';
import { CONFIG, MANAGE, may, RECONCILE } from '../../shared/runtime/grants.ts';
import type { Module } from '../../shared/runtime/module.ts';
import { USERS_OF_VERSIONS } from '../../shared/workloads/kinds.ts';

export const versionModule: Module = {
  name: 'version',
  follows: 'always',
  grants: [
    ...RECONCILE,
    ...may(MANAGE, CONFIG),
    ...may('list', USERS_OF_VERSIONS),
    ...may('get list patch', [REPLICATED_CONFIG_MAPS]),
    ...may('get', [STAGED_ROLLOUTS]),
    ...may('list patch', [NAMESPACES]),
  ],
  create: async ({ config }) => (await import('./controller.ts')).create(config),
  async uninstall(context) {
    const { cluster, config } = context;
    const { withoutVersionMarks } = await import('../../shared/sources/versions/marking.ts');
    const writes = [
      ...(await patchEvery(
        cluster,
        [...configResources(config), NAMESPACES],
        'remove our mark',
        withoutVersionMarks,
      )),
      ...(await (await import('../../shared/binding/salt.ts')).removeSalt(context)),
    ];
    return { writes, tidies: writes.length };
  },
};
