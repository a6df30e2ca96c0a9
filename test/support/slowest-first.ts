import { BaseSequencer } from 'vitest/node';

const SLOWEST = [
  ...[
    'cluster/rollout-sources',
    'cluster/rollout-fleet',
    'cluster/rollout',
    'faults/crashes',
    'cluster/package',
    'cluster/real-tools',
    'cluster/chart',
  ],
  ...[
    'cluster/playbook-operator',
    'cluster/bind',
    'cluster/forwarder',
    'faults/histories',
    'cluster/playbook',
  ],
  ...['faults/staged-histories', 'cluster/waits', 'cluster/tour', 'cluster/terraform'],
];

/** A fresh clone has no timings of an earlier run, and a slow file that starts last keeps the other workers idle. */
export default class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId, project }) => {
      const index = SLOWEST.findIndex((name) => moduleId.endsWith(`/test/${name}.test.ts`));
      return index >= 0 ? index : SLOWEST.length + Number(project.name !== 'cluster');
    };
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}
