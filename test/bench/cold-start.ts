import assert from 'node:assert/strict';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Daemon, freePorts } from '../../infra/local/process.ts';
import { cleanEnv, ROOT, scratchFolder } from '../support/commands.ts';
import { isListening } from '../support/framework.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { median, peakMemory, row, timed, WATCHES, withCluster, withRipple } from './measure.ts';

const RUNS = 15;
const TARGETS = ['empty', 'replicate', 'version', 'bind', 'requeue'];

function emptyFunction() {
  const folder = scratchFolder();
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  writeFileSync(join(folder, 'package.json'), '{"type": "module", "main": "index.js"}');
  writeFileSync(
    join(folder, 'index.js'),
    "import { cloudEvent } from '@google-cloud/functions-framework'; cloudEvent('empty', () => {});",
  );
  return folder;
}

/** From the start of the process to the answer to an event, for which ours must read the cluster. */
async function firstAnswer(cwd, env) {
  const [port] = await freePorts(1);
  const args = [
    `--require=${join(ROOT, 'test/support/loopback-only.cjs')}`,
    'node_modules/.bin/functions-framework',
  ];
  const event = {
    specversion: '1.0',
    id: '1',
    source: '//bench',
    type: 'dev.kube-ripple.resource.changed',
    data: { resource: 'configmaps', namespace: 'default', name: 'conf' },
  };
  let daemon;
  const ms = await timed(async () => {
    daemon = new Daemon(process.execPath, args, { cwd, env: cleanEnv({ PORT: String(port), ...env }) });
    while (!(await isListening(port))) await sleep(3);
    const request = {
      method: 'POST',
      headers: { 'content-type': 'application/cloudevents+json' },
      body: JSON.stringify(event),
    };
    assert.equal((await fetch(`http://127.0.0.1:${port}`, request)).status, 204);
  });
  const memory = peakMemory(daemon.child.pid);
  await daemon.stop();
  return { ms, memory };
}

export function coldStart() {
  return withCluster(async (cluster) => {
    await cluster.create(
      configMap('default', 'conf', {}, { ...VERSIONED, 'kube-ripple.dev/replicate-to': 'team-*' }),
    );
    await cluster.create(deployment('default', 'web', ['conf']));
    await withRipple(cluster, () => {});
    const empty = emptyFunction();
    const runs = Object.fromEntries(TARGETS.map((target) => [target, []]));
    for (let run = 0; run < RUNS; run++) {
      for (const target of TARGETS) {
        const env = { FUNCTION_TARGET: target, KUBECONFIG: cluster.kubeconfig, RIPPLE_WATCHES_TEXT: WATCHES };
        runs[target].push(await firstAnswer(target === 'empty' ? empty : ROOT, env));
      }
    }
    return [
      ['ms', 'ms', 'cold start', 1.4],
      ['memory', 'MB', 'memory at first answer', 1.3],
    ].map(([field, unit, work, limit]) => {
      const [baseline, ...ours] = TARGETS.map((target) => median(runs[target].map((run) => run[field])));
      const worst = Math.max(...ours);
      const range = `${Math.round(Math.min(...ours))} to ${Math.round(worst)} ${unit}`;
      return row(
        `${work} (worst: ${TARGETS[ours.indexOf(worst) + 1]})`,
        range,
        `${Math.round(baseline)} ${unit}`,
        [worst / baseline, limit, 'x'],
      );
    });
  });
}
