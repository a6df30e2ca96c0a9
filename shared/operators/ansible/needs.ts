import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { KindId } from '../../kube/objects/resources.ts';
import { isPlainObject, listAt, stringAt, valueAt } from '../../kube/values/fields.ts';
import { orFault } from '../../kube/values/input-error.ts';
import { parseYaml } from '../../kube/yaml/read.ts';
import { readUserFile } from '../../runtime/settings/load.ts';
import type { Project } from './project.ts';
import type { Script } from './scripts.ts';

const TASK_LISTS = ['pre_tasks', 'tasks', 'post_tasks', 'handlers', 'block', 'rescue', 'always'];
const POD_CALLS: Record<string, string> = { k8s_exec: 'pods/exec', k8s_cp: 'pods/exec', k8s_log: 'pods/log' };
const OWN_POD = /env['"]\s*,\s*['"]POD_NAME|env\.POD_NAME/;

const isLiteral = (value: unknown): value is string => typeof value === 'string' && /^[\w./-]+$/.test(value);

function filesUnder(folder: string): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
}

/**
 * What playbooks need, as far as their files show it without a run. Ansible's own check does not look into what is
 * included at run time. Conditions are not evaluated, so some of it may never be needed.
 */
export class PlaybookNeeds {
  readonly missingRoles = new Set<string>();
  readonly collections = new Set<string>();
  /** By `apiVersion kind`. */
  readonly kinds = new Map<string, KindId & { written: boolean }>();
  /** Such as `pods/exec`. */
  readonly podCalls = new Set<string>();
  looksForOwnPod = false;
  private readonly visited = new Set<string>();
  private readonly roleFolders: string[];

  constructor({ rolesPath }: Project, scripts: Script[]) {
    const beside = scripts.flatMap((script) =>
      'playbook' in script
        ? [join(dirname(script.playbook), 'roles'), dirname(script.playbook)]
        : dirname(script.role),
    );
    this.roleFolders = [...rolesPath, ...beside];
    for (const script of scripts) {
      if ('playbook' in script) this.readTasks(script.playbook);
      else this.readRole(script.role);
    }
  }

  private textOf(file: string): string {
    if (this.visited.has(file) || !existsSync(file)) return '';
    this.visited.add(file);
    const text = readUserFile(file);
    this.looksForOwnPod ||= OWN_POD.test(text);
    return text;
  }

  private readTasks(file: string): void {
    // A file that we cannot parse is Ansible's to report.
    const document = orFault(() => parseYaml(this.textOf(file), file));
    for (const role of listAt(document, ['dependencies'])) this.readRole(role);
    for (const task of listAt(document, [])) this.readTask(task, dirname(file));
  }

  private readRole(entry: unknown): void {
    const name = typeof entry === 'string' ? entry : (stringAt(entry, ['role']) ?? stringAt(entry, ['name']));
    if (!name) return;
    if (name.includes('{{')) return this.readRolesLike(name);
    const role = this.roleFolders.map((folder) => resolve(folder, name)).find((path) => existsSync(path));
    if (!role && !this.noteCollection(name)) this.missingRoles.add(name);
    if (!role) return;
    for (const file of ['meta', 'tasks', 'handlers'].flatMap((part) => filesUnder(join(role, part))))
      if (/\.ya?ml$/.test(file)) this.readTasks(file);
    for (const file of ['defaults', 'vars'].flatMap((part) => filesUnder(join(role, part))))
      this.textOf(file);
    for (const file of filesUnder(join(role, 'templates'))) this.readTemplate(file);
  }

  /** `{{ version }}/deploy` stands for that role in every version. */
  private readRolesLike(name: string): void {
    const rest = /^\{\{[^}]*\}\}\/([\w./-]+)$/.exec(name)?.[1];
    const folders = rest ? this.roleFolders.filter((folder) => existsSync(folder)) : [];
    const roles = folders.flatMap((folder) =>
      readdirSync(folder).map((first) => join(folder, first, rest ?? '')),
    );
    for (const role of roles.filter((path) => existsSync(path))) this.readRole(role);
  }

  private readTemplate(file: string): void {
    for (const document of this.textOf(file).split(/^---/m)) {
      const field = (key: string): string | undefined =>
        new RegExp(`^${key}: *['"]?([\\w./-]+)['"]?\\s*$`, 'm').exec(document)?.[1];
      this.noteKind(field('apiVersion'), field('kind'), true);
    }
  }

  private readTask(task: unknown, folder: string): void {
    for (const list of TASK_LISTS) for (const inner of listAt(task, [list])) this.readTask(inner, folder);
    for (const role of listAt(task, ['roles'])) this.readRole(role);
    for (const [key, value] of Object.entries(isPlainObject(task) ? task : {})) {
      const action = key.split('.').at(-1) ?? '';
      const file = stringAt(value, ['file']) ?? value;
      this.noteCollection(key);
      if (/^(include|import)_role$/.test(action)) this.readRole(value);
      if (/^(include|import)_(tasks|playbook)$/.test(action) && isLiteral(file))
        this.readTasks(resolve(folder, file));
      if (action.startsWith('k8s')) this.noteCall(action, value);
    }
  }

  private noteCall(action: string, options: unknown): void {
    if (POD_CALLS[action]) this.podCalls.add(POD_CALLS[action]);
    if (action !== 'k8s' && action !== 'k8s_info') return;
    const object = [valueAt(options, ['definition']), valueAt(options, ['resource_definition'])].find(
      isPlainObject,
    );
    const apiVersion = object?.apiVersion ?? valueAt(options, ['api_version']) ?? 'v1';
    this.noteKind(apiVersion, object?.kind ?? valueAt(options, ['kind']), action === 'k8s');
  }

  private noteKind(apiVersion: unknown, kind: unknown, written: boolean): void {
    if (!isLiteral(apiVersion) || !isLiteral(kind)) return;
    const id = `${apiVersion} ${kind}`;
    if (!this.kinds.get(id)?.written) this.kinds.set(id, { apiVersion, kind, written });
  }

  private noteCollection(name: string): boolean {
    const collection = /^(\w+\.\w+)\.[\w.]+$/.exec(name)?.[1];
    if (collection && !/^ansible\.(builtin|legacy)$/.test(collection)) this.collections.add(collection);
    return collection !== undefined;
  }
}
