import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import type { Config } from '../runtime/config.ts';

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
