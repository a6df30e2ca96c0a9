import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ensureTools } from '../../infra/local/tools.ts';
import { ANSIBLE } from '../../infra/local/toolsets.ts';
import { parseYaml } from '../../shared/kube/yaml/read.ts';
import { ROOT, scratchFolder } from '../support/commands.ts';
import { start } from '../support/feeds/least-privilege.ts';

const EXAMPLE = join(ROOT, 'examples/app-service');
const read = (name) => readFileSync(join(EXAMPLE, name), 'utf8');

test('the example operator needs no more than its shipped roles, and the feed reports a refusal', async () => {
  const ansiblePlaybook = (await ensureTools(ANSIBLE))('ansible-playbook');
  const { cluster, stop } = await start(
    { crds: [parseYaml(read('crd.yaml'), 'crd.yaml')] },
    {
      cwd: EXAMPLE,
      watches: read('watches.yaml').replace('manageStatus: False', 'manageStatus: True'),
      config: { ansiblePlaybook, playbookArtifacts: scratchFolder() },
    },
  );
  let verdict;
  try {
    await cluster.apply(read('app-service.yaml'));
    const owner = () => cluster.get('appservices.app.example.com', 'default', 'storefront');
    await expect
      .poll(async () => JSON.stringify((await owner()).status), { timeout: 150_000 })
      .toContain('Successful');
    expect(await cluster.names('services', 'default')).toContain('storefront');

    const ingest = await cluster.kubeconfigOf('kube-ripple', 'kube-ripple-ingest');
    await expect(cluster.kubectl(['get', '--raw=/api/v1/secrets', `--kubeconfig=${ingest}`])).rejects.toThrow(
      'forbidden',
    );
  } finally {
    verdict = await stop().catch(({ message }) => message);
  }
  expect(verdict).toBe(
    'the shipped roles lack:\nsystem:serviceaccount:kube-ripple:kube-ripple-ingest: list /api/v1/secrets',
  );
}, 600_000);
