// A tenant's webhook and an operator's sink that take requests and never answer, both on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { selfSigned } from '../../infra/server/admission.ts';
import { configMap, openCrd } from './objects.ts';

async function listening(server, scheme) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => void server.close().closeAllConnections();
  return { url: `${scheme}://127.0.0.1:${server.address().port}`, stop };
}

/** Every write of a ConfigMap in the namespace waits for `timeoutSeconds`, and then fails. Resolves once that is so. */
export async function hangingWebhook(cluster, namespace, timeoutSeconds = 10) {
  const keys = await selfSigned('127.0.0.1');
  const webhook = { calls: 0, ended: 0 };
  let inForce = false;
  const server = createTlsServer(keys, (_request, response) => {
    if (!inForce) return void response.destroy();
    webhook.calls++;
    response.on('close', () => webhook.ended++);
  });
  const { url, stop } = await listening(server, 'https');
  await cluster.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: namespace },
    webhooks: [
      {
        name: 'hangs.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        timeoutSeconds,
        clientConfig: { url, caBundle: Buffer.from(keys.cert).toString('base64') },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules: [
          {
            apiGroups: [''],
            apiVersions: ['v1'],
            resources: ['configmaps'],
            operations: ['CREATE', 'UPDATE'],
          },
        ],
      },
    ],
  });
  const trial = {
    method: 'POST',
    path: `/api/v1/namespaces/${namespace}/configmaps?dryRun=All`,
    body: configMap(namespace, 'trial'),
  };
  while (!inForce) inForce = (await cluster.live.transport.open(trial)).resume().statusCode === 500;
  const remove = () =>
    cluster.delete('validatingwebhookconfigurations.admissionregistration.k8s.io', namespace);
  return Object.assign(webhook, { stop, remove });
}

/** Answers at `/Quick` and hangs at `/Slow`, until `mend`. */
export async function hangingSink() {
  const waiting = [];
  const sink = { answered: 0, hanging: 0, mended: false, subjects: new Set() };
  const server = createServer((request, response) => {
    if (request.url === '/Slow' && !sink.mended) return void (sink.hanging = waiting.push(response));
    sink.answered++;
    sink.subjects.add(request.headers['ce-subject']);
    response.end();
  });
  const mend = () => {
    sink.mended = true;
    for (const response of waiting) response.destroy();
  };
  return Object.assign(sink, await listening(server, 'http'), { mend });
}

/** The kinds Quick and Slow, each with its own path of that sink. */
export async function ownersWithSinks(cluster, url) {
  const [group, kinds] = ['hangs.example.com', ['Quick', 'Slow']];
  for (const kind of kinds) await cluster.applyCrd(openCrd(group, kind));
  let edits = 0;
  return {
    watches: kinds
      .map((kind) => `- { group: ${group}, version: v1, kind: ${kind}, sink: "${url}/${kind}" }\n`)
      .join(''),
    createOwner: (kind, name) =>
      cluster.create({ apiVersion: `${group}/v1`, kind, metadata: { namespace: 'default', name }, spec: {} }),
    editOwner: (kind, name) =>
      cluster.patch(`${kind.toLowerCase()}s.${group}`, 'default', name, { spec: { edit: ++edits } }),
  };
}
