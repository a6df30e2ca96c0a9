import { readdirSync, readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { readBody } from '../../shared/kube/client/http/body.ts';
import { openCrd } from '../support/objects.ts';
import { Ripple } from '../support/ripple.ts';
import { TestCluster } from '../support/test-cluster.ts';

export const RUNS = 7;

export const median = (values) =>
  [...values].sort((one, other) => one - other)[Math.floor(values.length / 2)];

/** The median of `runs` measurements, after some to warm up. */
export async function medianOf(measure, { runs = RUNS, warmUps = 1 } = {}) {
  const values = [];
  for (let run = 0; run < warmUps + runs; run++) values.push(await measure());
  return median(values.slice(warmUps));
}

export async function timed(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** The most memory that the process has ever had resident, in MB. Linux only. */
export const peakMemory = (pid) =>
  (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) * 1024) / 1e6;

/** How long `run` has had a processor so far, over all of its threads, in milliseconds. Linux only. */
export function processorTime({ daemon }) {
  const threads = `/proc/${daemon.child.pid}/task`;
  const nanoseconds = (thread) => parseInt(readFileSync(`${threads}/${thread}/schedstat`, 'utf8'));
  return Math.round(readdirSync(threads).reduce((sum, thread) => sum + nanoseconds(thread), 0) / 1e6);
}

export async function until(condition, everyMs = 200) {
  while (!(await condition())) await sleep(everyMs);
}

/** One line of the result. `value` is compared with `limit`. */
export function row(work, measured, baseline, [value, limit, unit = '']) {
  const shown = unit === 'x' ? value.toFixed(2) : Math.round(value * 10) / 10;
  return {
    work,
    measured,
    baseline,
    result: `${shown}${unit}`,
    target: `<= ${limit}${unit}`,
    met: value <= limit,
  };
}

/** With an owner kind in its watches, so that requeue and its whole-object watches run too. */
export const WATCHES = '- { group: app.example.com, version: v1, kind: App, sink: "http://127.0.0.1:1/" }\n';

export async function withCluster(work) {
  const cluster = await TestCluster.start({ controllers: false, crds: [openCrd('app.example.com', 'App')] });
  return work(cluster).finally(() => cluster.stop());
}

/** Every function and the forwarder, settled. */
export async function withRipple(cluster, work) {
  const ripple = await Ripple.start(cluster.kubeconfig, { watches: WATCHES, config: { sweepInterval: 0 } });
  try {
    await ripple.sweep();
    await untilQuiet(cluster);
    return await work(ripple);
  } finally {
    await ripple.stop();
  }
}

/** Requests by the API server's own count, leaving out watches and its own housekeeping. */
export async function requestCount(cluster, verbs = /GET|LIST|POST|PUT|PATCH|APPLY|DELETE/) {
  const metrics = await readBody(await cluster.live.transport.open({ path: '/metrics' }));
  const counted = metrics
    .split('\n')
    .filter(
      (line) =>
        line.startsWith('apiserver_request_total{') &&
        !/[{,]resource="(|endpoints|endpointslices|ipaddresses|servicecidrs|leases)"/.test(line),
    );
  return counted
    .filter((line) => verbs.test(/verb="(\w+)"/.exec(line)[1]))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

/** Waits until no request has come for half a second, and returns the count. */
export async function untilQuiet(cluster) {
  for (let count = await requestCount(cluster); ;) {
    await sleep(500);
    const later = await requestCount(cluster);
    if (later === count) return count;
    count = later;
  }
}

/** The least that a client can be: none of the product's code, on 16 keep-alive connections. */
export function bareClient({ plane: { server, files } }, maxSockets = 16) {
  const agent = new Agent({ keepAlive: true, maxSockets, ca: readFileSync(files.caFile) });
  return (method, path, body, type = 'application/json') =>
    new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${files.token}`, 'content-type': type };
      const answered = (response) =>
        response.statusCode < 300
          ? response.on('end', resolve).resume()
          : reject(new Error(`${path}: ${response.statusCode}`));
      request(server + path, { method, agent, headers }, answered)
        .on('error', reject)
        .end(JSON.stringify(body));
    });
}
