import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { exec, succeed } from '../support/commands.ts';
import { storedMarks } from '../support/manual.ts';
import { appManifests } from './scenario.ts';

const ROUTES = [
  ...['replicate', 'version', 'bind', 'requeue', 'deploy', 'admit', 'playbook'].map(
    (name) => `POST /${name}`,
  ),
  ...['POST /ingest/audit', 'POST /ingest/registry', 'GET /healthz', 'GET /readyz', 'GET /metrics'],
];

const JSON_COMMANDS = [
  'status -A',
  'sweep -A --dry-run',
  'doctor --no-probe',
  'deploy -a shop -n apps -f - --dry-run',
  'render -f - --scheme kapp',
  'promote web --from shop --to hub',
];

const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

/** `sources[].children[].state: string` for every leaf. */
function leaves(value, at = '') {
  if (typeof value !== 'object' || value === null) return [`${at}: ${typeof value}`];
  if (Array.isArray(value)) return value.flatMap((item) => leaves(item, `${at}[]`));
  const entries = Object.entries(value);
  return entries.length > 0 ? entries.flatMap(([key, inner]) => leaves(inner, `${at}.${key}`)) : [];
}

function keyPaths(map, at = '') {
  const isMap = typeof map === 'object' && map !== null && !Array.isArray(map);
  return isMap
    ? Object.entries(map).flatMap(([key, inner]) => [at + key, ...keyPaths(inner, `${at}${key}.`)])
    : [];
}

async function commandsAndFlags(cli) {
  const help = (...args) => succeed(process.execPath, [cli, ...args, '--help']);
  const commands = matches((await help()).split('Commands:')[1], /^ {2}([a-z]+)/gm).filter(
    (one) => one !== 'help',
  );
  const found = [...commands];
  for (const command of commands) {
    const flags = matches(await help(command), /^ {2}(-\w, --[\w-]+|--[\w-]+)/gm).flatMap((one) =>
      one.split(', '),
    );
    found.push(...flags.map((flag) => `${command} ${flag}`));
  }
  return found;
}

async function jsonOutputs(cli, kubeconfig) {
  const found = [];
  for (const command of JSON_COMMANDS) {
    const options = { input: appManifests('3'), env: { KUBECONFIG: kubeconfig } };
    const { stdout } = await exec(process.execPath, [cli, ...command.split(' '), '-o', 'json'], options);
    found.push(...leaves(JSON.parse(stdout)).map((leaf) => `${command.split(' ')[0]} ${leaf}`));
  }
  return found;
}

async function routes(url) {
  const found = [];
  for (const route of ROUTES) {
    const [method, path] = route.split(' ');
    const headers = { authorization: 'Bearer test-token' };
    const response = await fetch(url + path, { method, headers, body: method === 'POST' ? '{}' : undefined });
    const page = await response.text();
    found.push(`${route} answers ${response.status}`, ...matches(page, /^# TYPE (kube_ripple_\w+)/gm));
  }
  return found;
}

/** What the built checkout at `root` offers, on a cluster that holds the stored fixture and is served at `url`. */
export async function surfaceOf(root, { kubeconfig, url }) {
  const read = (path) => readFileSync(join(root, path), 'utf8');
  const cli = join(root, 'dist/cli.js');
  const reference = read('docs/reference.md') + storedMarks(read('docs/architecture.md'));
  const terraform = readdirSync(join(root, 'terraform'))
    .filter((name) => name.endsWith('.tf'))
    .map((name) => read(`terraform/${name}`))
    .join('\n');
  const { bin, main } = JSON.parse(read('package.json'));
  const surface = {
    commands: await commandsAndFlags(cli),
    entryPoints: [
      main,
      ...['dist/functions.js'].filter((file) => file !== main && existsSync(join(root, file))),
      ...Object.keys(bin),
    ],
    configKeys: Object.keys(JSON.parse(read('docs/schemas/config.schema.json')).properties),
    // Another test holds the reference page to the source, in both directions.
    annotations: matches(reference, /`((?:operator-sdk|[a-z0-9.-]+\.[a-z]+)\/[a-z][\w-]*)\*?`/g),
    eventTypes: matches(reference, /`((?:dev|google)\.[\w.*-]+)`/g),
    routes: await routes(url),
    jsonOutputs: await jsonOutputs(cli, kubeconfig),
    terraform: matches(terraform, /^((?:variable|output) "\w+")/gm),
    chartValues: keyPaths(parse(read('infra/chart/values.yaml'))),
  };
  return Object.fromEntries(
    Object.entries(surface).map(([part, names]) => [part, [...new Set(names)].sort()]),
  );
}
