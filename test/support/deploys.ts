import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { render } from '../../shared/deploy/render/render.ts';

export const KEEP_ORIGINAL = { 'kapp.k14s.io/versioned-keep-original': '' };

/** Text stays as it is; objects become a stream of JSON documents. */
export function manifestText(manifests) {
  return [manifests]
    .flat()
    .map((one) => (typeof one === 'string' ? one : JSON.stringify(one)))
    .join('\n---\n');
}

export function image(name, reference) {
  return { type: 'docker/image', name, reference };
}

/** `render` in this process: YAML text, or with `output: 'json'` the objects. */
export function rendered(manifests, options = {}) {
  const defaults = { namespace: 'default', artifacts: [], requiredArtifacts: [], rules: [], id: 'test' };
  const sources = [{ name: 'app.yaml', text: manifestText(manifests) }];
  const { text } = render(sources, { ...defaults, scheme: 'none', output: 'yaml', ...options });
  return options.output === 'json' ? JSON.parse(text).items : text;
}

/** The writes of a deploy's answer, as `create ConfigMap/flags-ver-1`, sorted. */
export function changesOf({ changes, error }) {
  if (error) throw new Error(error);
  return changes
    .filter(({ action }) => action !== 'unchanged')
    .map(({ action, kind, name }) => `${action} ${kind}/${name}`)
    .sort();
}

/** A loopback host that answers with `handle` and keeps its requests. Without `lasting`, it ends with the test. */
export async function startHost(handle, { lasting = false } = {}) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ url: request.url, headers: request.headers });
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => void server.close().closeAllConnections();
  if (!lasting) onTestFinished(stop);
  return { origin: `http://127.0.0.1:${server.address().port}`, requests, stop };
}

/** Annotations or labels with kapp's prefix. */
export const kapp = (entries) =>
  Object.fromEntries(Object.entries(entries).map(([name, value]) => [`kapp.k14s.io/${name}`, value]));
