import { ApiProxy } from './api-proxy.ts';

/** A proxy that tells what a piece of work has cost the API server. Watches are left out. */
export async function startMeter(cluster) {
  const proxy = await ApiProxy.start(cluster);
  proxy.onAnswered = (call) => {
    const write = call.response.write.bind(call.response);
    call.response.write = (chunk, ...rest) => {
      call.bytes = (call.bytes ?? 0) + chunk.length;
      return write(chunk, ...rest);
    };
  };
  const calls = () => proxy.calls.filter(({ watch }) => !watch);
  return {
    proxy,
    kubeconfig: proxy.kubeconfig,
    count: () => calls().length,
    stop: () => proxy.stop(),
    async costOf(work) {
      const before = calls().length;
      await work();
      const made = calls().slice(before);
      if (process.env.TEST_LOGS)
        for (const { method, url, status, bytes } of made) console.error(method, url, status, bytes);
      return {
        calls: made,
        requests: made.length,
        patches: made.filter(({ method }) => method === 'PATCH').length,
        bytes: made.reduce((sum, { bytes = 0 }) => sum + bytes, 0),
      };
    },
  };
}
