import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parse as parseIni } from 'ini';
import { isPlainObject } from '../../kube/values/fields.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { readUserFile } from '../../runtime/settings/load.ts';

/** Stdout callbacks that Ansible has dropped. The SDK replaces the stdout callback, so projects still name them. */
const DROPPED_CALLBACK = /^(community\.general\.)?(yaml|actionable|full_skip|stderr)$/;
const WORLD_WRITABLE = 0o002;

/** An operator's folder, laid out as in the operator SDK's image. */
export interface Project {
  /** Where relative paths start: the working directory, then the folder of the watches file. */
  bases: string[];
  rolesPath: string[];
  callbackPath: string[];
  /** What Ansible must be told to see the project as the SDK's would. */
  env: NodeJS.ProcessEnv;
}

function findConfig(bases: string[], env: NodeJS.ProcessEnv): string | undefined {
  // Ansible too passes over a config in a folder where anyone could have put it.
  const ours = bases.filter(
    (base) => !((statSync(base, { throwIfNoEntry: false })?.mode ?? 0) & WORLD_WRITABLE),
  );
  return [env.ANSIBLE_CONFIG ?? [], ours, join(homedir(), '.ansible.cfg'), '/etc/ansible']
    .flat()
    .map((path) => expanded(path, '.', env))
    .map((path) =>
      statSync(path, { throwIfNoEntry: false })?.isDirectory() ? join(path, 'ansible.cfg') : path,
    )
    .find((path) => existsSync(path));
}

/** The keys under `[defaults]`. Ansible reads the file itself; we need those that our variables would override. */
function defaultsIn(text: string): Map<string, string> {
  // Ansible also takes `key: value`.
  const { defaults }: Record<string, unknown> = parseIni(text.replace(/^(\s*\w+)\s*:/gm, '$1 ='));
  return new Map(
    Object.entries(isPlainObject(defaults) ? defaults : {}).map(([key, value]) => [
      key.toLowerCase(),
      String(value),
    ]),
  );
}

function expanded(path: string, base: string, env: NodeJS.ProcessEnv): string {
  const filled = path
    .trim()
    .replace('{{CWD}}', process.cwd())
    .replace(/^~(?=\/|$)/, homedir())
    .replace(/\$\{?(\w+)\}?/g, (written, name: string) => env[name] ?? written);
  return resolve(base, filled);
}

/** The project's own roles and collections are added to the paths that Ansible is configured with. */
export function loadProject({ watches }: Pick<Config, 'watches'>, env = process.env): Project {
  const bases = [...new Set([resolve('.'), resolve(typeof watches === 'string' ? dirname(watches) : '.')])];
  const file = findConfig(bases, env);
  const defaults = defaultsIn(file ? readUserFile(file) : '');
  const setting = (key: string): string | undefined =>
    env[`ANSIBLE_${key.toUpperCase()}`] ?? defaults.get(key);
  const pathOf = (keys: string[], inProject: string[], usual: string): string[] => {
    const key = keys.find((one) => setting(one)) ?? '';
    const from = file && !env[`ANSIBLE_${key.toUpperCase()}`] ? dirname(file) : '.';
    const chosen = setting(key)?.split(delimiter).filter(Boolean);
    const own = bases.flatMap((base) => inProject.map((folder) => join(base, folder))).filter(existsSync);
    const standard = [join(env.ANSIBLE_HOME ?? '~/.ansible', usual), join('/usr/share/ansible', usual)];
    return [
      ...new Set(
        (chosen ? [...chosen, ...own] : [...own, ...standard]).map((path) => expanded(path, from, env)),
      ),
    ];
  };
  const rolesPath = [...pathOf(['roles_path'], ['roles', '.ansible/roles'], 'roles'), '/etc/ansible/roles'];
  const collections = pathOf(
    ['collections_path', 'collections_paths'],
    ['collections', '.ansible/collections'],
    'collections',
  );
  const dropped = DROPPED_CALLBACK.exec(setting('stdout_callback') ?? '')?.[2];
  return {
    bases,
    rolesPath,
    callbackPath: pathOf(['callback_plugins'], [], 'plugins/callback'),
    env: {
      ...(file && { ANSIBLE_CONFIG: file }),
      ANSIBLE_ROLES_PATH: rolesPath.join(delimiter),
      ANSIBLE_COLLECTIONS_PATH: collections.join(delimiter),
      // Operators are written for the SDK's Ansible, which takes `when: name | length`. From 2.19 on it is an error.
      ANSIBLE_ALLOW_BROKEN_CONDITIONALS: setting('allow_broken_conditionals') ?? 'true',
      ...(dropped && { ANSIBLE_STDOUT_CALLBACK: 'default' }),
      ...(dropped === 'yaml' && { ANSIBLE_CALLBACK_RESULT_FORMAT: 'yaml' }),
    },
  };
}
