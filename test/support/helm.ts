import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { ensureTools } from '../../infra/local/tools.ts';
import { HELM } from '../../infra/local/toolsets.ts';
import { ROOT, scratchFile, scratchFolder, succeed } from './commands.ts';

export const CHART = join(ROOT, 'infra/chart');

/** Keeps Helm out of the developer's own folders. */
export function helmHome() {
  const home = scratchFolder();
  return { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
}

/** The real Helm; throws unless it succeeds. */
export async function helm(args, values = undefined) {
  const flags = values ? [`--values=${scratchFile('values.yaml', values)}`] : [];
  return succeed((await ensureTools(HELM))('helm'), [...args, ...flags], { env: helmHome() });
}

/** The objects of the release `kube-ripple` in the namespace `kube-ripple`. */
export async function renderChart(values = {}, flags = [], chart = CHART) {
  const text = await helm(['template', 'kube-ripple', chart, '--namespace=kube-ripple', ...flags], values);
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

/** Values that switch every part on. */
export const EVERYTHING = {
  referrers: ['widgets.example.com'],
  config: { settle: '0s' },
  admit: { enabled: true },
  ingest: { enabled: true },
  deploy: { namespaces: ['default'], kinds: ['gadgets.example.com'] },
  operator: {
    watches: '- {group: example.com, version: v1, kind: App, sink: "http://127.0.0.1:9/"}\n',
    owners: ['apps.example.com'],
    manages: ['secrets', 'services'],
    playbookImage: 'example.com/operator:1',
  },
};
export const KNATIVE = { knative: { enabled: true }, forwarder: { enabled: false } };
