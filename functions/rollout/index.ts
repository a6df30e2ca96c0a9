import { unlessForbidden } from '../../shared/kube/client/http/api-error.ts';
import { describeObject } from '../../shared/kube/objects/kube-object.ts';
import {
  LEASES,
  NAMESPACES,
  NODES,
  PODS,
  REPLICA_SETS,
  ROLLOUT_POLICIES,
  STAGED_ROLLOUTS,
} from '../../shared/kube/objects/resources.ts';
import { counted } from '../../shared/kube/values/text.ts';
import { NOTIFICATION_LABEL, readNotification } from '../../shared/reporting/notifications/lease.ts';
import { rolloutSettings } from '../../shared/rollouts/settings.ts';
import { MANAGE, may, RECONCILE, STATUS } from '../../shared/runtime/grants.ts';
import type { Module } from '../../shared/runtime/module.ts';
import { STAGEABLE, toRolloutRecord } from '../../shared/sources/stages/record.ts';
import { wasRolledBack } from '../../shared/sources/stages/spec.ts';
import { WORKLOADS } from '../../shared/workloads/kinds.ts';

export const rolloutModule: Module = {
  name: 'rollout',
  follows: 'always',
  settings: rolloutSettings,
  defaults: ({ prometheus }) => ({ judgeByAlerts: prometheus !== undefined }),
  crds: async () => Object.values(await import('../../shared/rollouts/crd.ts')),
  grants: [
    ...RECONCILE,
    ...may('get list', [...STAGEABLE, NAMESPACES]),
    ...may('get', [ROLLOUT_POLICIES, NODES]),
    ...may('list', [...WORKLOADS, '$referrers', REPLICA_SETS, PODS]),
    ...may(MANAGE, [STAGED_ROLLOUTS]),
    ...may('patch', [STAGED_ROLLOUTS], STATUS),
  ],
  create: async ({ config }) => (await import('./controller.ts')).create(config),
  async uninstall({ cluster }) {
    const unfinished = (await cluster.list(STAGED_ROLLOUTS))
      .map(toRolloutRecord)
      .filter(({ spec }) => spec.candidate ?? wasRolledBack(spec));
    const heading = 'These rollouts have not completed, so their targets may differ from the source';
    const notifications =
      (await cluster.listMetadata(LEASES, { labelSelector: NOTIFICATION_LABEL }).catch(unlessForbidden)) ??
      [];
    const summary = 'nobody is notified any more';
    return {
      writes: notifications
        .filter(readNotification)
        .map((object) => ({ verb: 'delete', resource: LEASES, object, summary })),
      notes: {
        [heading]: unfinished.map(({ object }) => describeObject(object)),
        'Tidy up': notifications.length > 0 ? [counted(notifications.length, 'notification')] : [],
      },
    };
  },
};
