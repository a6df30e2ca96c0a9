import { manifestSettings } from '../../shared/deploy/settings.ts';
import { EVENTS, PODS } from '../../shared/kube/objects/resources.ts';
import { CONFIG, MANAGE, may, SEE_PAUSES } from '../../shared/runtime/grants.ts';
import type { Module } from '../../shared/runtime/module.ts';
import { KINDS, USERS_OF_VERSIONS } from '../../shared/workloads/kinds.ts';

const USUALLY_DEPLOYED = [
  ...CONFIG,
  'services',
  'serviceaccounts',
  'persistentvolumeclaims',
  ...KINDS.filter(({ deployable }) => deployable).map(({ resource }) => resource),
  'horizontalpodautoscalers.autoscaling',
  'ingresses.networking.k8s.io',
  'networkpolicies.networking.k8s.io',
  'poddisruptionbudgets.policy',
];

export const deployModule: Module = {
  name: 'deploy',
  usesToken: true,
  settings: manifestSettings,
  grants: SEE_PAUSES,
  namespacedRoles: {
    'deploy-objects': [
      ...may('get create', [EVENTS]),
      ...may(MANAGE, [...USUALLY_DEPLOYED, '$deployed']),
      ...may('list', USERS_OF_VERSIONS),
      // Those that keep a StatefulSet stuck.
      ...may('delete', [PODS]),
    ],
  },
  create: async () => ({
    commands: (await import('./commands.ts')).commands,
    controller: (await import('./waiting.ts')).controller,
  }),
};
