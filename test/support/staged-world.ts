import { expect, onTestFinished } from 'vitest';
import { workload } from './objects.ts';
import { fleet } from './rollouts.ts';
import { useWorld } from './world.ts';

export const CONFIG = { healthInterval: '200ms', compat: ['reflector'], stateNamespace: 'kube-public' };
export const byKey = (namespace, key, name = 'web') =>
  workload('Deployment', namespace, name, {
    container: { env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'conf', key } } }] },
  });
export const TRACKED = { annotations: { 'argocd.argoproj.io/tracking-id': 'shop:apps/Deployment:web' } };
export const TWO_STAGES = {
  labels: (index) => ({ env: index === 2 ? 'staging' : 'prod' }),
  policy: {
    stages: [
      { name: 'staging', namespaceSelector: { matchLabels: { env: 'staging' } } },
      { name: 'prod', approval: true },
    ],
  },
};

/** A world with the stand-in node, for tests of staged rollouts. */
export function useStagedWorld(config = {}) {
  const { cluster, ripple } = useWorld(async () => ({
    node: true,
    config: { ...CONFIG, ...(typeof config === 'function' ? await config() : config) },
  }));
  async function start(options = {}) {
    const rig = await fleet(cluster, { ...options, copiesFirst: true });
    // A rollout that is left waiting would be looked at five times a second until the file ends.
    onTestFinished(() => rig.remove());
    await expect.poll(rig.copies).not.toContain(undefined);
    expect(await rig.settled()).toMatchObject({ code: options.code ?? 0 });
    return rig;
  }

  const settle = (namespace) =>
    ripple.sweep(['version', 'rollout', 'replicate', 'version', 'bind'], { namespace });
  const warnings = async (namespace, name = 'conf') =>
    (await cluster.events(namespace, name, 'Warning')).map(({ message }) => message);
  return { cluster, ripple, start, settle, warnings };
}
