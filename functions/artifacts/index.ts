import {
  ARTIFACTS,
  NAMESPACES,
  SECRETS,
  SERVICE_ACCOUNTS,
  STAGED_ROLLOUTS,
} from '../../shared/kube/objects/resources.ts';
import { artifactSettings } from '../../shared/registries/settings.ts';
import { MANAGE, may, RECONCILE, STATUS } from '../../shared/runtime/grants.ts';
import type { Module } from '../../shared/runtime/module.ts';
import { ARTIFACT_CRD } from '../../shared/sources/artifacts/crd.ts';
import { WORKLOADS } from '../../shared/workloads/kinds.ts';

/** Artifacts follow their registry. It shares the role of `bind`, whose work it runs when a reference has moved. */
export const artifactsModule: Module = {
  name: 'artifacts',
  servedBy: 'bind',
  follows: 'always',
  usesToken: true,
  settings: artifactSettings,
  crds: [ARTIFACT_CRD],
  grants: [
    ...RECONCILE,
    ...may(MANAGE, [ARTIFACTS]),
    ...may('get list', [NAMESPACES, ...WORKLOADS]),
    ...may('get', [SECRETS, SERVICE_ACCOUNTS, STAGED_ROLLOUTS]),
    ...may('patch', [ARTIFACTS], STATUS),
  ],
  create: async ({ config }) => (await import('./controller.ts')).create(config),
};
