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

/** The same walkthroughs run once for each way of feeding the functions (test/support/feeds). */
const feeds = ['forwarder', 'audit', 'gke', 'least-privilege'];

export default defineConfig({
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
    env: { METADATA_SERVER_DETECTION: 'none', CHECKPOINT_DISABLE: '1' },
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 } },
      {
        extends: true,
        test: {
          ...onCluster,
          name: 'cluster',
          include: ['test/{cluster,faults,model,release}/**/*.test.ts'],
        },
      },
      ...feeds.map((feed) => ({
        extends: true,
        test: {
          ...onCluster,
          name: feed,
          include: ['test/walkthroughs/*.test.ts'],
          env: { TEST_FEED: feed },
        },
      })),
    ],
  },
});
