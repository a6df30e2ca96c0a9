import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ensureTools } from '../../infra/local/tools.ts';
import { HELM } from '../../infra/local/toolsets.ts';
import { digest } from '../../shared/kube/values/digest.ts';
import { exec, scratchFolder } from './commands.ts';
import { helmHome } from './helm.ts';
import { configMap, workload } from './objects.ts';
import { RECORDS, ROLLOUT, rolloutPolicy } from './rollouts.ts';

// An app whose config ships with it: one staged ConfigMap, and workloads that read it in the same namespace.

const READS = {
  env: { container: { envFrom: [{ configMapRef: { name: 'conf' } }] } },
  mount: {
    container: { volumeMounts: [{ name: 'conf', mountPath: '/conf' }] },
    pod: { volumes: [{ name: 'conf', configMap: { name: 'conf' } }] },
  },
};

/** `workloads` are `NAME:KIND:HOW`. With `checksum`, their templates change with the config, as in most charts. */
export function ownApp(
  namespace,
  {
    mode = 'one',
    image = 'example.com/app:1',
    staged = true,
    checksum = false,
    annotations = undefined,
    workloads = ['a', 'b:StatefulSet:mount', 'c'],
  } = {},
) {
  return [
    configMap(
      namespace,
      'conf',
      { mode },
      { ...annotations, 'kube-ripple.dev/bind': undefined, ...(staged && { [ROLLOUT]: namespace }) },
    ),
    ...workloads.map((text) => {
      const [name, kind = 'Deployment', how = 'env'] = text.split(':');
      const { container, pod } = READS[how];
      const object = workload(kind, namespace, name, {
        container: { ...container, image },
        pod,
        annotations,
      });
      if (checksum) object.spec.template.metadata.annotations = { 'checksum/config': digest(mode) };
      return object;
    }),
  ];
}

/** A namespace with a policy of its name, and ways to see what its Pods do. */
export async function ownNamespace(cluster, stage = {}) {
  const namespace = await cluster.namespace('own');
  await cluster.create(rolloutPolicy(namespace, { stages: [{ name: 'all', batches: [1], ...stage }] }));
  const starts = () => cluster.node.starts.filter((one) => one.namespace === namespace);
  const pods = async () =>
    (await cluster.list('pods', namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);
  const record = () => cluster.get(RECORDS, namespace, 'configmap-conf');
  const running = async () =>
    (await pods()).map((pod) => {
      const start = starts().findLast(({ pod: name }) => name === pod.metadata.name);
      const isReady = pod.status.conditions?.some(
        ({ type, status }) => type === 'Ready' && status === 'True',
      );
      return `${pod.metadata.name[0]}=${start?.config.mode}${isReady ? '' : '!'}`;
    });
  return {
    namespace,
    starts,
    pods,
    record,
    /** `a=one b=crash!`: the value that each Pod last started with, and `!` if it is not ready. */
    running: async () => (await running()).sort().join(' '),
    /** The workloads of which a Pod has ever started with this value. */
    reached: (mode) =>
      [...new Set(starts().flatMap(({ pod, config }) => (config.mode === mode ? pod[0] : [])))]
        .sort()
        .join(' '),
    async phase() {
      const { metadata, status } = (await record()) ?? {};
      return status?.observedGeneration === metadata?.generation
        ? status && `${status.phase} ${status.reason}`
        : undefined;
    },
    async evict(name) {
      for (const { metadata } of await cluster.list('pods', namespace, `app=${name}`)) {
        await cluster.delete('pods', namespace, metadata.name);
        await expect
          .poll(async () => (await pods()).map((pod) => pod.metadata.uid))
          .not.toContain(metadata.uid);
      }
      await expect
        .poll(async () =>
          (await pods()).some((pod) => pod.metadata.name[0] === name && pod.status.containerStatuses),
        )
        .toBe(true);
    },
    command: (line) => cluster.cli(`${line} -n ${namespace}`),
  };
}

export function chartOf(objects) {
  const chart = scratchFolder();
  mkdirSync(join(chart, 'templates'));
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
  for (const [index, object] of objects.entries())
    writeFileSync(join(chart, `templates/${index}.yaml`), JSON.stringify(object));
  return chart;
}

/** Runs Helm in the namespace. With `objects`, the last argument is a chart of them. */
export function helmIn(cluster, namespace, args, objects = undefined) {
  const env = { KUBECONFIG: cluster.kubeconfig, ...helmHome() };
  return ensureTools(HELM).then(async (tools) => {
    const result = await exec(
      tools('helm'),
      [...args, ...(objects ? [chartOf(objects)] : []), '-n', namespace],
      {
        env,
      },
    );
    expect(result.code, result.stderr).toBe(0);
    return result;
  });
}
