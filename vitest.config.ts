import { defineConfig } from 'vitest/config';
import SlowestFirst from './test/support/slowest-first.ts';

// Limits are for a hung test, not for speed: tests wait on conditions.
const onCluster = {
  // A worker keeps its modules and its control plane (test/support/shared-plane.ts) for its next file.
  isolate: false,
  testTimeout: 180_000,
  hookTimeout: 180_000,
  globalSetup: 'test/support/install-tools.ts',
  expect: { poll: { timeout: 60_000, interval: 100 } },
};

const project = (name, test) => ({ extends: true, test: { name, ...test } });

/** The same walkthroughs run once for each way of feeding the functions (test/support/feeds). */
const walkthroughs = (feed) =>
  project(feed, { ...onCluster, include: ['test/walkthroughs/*.test.ts'], env: { TEST_FEED: feed } });

/** `npm test` */
const everyday = [
  project('unit', { include: ['test/unit/**/*.test.ts'], testTimeout: 60_000, isolate: false }),
  project('cluster', {
    ...onCluster,
    include: ['test/cluster/*.test.ts', 'test/faults/kills.test.ts', 'test/release/upgrade.test.ts'],
  }),
  walkthroughs('least-privilege'),
];

/** `npm run test:release` */
const release = [
  project('release', {
    ...onCluster,
    include: ['test/{faults,model,release}/*.test.ts'],
    exclude: ['test/faults/kills.test.ts', 'test/release/upgrade.test.ts'],
  }),
  ...['forwarder', 'audit', 'gke'].map(walkthroughs),
];

/** `npm run test:argo-cd`, in a network namespace of its own. */
const argoCd = [project('argo-cd', { ...onCluster, include: ['test/argo-cd/*.test.ts'] })];

export default defineConfig(({ mode }) => ({
  test: {
    // More than the two cores of a small machine, since many tests mostly wait.
    maxWorkers: 3,
    sequence: { sequencer: SlowestFirst },
    reporters: [
      'default',
      ...(process.env.GITHUB_ACTIONS ? ['github-actions'] : []),
      './test/support/skip-reporter.ts',
    ],
    setupFiles: 'test/support/each-file.ts',
    env: {
      METADATA_SERVER_DETECTION: 'none',
      CHECKPOINT_DISABLE: '1',
      // The control planes are thrown away, so they may trade memory and durability for processor time.
      GOGC: '400',
      ETCD_UNSAFE_NO_FSYNC: 'true',
    },
    projects: { release, 'argo-cd': argoCd }[mode] ?? everyday,
  },
}));
