import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, scratchFile, scratchFolder } from '../support/commands.ts';
import { configMap } from '../support/objects.ts';

const MANIFEST = `# The shop's front door.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nginx-deployment
spec:
  selector:
    matchLabels: {app: nginx}
  template:
    metadata:
      labels: {app: nginx}
    spec:
      containers:
      - name: nginx
        image: gcr.io/my-images/nginx   # set by the pipeline
      volumes:
      - name: settings
        configMap:
          name: configmap
          defaultMode: 0644
`;

const DIGEST = 'gcr.io/my-images/nginx@sha256:0cce25b9a55';
const ARTIFACTS = [
  { type: 'docker/image', name: 'gcr.io/my-images/nginx', reference: DIGEST },
  {
    type: 'kubernetes/configMap',
    name: 'configmap',
    version: 'v001',
    location: 'default',
    reference: 'configmap-v001',
  },
];
const BOUND = MANIFEST.replace('gcr.io/my-images/nginx', DIGEST).replace(
  'name: configmap',
  'name: configmap-v001',
);
const artifactFlags = () => ['--artifacts', scratchFile('artifacts.json', ARTIFACTS)];

test('an image with a short digest and a ConfigMap version are bound with no cluster, and nothing else changes', async () => {
  const result = await cli(['render', '-f', scratchFile('app.yaml', MANIFEST), ...artifactFlags()]);
  expect(result).toEqual({ code: 0, stderr: '', stdout: BOUND });
});

test('it works in a pipe, and -o json gives a List', async () => {
  const { stdout } = await cli(['render', ...artifactFlags(), '-o', 'json'], { input: MANIFEST });
  const spec = {
    containers: [{ image: DIGEST }],
    volumes: [{ configMap: { name: 'configmap-v001', defaultMode: 420 } }],
  };
  expect(JSON.parse(stdout)).toMatchObject({
    apiVersion: 'v1',
    kind: 'List',
    items: [{ spec: { template: { spec } } }],
  });
});

test('a folder gives its manifests by name, and with -R those of its folders', async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'c'));
  for (const file of ['b.yml', 'a.json', 'c/d.yaml', 'notes.txt'])
    writeFileSync(join(folder, file), JSON.stringify(configMap(undefined, file.replace('/', '-'))));
  const names = async (...flags) =>
    (await cli(['render', '-f', folder, ...flags])).stdout.match(/(?<=name: ).*/g);
  expect(await Promise.all([names(), names('-R')])).toEqual([
    ['a.json', 'b.yml'],
    ['a.json', 'b.yml', 'c-d.yaml'],
  ]);
});

test('a required artifact that binds nowhere fails, and nothing goes down the pipe', async () => {
  const required = scratchFile('required.json', ARTIFACTS);
  const result = await cli(['render', '-n', 'shop', '--required-artifacts', required], { input: MANIFEST });
  expect(result).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('kubernetes/configMap configmap'),
  });
});
