import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { createFunctions, loadConfig } from '../../functions/catalog.ts';
import { formatResource } from '../../shared/kube/objects/key.ts';
import { identifies, knownResource } from '../../shared/kube/objects/resources.ts';
import { DEFAULT_DEPENDENTS } from '../../shared/operators/watches/dependent-kinds.ts';
import { createLog } from '../../shared/runtime/log.ts';
import { PAUSE_SWITCH } from '../../shared/runtime/stops/pause-switch.ts';
import { auditEntry } from '../support/audit-entry.ts';
import { ROOT, scratchFile } from '../support/commands.ts';
import { renderChart } from '../support/helm.ts';
import { passes } from '../support/logging-query.ts';
import { Terraform } from '../support/terraform.ts';

const VARIABLES = {
  cluster: { name: 'test', location: 'europe-west1' },
  referrers: ['widgets.example.com'],
  operator: {
    watches: '- {group: example.com, version: v1, kind: App, sink: "http://127.0.0.1:9/"}\n',
    owners: ['apps.example.com'],
  },
};
let terraform;
beforeAll(async () => void (terraform = await Terraform.copy()), 600_000);

test('the module is formatted, and its own tests pass against the real schemas', async () => {
  await terraform.run(['fmt', '-check', '-recursive', '-diff']);
  await terraform.run(['validate']);
  expect(await terraform.run(['test'])).toMatch(/\d\d passed, 0 failed/);
});

test.each(readdirSync(join(ROOT, 'terraform/examples')))('the example %s is valid', async (example) => {
  const at = join('examples', example);
  await terraform.init(at);
  expect(await terraform.run(['validate'], { at })).toContain('The configuration is valid.\n');
});

test('forwarder_values has the chart run the forwarder alone, as the account that may publish', async () => {
  const applied = await terraform.applyWithMocks({ ...VARIABLES, feed: 'forwarder' });
  const objects = await renderChart(applied.output('forwarder_values'));
  const [forwarder, ...others] = objects.filter(({ kind }) => /Deployment|Secret|Definition/.test(kind));
  const { member } = applied.resource('google_pubsub_topic_iam_member.publisher["forwarder to requeue"]');
  expect(others).toEqual([]);
  expect(member.split('/subject/')[1]).toBe(
    `ns/kube-ripple/sa/${forwarder.spec.template.spec.serviceAccountName}`,
  );
  expect(objects.find(({ kind }) => kind === 'ConfigMap').data['config.yaml']).toContain(
    'deliverTo: projects/sample-project/topics/kube-ripple-{function}',
  );
});

test.each([
  ['kube-ripple', {}],
  ['state', { settings: { stateNamespace: 'state' } }],
])(
  'every function, and the forwarder, keeps rollout state in the namespace %s',
  async (expected, variables) => {
    const applied = await terraform.applyWithMocks({ ...VARIABLES, feed: 'forwarder', ...variables });
    const configs = Object.keys(applied.output('functions')).map((name) => {
      const [{ environment_variables: env }] = applied.resource(
        `google_cloudfunctions2_function.this["${name}"]`,
      ).service_config;
      return loadConfig({ env });
    });
    const { data } = (await renderChart(applied.output('forwarder_values'))).find(
      ({ kind }) => kind === 'ConfigMap',
    );
    configs.push(loadConfig({ env: {}, file: scratchFile('config.yaml', data['config.yaml']) }));
    expect(new Set(configs.map(({ stateNamespace }) => stateNamespace))).toEqual(new Set([expected]));
  },
);

describe('the sink filters', () => {
  const FOLLOWERS = ['bind', 'replicate', 'requeue', 'rollout', 'version'];
  let applied;
  beforeAll(async () => void (applied = await terraform.applyWithMocks(VARIABLES)));
  const inCluster = (name) => ({
    resource: { type: 'k8s_cluster', labels: { location: 'europe-west1', cluster_name: name } },
  });
  function receivers(verb, kind, path, changes = {}) {
    const entry = auditEntry(verb, kind, path, { ...inCluster('test'), ...changes });
    return FOLLOWERS.filter((name) => passes(applied.output('sink_filters')[name], entry));
  }

  test.each(FOLLOWERS)('admit every write to every kind that %s follows', async (name) => {
    const { service_config } = applied.resource(`google_cloudfunctions2_function.this["${name}"]`);
    const config = loadConfig({ env: service_config[0].environment_variables });
    const { controller } = (await createFunctions({ config, log: createLog(config) }, [name])).get(name);
    expect(controller.predicates()).not.toEqual([]);
    for (const { resource } of controller.predicates()) {
      const known =
        knownResource(resource) ?? DEFAULT_DEPENDENTS.find((one) => identifies(resource, one)) ?? resource;
      const kind = resource.kind === 'App' ? 'apps.example.com' : formatResource(known);
      const scope = known.namespaced === false ? '' : 'shop';
      for (const verb of ['create', 'update', 'patch', 'delete'])
        expect(receivers(verb, kind, `${scope}/web`), `${verb} ${kind}`).toContain(name);
      for (const verb of ['create', 'deletecollection'])
        expect(receivers(verb, kind, scope), `nameless ${verb} ${kind}`).toContain(name);
    }
    // Logging's limit.
    expect(applied.output('sink_filters')[name].length).toBeLessThan(20_000);
  });

  test('send the pause switch to all, and status and scale only to those who need them', () => {
    expect(receivers('patch', formatResource(PAUSE_SWITCH), `/${PAUSE_SWITCH.name}`)).toEqual(FOLLOWERS);
    expect(receivers('patch', 'artifacts.kube-ripple.dev', 'shop/web/status')).toEqual(['bind', 'rollout']);
    expect(receivers('update', 'deployments.apps', 'shop/web/status')).toEqual(['requeue']);
    expect(receivers('patch', 'deployments.apps', 'shop/web/scale')).toEqual(['requeue']);
  });

  const edit = ['patch', 'configmaps', 'shop/conf'];
  const by = (principalEmail) => ({ payload: { authenticationInfo: { principalEmail } } });

  test.each([
    ['a status of code 0', [...edit, { payload: { status: { code: 0 } } }]],
    ['no status', [...edit, { payload: { status: undefined } }]],
    [
      "another function's write",
      [...edit, by('kube-ripple-replicate@sample-project.iam.gserviceaccount.com')],
    ],
    ["a person's edit in kube-system", ['update', 'configmaps', 'kube-system/conf']],
  ])('admit %s', (_, request) => expect(receivers(...request)).toEqual(FOLLOWERS));

  test.each([
    ['a lease renewal', ['update', 'leases.coordination.k8s.io', 'kube-system/kube-scheduler']],
    ['a leader lock', ['update', 'configmaps', 'kube-system/lock', by('system:cluster-autoscaler')]],
    ["a node's status", ['patch', 'nodes', '/node-1/status']],
    ['an exec', ['create', 'pods', 'shop/web/exec']],
    ['a token request', ['create', 'serviceaccounts', 'shop/web/token']],
    ['endpoints', ['update', 'endpoints', 'shop/configmaps']],
    ['a kind of the same name in another group', ['update', 'secrets.example.com', 'shop/web']],
    ['another CRD', ['update', formatResource(PAUSE_SWITCH), '/widgets.example.com']],
    ['a read', ['get', 'secrets', 'shop/conf']],
    ['a failed request', [...edit, { payload: { status: { code: 7 } } }]],
    ['a dry run', [...edit, { labels: { 'command.gke.io/dryRun': 'All' } }]],
    ['another log', [...edit, { logName: 'projects/p/logs/cloudaudit.googleapis.com%2Fdata_access' }]],
    ['another cluster', [...edit, inCluster('other')]],
  ])('drop %s', (_, request) => expect(receivers(...request)).toEqual([]));
});
