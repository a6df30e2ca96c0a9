// Other processes on the same cluster. They are played like actions.
import assert from 'node:assert/strict';
import { SWEEP } from '../../shared/events/event.ts';
import { Ripple } from '../support/ripple.ts';
import { ACTIONS } from './actions.ts';

const SETTINGS = ['configmaps', 'kube-public', 'kube-ripple-settings'];
const FUNCTIONS = ['replicate', 'version', 'rollout', 'bind'];

/** It gets through the start, as when both start at once, and then meets an edit under faults. */
async function beside(hands, options, hideSettings) {
  const { cluster, proxy, whileQuiet } = hands;
  let other;
  await whileQuiet(async () => {
    const { metadata, ...settings } = await cluster.get(...SETTINGS);
    if (hideSettings) await cluster.delete(...SETTINGS);
    other = await Ripple.start(proxy.kubeconfig, { forward: false, ...options });
    if (hideSettings)
      await cluster.create({ ...settings, metadata: { namespace: metadata.namespace, name: metadata.name } });
  });
  try {
    await ACTIONS.editA(hands);
    const answers = await Promise.all(FUNCTIONS.map((name) => other.send(name, SWEEP, {})));
    return { answers, writes: other.writes };
  } finally {
    await other.stop();
  }
}

export const INSTALLATIONS = {
  /** A bare `run`, which shares the settings and so is one more instance. */
  laptop: (hands) =>
    beside(hands, {
      config: null,
      env: {
        RIPPLE_MANAGED_BY: '',
        RIPPLE_SETTLE: '0s',
        RIPPLE_TIMERS: 'false',
        RIPPLE_REQUEST_TIMEOUT: '2s',
      },
    }),

  /** It serves the sources' namespace and one shop, and would take the other shops for gone. */
  async secondInstallation(hands) {
    const config = { namespaces: ['hub', 'red'], grace: '0s', requestTimeout: '2s' };
    const { answers, writes } = await beside(hands, { config, env: { RIPPLE_MANAGED_BY: 'second' } }, true);
    assert.deepEqual(
      [writes, answers.map(({ status }) => status)],
      [[], FUNCTIONS.map(() => 500)],
      'a second installation acted',
    );
  },
};
