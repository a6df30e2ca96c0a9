// Rollouts that are stored in the middle of a run, and after one that was rolled back.
import { loadConfig } from '../../functions/catalog.ts';
import { StandInNode } from '../../infra/local/stand-in-node.ts';
import { createRuntime } from '../../shared/runtime/context.ts';

import { artifact, ARTIFACTS } from '../support/artifacts.ts';
import { configMap, deployment, VERSIONED } from '../support/objects.ts';
import { RCM, replicatedConfigMap } from '../support/replication.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from '../support/rollouts.ts';

export const TEAMS = ['team-a', 'team-b'];

const POLICY = {
  stages: [
    { name: 'first', namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'team-a' } } },
    { name: 'second', approval: true },
  ],
};

/** Leaves `staged`, `staged-all` and the Artifact `agent` waiting for approval with team-a on the candidate, and `failed` rolled back. */
export async function stageRollouts(cluster, ripple, command) {
  const node = await StandInNode.start(
    createRuntime(loadConfig({ env: {} }), { kubeconfig: cluster.kubeconfig }),
  );
  const marks = { 'kube-ripple.dev/replicate-to': 'team-*', [ROLLOUT]: 'two-stages' };
  const consent = { 'kube-ripple.dev/accept-from': 'hub', 'kube-ripple.dev/accept-images-from': 'hub' };
  const statuses = async () =>
    (await cluster.list(RECORDS))
      .map(({ status }) => status?.reason)
      .sort()
      .join();
  async function sweepUntil(wanted) {
    do await ripple.sweep(['version', 'bind', 'rollout', 'replicate', 'version', 'bind']);
    while ((await statuses()) !== wanted);
    for (const team of TEAMS) await cluster.kubectl(`rollout status deployment -n ${team}`);
  }
  await cluster.apply([
    rolloutPolicy('two-stages', POLICY),
    ...TEAMS.map((name) => ({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name, labels: { team: name }, annotations: consent },
    })),
    ...['staged', 'failed'].map((name) => configMap('hub', name, { [name]: 'one' }, marks)),
    configMap('hub', 'by-hand', { a: 'one' }, { 'kube-ripple.dev/replicate-to': 'team-a', ...VERSIONED }),
    artifact('hub', 'agent', { name: 'agent', reference: 'agent:1' }, marks),
    replicatedConfigMap(
      'staged-all',
      {
        data: { all: 'one' },
        namespaceSelector: { matchExpressions: [{ key: 'team', operator: 'Exists' }] },
      },
      { [ROLLOUT]: 'two-stages' },
    ),
  ]);
  await sweepUntil('Complete,Complete,Complete,Complete');
  await cluster.apply([
    ...TEAMS.flatMap((team) => [
      ...['staged', 'failed', 'staged-all'].map((name) => deployment(team, name, [name])),
      deployment(team, 'agent', [], { container: { image: 'agent:1' } }),
    ]),
    deployment('team-a', 'by-hand', ['by-hand']),
  ]);
  await sweepUntil('Complete,Complete,Complete,Complete');
  for (const [name, data] of [
    ['staged', { staged: 'two' }],
    ['failed', { failed: 'crash' }],
    ['by-hand', { a: 'two' }],
  ])
    await cluster.patch('configmaps', 'hub', name, { data });
  await cluster.patch(ARTIFACTS, 'hub', 'agent', { spec: { reference: 'agent:2' } });
  await cluster.patch(RCM, 'staged-all', { spec: { data: { all: 'two' } } });
  const end = 'AwaitingApproval,AwaitingApproval,AwaitingApproval,CrashLoopBackOff';
  await sweepUntil(end);
  await cluster.kubectl('annotate configmap by-hand -n hub kube-ripple.dev/hold=by-hand-ver-1');
  await command('pause deployment/failed -n team-b');
  await sweepUntil(end);
  await sweepUntil(end);
  node.stop();
}
