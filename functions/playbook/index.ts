import { deadlineForRuns } from '../../shared/operators/playbook/time-limit.ts';
import { MANAGE, may, RECONCILE, STATUS } from '../../shared/runtime/grants.ts';
import type { Module } from '../../shared/runtime/module.ts';

export const playbookModule: Module = {
  name: 'playbook',
  usesToken: true,
  defaults: deadlineForRuns,
  grants: [
    ...RECONCILE,
    ...may('get list patch', ['$owners']),
    ...may('get patch update', ['$owners'], STATUS),
    ...may(`${MANAGE} update watch`, ['$managed']),
  ],
  create: async ({ config, log }) => (await import('./commands.ts')).create(config, log),
};
