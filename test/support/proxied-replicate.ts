import { afterAll, beforeAll, expect } from 'vitest';
import { ApiProxy } from './api-proxy.ts';
import { Ripple } from './ripple.ts';
import { useCluster } from './world.ts';

/** No forwarder and no controllers: a test says which events arrive, and every request is the product's. */
export function useProxiedReplicate() {
  const cluster = useCluster({ controllers: false });
  const rig = {} as { proxy: ApiProxy; ripple: Ripple };
  beforeAll(async () => {
    rig.proxy = await ApiProxy.start(cluster);
    rig.ripple = await Ripple.start(rig.proxy.kubeconfig, { forward: false });
  });
  afterAll(async () => {
    await rig.ripple?.stop();
    rig.proxy?.stop();
  });
  return {
    cluster,
    rig,
    sweep: (namespace = undefined) => rig.ripple.sweep('replicate', { namespace }),
    /** Delivers one event, which must succeed, and returns the requests that it cost. */
    async deliver(resource, namespace, name, verb = 'update') {
      rig.proxy.calls = [];
      const { status } = await rig.ripple.changed('replicate', resource, { namespace, name, verb });
      expect(status).toBeLessThan(300);
      return rig.proxy.calls;
    },
  };
}
