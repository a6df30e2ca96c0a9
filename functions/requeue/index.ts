import { LEASES } from '../../shared/kube/objects/resources.ts';
import { counted, parseList } from '../../shared/kube/values/text.ts';
import { LEASE_LABEL } from '../../shared/operators/owners/leases.ts';
import { ownershipSettings } from '../../shared/operators/settings.ts';
import { DEFAULT_DEPENDENTS } from '../../shared/operators/watches/dependent-kinds.ts';
import { MANAGE, may, RECONCILE } from '../../shared/runtime/grants.ts';
import type { Module } from '../../shared/runtime/module.ts';

export const requeueModule: Module = {
  name: 'requeue',
  follows: 'with-watches',
  usesToken: true,
  settings: ownershipSettings,
  defaults: () => ({ watchNamespace: parseList(process.env.WATCH_NAMESPACE ?? '') }),
  grants: [...RECONCILE, ...may('get list', ['$owners', '$dependents', ...DEFAULT_DEPENDENTS])],
  namespacedRoles: { leases: may(MANAGE, [LEASES]) },
  create: async ({ config, log }) => (await import('./controller.ts')).create(config, log),
  async uninstall({ cluster }) {
    const labelled = await cluster.listMetadata(LEASES, { labelSelector: LEASE_LABEL });
    const leases = labelled.filter(({ metadata }) => metadata.name.startsWith('ripple-'));
    return {
      writes: leases.map((object) => ({
        verb: 'delete',
        resource: LEASES,
        object,
        summary: 'nothing reads it any more',
      })),
      notes: { 'Tidy up': leases.length > 0 ? [counted(leases.length, 'Lease')] : [] },
    };
  },
};
