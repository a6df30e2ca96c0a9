import { spawn } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../kube/values/duration.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import type { Project } from './project.ts';
import { RECAP_PLUGIN } from './recap-plugin.ts';
import type { Ended } from './recap.ts';
import type { Script } from './scripts.ts';
import { verbosityFlags } from './sdk-options.ts';

const KEPT_OUTPUT = 1_000_000;
const LAST_WORDS_MS = 2000;
/** Our own token, and whatever would lead a Kubernetes client past the proxy. */
const WITHHELD = /^(RIPPLE_|K8S_AUTH_|KUBERNETES_SERVICE_|ANSIBLE_FORCE_COLOR$)/;
/** Modules run in Ansible's own Python, which is where its Kubernetes client is. */
const INVENTORY =
  'localhost ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"\n';

export interface AnsibleRun {
  program: string;
  project: Project;
  script: Script;
  /** The user's own arguments, and further variables. */
  args: string[];
  env: NodeJS.ProcessEnv;
  /** The text of the two files. */
  extraVars: string;
  kubeconfig: string;
  verbosity: number;
  timeoutMs: number;
  signal: AbortSignal;
}

function environment({ program, project, env }: AnsibleRun, folder: string): NodeJS.ProcessEnv {
  const { PATH, no_proxy, NO_PROXY } = process.env;
  const direct = ['127.0.0.1', no_proxy ?? NO_PROXY].filter(Boolean).join(',');
  return {
    ANSIBLE_LOCAL_TEMP: join(folder, 'tmp'),
    ANSIBLE_REMOTE_TMP: join(folder, 'tmp'),
    LC_ALL: process.platform === 'linux' ? 'C.UTF-8' : 'en_US.UTF-8',
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD.test(name))),
    ...project.env,
    ...env,
    PATH: [dirname(program), PATH].filter(Boolean).join(delimiter),
    ANSIBLE_CALLBACK_PLUGINS: [join(folder, 'plugins'), ...project.callbackPath].join(delimiter),
    ANSIBLE_NOCOLOR: '1',
    KUBECONFIG: join(folder, 'kubeconfig'),
    K8S_AUTH_KUBECONFIG: join(folder, 'kubeconfig'),
    // Its WebSocket client refuses a URL that holds a password, as the proxy's does. SPDY takes one.
    KUBECTL_REMOTE_COMMAND_WEBSOCKETS: 'false',
    KUBECTL_PORT_FORWARD_WEBSOCKETS: 'false',
    KUBE_RIPPLE_RECAP: join(folder, 'recap.json'),
    // The Python client leaves a discovery cache for each address, and every run has a new one.
    TMPDIR: folder,
    no_proxy: direct,
    NO_PROXY: direct,
  };
}

/** Writes the run's files, and returns the arguments. Nothing of the owner's is among those. */
async function prepare(
  { script, extraVars, kubeconfig, verbosity, args }: AnsibleRun,
  folder: string,
): Promise<string[]> {
  const write = async (name: string, text: string): Promise<string> => {
    await writeFile(join(folder, name), text, { mode: 0o600 });
    return join(folder, name);
  };
  await mkdir(join(folder, 'plugins'));
  await write('plugins/kube_ripple_recap.py', RECAP_PLUGIN);
  await write('kubeconfig', kubeconfig);
  return [
    `--inventory=${process.env.ANSIBLE_INVENTORY ?? (await write('hosts', INVENTORY))}`,
    `--extra-vars=@${await write('vars.yml', extraVars)}`,
    ...verbosityFlags(verbosity),
    ...args,
    'playbook' in script
      ? script.playbook
      : await write('role.yml', JSON.stringify([{ hosts: 'localhost', roles: [script.role] }])),
  ];
}

async function execute(run: AnsibleRun, args: string[], folder: string): Promise<Omit<Ended, 'recap'>> {
  const env = environment(run, folder);
  // In a process group of its own, so that its workers can be ended with it.
  const child = spawn(run.program, args, { env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const ended: Omit<Ended, 'recap'> = { succeeded: false, output: '', errors: '' };
  const keep = (part: 'output' | 'errors') => (text: string) =>
    void (ended[part] = (ended[part] + text).slice(-KEPT_OUTPUT));
  child.stdout.setEncoding('utf8').on('data', keep('output'));
  child.stderr.setEncoding('utf8').on('data', keep('output')).on('data', keep('errors'));
  const signalAll = (signal: NodeJS.Signals): void => {
    try {
      if (child.pid) process.kill(-child.pid, signal);
    } catch {
      // They have all ended.
    }
  };
  let killer: NodeJS.Timeout | undefined;
  const stop = (fault: string): void => {
    ended.fault ??= fault;
    // Newer Ansible gives each worker a session of its own, and passes this signal on to them.
    signalAll('SIGTERM');
    killer ??= setTimeout(() => signalAll('SIGKILL'), LAST_WORDS_MS);
  };
  const abandon = (): void => stop('the run was abandoned');
  const limit = formatDuration(run.timeoutMs);
  const timer = setTimeout(
    () => stop(`the run was stopped at its time limit of ${limit} (playbookTimeout)`),
    run.timeoutMs,
  );
  run.signal.addEventListener('abort', abandon);
  process.on('exit', abandon);
  if (run.signal.aborted) abandon();
  const closed = new Promise((resolve) => child.on('close', resolve));
  await new Promise((resolve) => {
    child
      .on('exit', resolve)
      .on('error', (error) => resolve((ended.fault = `cannot start Ansible: ${messageOf(error)}`)));
  });
  clearTimeout(timer);
  clearTimeout(killer);
  run.signal.removeEventListener('abort', abandon);
  process.off('exit', abandon);
  signalAll('SIGKILL');
  // A process that a task left behind may hold the pipes open for ever.
  await Promise.race([closed, sleep(LAST_WORDS_MS, undefined, { ref: false })]);
  child.stdout.destroy();
  child.stderr.destroy();
  return { ...ended, succeeded: child.exitCode === 0 };
}

/** Runs `ansible-playbook` with no shell. The owner's variables and the token are gone from disk afterwards. */
export async function runAnsible(run: AnsibleRun): Promise<Ended> {
  const folder = await mkdtemp(join(tmpdir(), 'ripple-run-'));
  try {
    const ended = await execute(run, await prepare(run, folder), folder);
    return { ...ended, recap: await readFile(join(folder, 'recap.json'), 'utf8').catch(() => '') };
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
