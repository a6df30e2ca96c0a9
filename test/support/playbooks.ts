import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, onTestFinished } from 'vitest';
import { ensureTools } from '../../infra/local/tools.ts';
import { ANSIBLE } from '../../infra/local/toolsets.ts';
import { RECONCILE_REQUESTED } from '../../shared/events/event.ts';
import { scratchFolder } from './commands.ts';
import { openCrd } from './objects.ts';
import { Ripple } from './ripple.ts';
import { useSink } from './sink.ts';
import { useCluster } from './world.ts';

const FILES = {
  'roles/till/tasks/main.yml': `
- block:
    - fail: { msg: this one is rescued }
  rescue:
    - debug: { msg: rescued }
- uri:
    url: '{{ report_to }}'
    method: POST
    body_format: json
    status_code: 204
    timeout: 170
    body:
      owner: '{{ _shop_io_till.metadata }}'
      state: '{{ state | default("present") }}'
      given: '{{ given_values | default({}) }}'
      quoted: 'it says {{ note | default("") }}'
      spec: '{{ _shop_io_till_spec }}'
      cause: '{{ kube_ripple_cause }}'
      token: '{{ lookup("env", "RIPPLE_TOKEN") }}'
`,
  'budget.yml': `
- hosts: localhost
  gather_facts: false
  tasks:
    - kubernetes.core.k8s:
        server_side_apply: { field_manager: till }
        apply: true
        definition:
          apiVersion: v1
          kind: ResourceQuota
          metadata: { name: budget, namespace: '{{ ansible_operator_meta.namespace }}' }
`,
  'again.yml': `[{ hosts: localhost, gather_facts: false, tasks: [{ operator_sdk.util.requeue_after: { time: 1h } }] }]`,
  // Stands in for the collection, of which we rely on this module's name and its `period` alone.
  'sdk/ansible_collections/operator_sdk/util/plugins/modules/requeue_after.py': `#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
task = AnsibleModule({"time": {}})
task.exit_json(period=task.params["time"])
`,
};
/** Real Ansible. The role posts to `sink`, which shows what it was given and lets a test hold or fail a run. */
export function usePlaybooks() {
  const sink = useSink();
  const cluster = useCluster({ crds: [openCrd('shop.io', 'Till')] });
  const folder = scratchFolder();
  let ansiblePlaybook;

  beforeAll(async () => {
    await sink.start();
    ansiblePlaybook = (await ensureTools(ANSIBLE))('ansible-playbook');
    for (const [name, text] of Object.entries(FILES)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
  });

  /** A Till in a namespace of its own, and ways to start instances that serve only that namespace. */
  async function setUp(entry = {}, spec = {}) {
    const namespace = await cluster.namespace();
    const stateNamespace = await cluster.namespace('leases');
    const owner = await cluster.create({
      apiVersion: 'shop.io/v1',
      kind: 'Till',
      metadata: { namespace, name: 'main' },
      spec,
    });
    const watches = [
      {
        group: 'shop.io',
        version: 'v1',
        kind: 'Till',
        role: 'till',
        vars: { report_to: sink.url },
        ...entry,
      },
    ];
    const base = {
      watches,
      ansiblePlaybook,
      stateNamespace,
      namespaces: [namespace],
      playbookArtifacts: scratchFolder(),
    };
    onTestFinished(() => void (sink.answer = undefined));
    return {
      namespace,
      artifacts: join(base.playbookArtifacts, 'tills.shop.io', namespace, 'main'),
      runs: () => sink.requestsFor(owner),
      runLeases: () =>
        cluster.list('leases.coordination.k8s.io', stateNamespace, 'kube-ripple.dev/lease=run'),
      request: (ripple, cause = undefined, headers = {}) =>
        ripple.send(
          'playbook',
          RECONCILE_REQUESTED,
          { owner: { ...owner, ...owner.metadata }, cause },
          headers,
        ),
      async condition(type) {
        const till = await cluster.get('tills.shop.io', namespace, 'main');
        return till.status?.conditions.find((one) => one.type === type);
      },
      /** How many runs in a row its Lease says have failed. */
      async failures() {
        const leases = await cluster.list(
          'leases.coordination.k8s.io',
          base.stateNamespace,
          'kube-ripple.dev/lease=run',
        );
        return leases.map(({ metadata }) => metadata.annotations['kube-ripple.dev/failures']);
      },
      async start({ forward = false, env = {}, ...config } = {}) {
        // A killed instance leaves its run's folder behind.
        env = { ANSIBLE_GATHERING: 'explicit', TMPDIR: dirname(folder), ...env };
        const ripple = await Ripple.start(cluster.kubeconfig, {
          forward,
          cwd: folder,
          env,
          config: { ...base, ...config },
        });
        onTestFinished(() => ripple.stop());
        return ripple;
      },
    };
  }

  /** Holds each run at its report until the test opens its gate. */
  function gates() {
    const waiting = [];
    sink.answer = () => new Promise((open) => waiting.push(open));
    return waiting;
  }

  return { cluster, sink, folder, setUp, gates };
}
