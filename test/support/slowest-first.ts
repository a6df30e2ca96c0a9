import { BaseSequencer } from 'vitest/node';

const SLOWEST = [
  ...[
    'faults/crashes',
    'release/package',
    'faults/histories',
    'release/real-tools',
    'faults/staged-histories',
  ],
  ...[
    'release/chart',
    'release/rollout-fleet',
    'release/playbook-operator',
    'release/terraform',
    'release/tour',
  ],
  ...[
    'cluster/rollout',
    'cluster/rollout-sources',
    'cluster/waits',
    'cluster/forwarder',
    'cluster/cost',
    'cluster/changes',
    'cluster/playbook',
  ],
];

/** A fresh clone has no timings of an earlier run, and a slow file that starts last keeps the other workers idle. */
export default class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId, project }) => {
      const index = SLOWEST.findIndex((name) => moduleId.endsWith(`/test/${name}.test.ts`));
      return index >= 0 ? index : SLOWEST.length + Number(!['cluster', 'release'].includes(project.name));
    };
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}
