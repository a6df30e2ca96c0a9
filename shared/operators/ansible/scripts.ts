import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { InputError } from '../../kube/values/input-error.ts';
import type { Config } from '../../runtime/settings/config.ts';
import type { Watch } from '../watches/watches.ts';
import { loadProject, type Project } from './project.ts';

type Settings = Pick<Config, 'ansiblePlaybook'>;

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The full path of `ansible-playbook`, if it is installed. */
export function findAnsible({ ansiblePlaybook }: Settings): string | undefined {
  const folders = ansiblePlaybook.includes('/')
    ? ['.']
    : (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, ansiblePlaybook)).find(isProgram);
}

export function missingAnsible({ ansiblePlaybook }: Settings): string {
  return `playbooks cannot run: ${ansiblePlaybook} was not found. Install Ansible ("pip install ansible kubernetes"), then put it on PATH or set ansiblePlaybook`;
}

/** What Ansible runs. A role is a full path, or the name of one in a collection. */
export type Script = { playbook: string } | { role: string };

export interface Scripts {
  main: Script;
  finalizer: Script;
}

const IN_COLLECTION = /^\w+\.\w+\.\w+$/;

function findPlaybook(written: string, bases: string[], origin: string): Script {
  const places = bases.map((base) => resolve(base, written));
  const playbook = places.find((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  if (playbook) return { playbook };
  throw new InputError(`${origin}playbook: no such file; looked for ${[...new Set(places)].join(' and ')}`);
}

function findRole(written: string, { bases, rolesPath }: Project, origin: string): Script {
  const folders = [...bases, ...bases.map((base) => join(base, 'roles')), ...rolesPath];
  const places = folders.flatMap((folder) => [resolve(folder, 'roles', written), resolve(folder, written)]);
  const role = places.find((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
  // Only Ansible knows every place where a collection can be.
  if (role ?? IN_COLLECTION.test(written)) return { role: role ?? written };
  const looked = [...new Set(folders.map((folder) => resolve(folder, written)))].join(', ');
  throw new InputError(`${origin}role: no such folder; looked for ${looked}`);
}

/** A relative path is tried from the working directory, as in an operator, and then beside the watches file. */
export function locateScripts(watch: Watch, config: Pick<Config, 'watches'>): Scripts {
  const project = loadProject(config);
  const locate = (entry: { playbook?: string; role?: string }, origin: string): Script =>
    entry.playbook
      ? findPlaybook(entry.playbook, project.bases, origin)
      : findRole(entry.role ?? '', project, origin);
  const main = locate(watch, `${watch.origin}: `);
  const { finalizer } = watch;
  const hasOwn = finalizer && (finalizer.playbook ?? finalizer.role);
  return { main, finalizer: hasOwn ? locate(finalizer, `${watch.origin}: finalizer.`) : main };
}
