import { ARTIFACTS, NAMESPACES, SECRETS, SERVICE_ACCOUNTS } from '../../shared/kube/objects/resources.ts';
import { artifactSettings } from '../../shared/registries/settings.ts';
import { may, RECONCILE, STATUS } from '../../shared/runtime/grants.ts';
import type { Module } from '../../shared/runtime/module.ts';
import { WORKLOADS } from '../../shared/workloads/kinds.ts';

/** Artifacts follow their registry. It shares the role of `bind`, whose work it runs when a reference has moved. */
export const artifactsModule: Module = {
  name: 'artifacts',
  servedBy: 'bind',
  follows: 'always',
  usesToken: true,
  settings: artifactSettings,
  crds: async () => [(await import('../../shared/sources/artifacts/crd.ts')).ARTIFACT_CRD],
  grants: [
    ...RECONCILE,
    ...may('get list patch', [ARTIFACTS]),
    ...may('get list', [NAMESPACES, ...WORKLOADS]),
    ...may('get', [SECRETS, SERVICE_ACCOUNTS]),
    ...may('patch', [ARTIFACTS], STATUS),
  ],
  create: async ({ config }) => (await import('./controller.ts')).create(config),
};
