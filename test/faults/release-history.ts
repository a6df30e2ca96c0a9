import assert from 'node:assert/strict';
import { expect } from 'vitest';
import { reachesAdmit } from '../../shared/binding/admission/probe.ts';
import { placeholder } from '../../shared/kube/objects/kube-object.ts';
import { ownApp, ownNamespace } from '../support/own-config.ts';
import { TRACKED } from '../support/staged-world.ts';
import { randomFault } from './history.ts';
import { seeded } from './random.ts';

// An app that ships its own config, applied by a GitOps tool, while `admit` and the API server come and go.

const WEBHOOKS = 'mutatingwebhookconfigurations.admissionregistration.k8s.io';
export const WITH_ADMIT = {
  forward: true,
  admit: true,
  config: { requestTimeout: '2s', healthInterval: '200ms' },
};

/** Each returns the next commit, if it makes one. A value ends with its step, and an image is that of its release. */
const OWNERS = {
  editWell: (last, step) => ({ ...last, mode: `good-${step}` }),
  editBadly: (last, step) => ({ ...last, mode: `crash-${step}` }),
  releaseWell: (_, step) => ({ mode: `good-${step}`, image: `example.com/app:${step}` }),
  releaseBadly: (_, step) => ({ mode: `crash-${step}`, image: `example.com/app:${step}` }),
  applyAgain: (last) => last,
};
const stepOf = (text) => Number(/\d+$/.exec(text)[0]);

export function releaseScriptOf(seed) {
  const random = seeded(`release ${seed}`);
  const mishaps = ['evict', 'evict', 'admitDown', 'admitUp'];
  return Array.from({ length: 3 }, () => [
    random.pick(Object.keys(OWNERS)),
    random.pick(mishaps),
    random.pick(mishaps),
  ]).flat();
}

/** Throws if a promise was broken. */
export async function playReleaseHistory({ cluster, proxy }, seed, script = releaseScriptOf(seed)) {
  const app = await ownNamespace(cluster);
  const { webhooks: live } = await cluster.get(WEBHOOKS, 'kube-ripple');
  const [chaos, random, counts] = [seeded(`chaos ${seed}`), seeded(`user ${seed}`), { faults: 0 }];
  let [commit, isUp] = [{ mode: 'good-0', image: 'example.com/app:0' }, true];
  const apply = () =>
    cluster.apply(
      ownApp(app.namespace, { ...commit, checksum: true, annotations: TRACKED.annotations }),
      ...['--server-side', '--force-conflicts', '--field-manager=argocd-controller'],
    );
  async function setAdmit(wanted) {
    const webhooks = live.map((one) =>
      wanted ? one : { ...one, clientConfig: { url: 'https://127.0.0.1:1/' } },
    );
    await cluster.patch(WEBHOOKS, 'kube-ripple', { webhooks });
    const probe = placeholder('ServiceAccount', { namespace: 'default', name: 'probe' });
    await expect.poll(() => reachesAdmit({ member: cluster }, probe)).toBe(wanted);
    isUp = wanted;
  }
  /** A verdict on the last commit, and Pods that agree with it. */
  const atRest = () =>
    expect
      .poll(
        async () => {
          const { spec } = (await app.record()) ?? {};
          const named = [spec?.stable, spec?.candidate, ...(spec?.rejected ?? [])].flatMap(
            (value) => value?.version ?? [],
          );
          const versions = await Promise.all(
            named.map((name) => cluster.get('configmaps', app.namespace, name)),
          );
          if (!versions.some(({ data }) => data.mode === commit.mode)) return 'the commit has not been seen';
          const [phase, running] = [(await app.phase()) ?? '', await app.running()];
          const isTrue = phase.startsWith('Complete')
            ? running === [...'abc'].map((name) => `${name}=${commit.mode}`).join(' ')
            : phase.startsWith('RolledBack')
              ? !running.includes('crash') && !running.includes('!')
              : phase.startsWith('Halted') && (commit.mode.includes('crash') || !isUp);
          return isTrue || `${phase}: ${running}`;
        },
        { timeout: 180_000, interval: 500 },
      )
      .toBe(true);

  await apply();
  await atRest();
  const MISHAPS = {
    evict: () => app.evict(random.pick([...'abc'])),
    admitDown: () => setAdmit(false),
    admitUp: () => setAdmit(true),
  };
  // A read that fails makes `admit` fail open too, so only writes meet faults.
  proxy.intercept = (call) => (call.method === 'GET' ? undefined : randomFault(chaos, counts, call));
  const [shielded, releases] = [[], new Set([0])];
  try {
    for (const [step, action] of script.entries()) {
      const [before, wasUp] = [app.starts().length, isUp];
      if (OWNERS[action]) {
        commit = OWNERS[action](commit, step + 1);
        releases.add(stepOf(commit.image));
        await apply();
        await atRest();
      } else await MISHAPS[action]();
      if (wasUp && isUp) shielded.push(...app.starts().slice(before));
    }
  } finally {
    proxy.intercept = undefined;
    await setAdmit(true);
  }
  for (const { pod, images, config } of shielded)
    assert.ok(stepOf(config.mode) >= stepOf(images[0]), `${pod} started ${images[0]} with ${config.mode}`);
  const edits = shielded.filter(
    ({ config }) => config.mode.includes('crash') && !releases.has(stepOf(config.mode)),
  );
  for (const mode of new Set(edits.map(({ config }) => config.mode))) {
    const reached = new Set(edits.flatMap(({ pod, config }) => (config.mode === mode ? pod[0] : [])));
    assert.ok(reached.size <= 1 || script.includes('admitDown'), `${mode} reached ${[...reached]}`);
  }
  await atRest();
  commit = OWNERS.editWell(commit, script.length + 1);
  await apply();
  await expect
    .poll(app.running, { timeout: 180_000 })
    .toBe([...'abc'].map((name) => `${name}=${commit.mode}`).join(' '));
  await cluster.delete('namespaces', app.namespace);
  return { ...counts, starts: shielded.length };
}
