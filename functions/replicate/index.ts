import { replicationSettings } from '../../shared/copies/policy.ts';
import {
  ARTIFACTS,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  STAGED_ROLLOUTS,
} from '../../shared/kube/objects/resources.ts';
import { memberSettings } from '../../shared/members/settings.ts';
import { CONFIG, MANAGE, may, RECONCILE, SEE_FIGHTS, STATUS } from '../../shared/runtime/grants.ts';
import type { Module } from '../../shared/runtime/module.ts';
import { USERS_OF_VERSIONS } from '../../shared/workloads/kinds.ts';

export const replicateModule: Module = {
  name: 'replicate',
  follows: 'always',
  settings: { ...replicationSettings, ...memberSettings },
  crds: async () => [(await import('../../shared/copies/crd.ts')).REPLICATED_CONFIG_MAP_CRD],
  grants: [
    ...RECONCILE,
    ...SEE_FIGHTS,
    ...may(`${MANAGE} update`, [...CONFIG, ARTIFACTS]),
    ...may('get list', [NAMESPACES, REPLICATED_CONFIG_MAPS]),
    ...may('get', [STAGED_ROLLOUTS]),
    ...may('list', USERS_OF_VERSIONS),
    ...may('patch', [REPLICATED_CONFIG_MAPS], STATUS),
  ],
  create: async ({ config }) => (await import('./controller.ts')).create(config),
  uninstall: async (context) => (await import('../../shared/copies/uninstall.ts')).releaseCopies(context),
};
