import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { isPlainObject, listAt, stringAt } from '../../../shared/kube/values/fields.ts';
import { messageOf } from '../../../shared/kube/values/input-error.ts';
import { parseJson } from '../../../shared/kube/values/text.ts';
import { parseYaml } from '../../../shared/kube/yaml/read.ts';
import { PlaybookNeeds } from '../../../shared/operators/ansible/needs.ts';
import { loadProject, type Project } from '../../../shared/operators/ansible/project.ts';
import { findAnsible, locateScripts, missingAnsible } from '../../../shared/operators/ansible/scripts.ts';
import { timeLimitWarning } from '../../../shared/operators/playbook/time-limit.ts';
import {
  collectionAdvice,
  grantAdvice,
  OWN_POD_ADVICE,
  ROLE_ADVICE,
} from '../../../shared/operators/proxy/advice.ts';
import { groupKind, unnamedKinds } from '../../../shared/operators/watches/dependent-kinds.ts';
import { loadWatches, type Watch } from '../../../shared/operators/watches/watches.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { may, rulesOf, type Grant } from '../../../shared/runtime/grants.ts';
import type { Config } from '../../../shared/runtime/settings/config.ts';
import { readUserFile } from '../../../shared/runtime/settings/load.ts';
import { roleHolders } from '../installation.ts';
import type { Result } from './finding.ts';
import { listed, missingRights } from './permissions.ts';

const run = promisify(execFile);

function needsIn(config: Config, watch: Watch): PlaybookNeeds {
  const { main, finalizer } = locateScripts(watch, config);
  return new PlaybookNeeds(loadProject(config), [main, finalizer]);
}

/** Only Ansible knows every place where a collection can be. */
async function installedCollections(
  { signal }: Context,
  program: string,
  { env }: Project,
): Promise<Set<string>> {
  const options = { env: { LC_ALL: 'C.UTF-8', ...process.env, ...env }, signal };
  const listing = run(
    join(dirname(program), 'ansible-galaxy'),
    ['collection', 'list', '--format=json'],
    options,
  );
  const { stdout } = await listing.catch((error: unknown) => {
    // Its way to say that there are none.
    if (messageOf(error).includes('None of the provided paths were usable')) return { stdout: '{}' };
    throw error;
  });
  const byFolder = parseJson(stdout);
  return new Set(
    Object.values(isPlainObject(byFolder) ? byFolder : {}).flatMap((names) =>
      isPlainObject(names) ? Object.keys(names) : [],
    ),
  );
}

async function checkVersion({ signal }: Context, program: string): Promise<Result[]> {
  const { stdout } = await run(program, ['--version'], {
    env: { LC_ALL: 'C.UTF-8', ...process.env },
    signal,
  });
  const [, version, minor] = /core (2\.(\d+)[\d.]*)/.exec(stdout) ?? [];
  const message = `ansible-core ${version ?? ''} renders templates differently from the operator SDK's 2.18`;
  const fix = `if they were written for the SDK and a template fails, pip install 'ansible==11.*'`;
  return Number(minor) > 18 ? [{ result: 'warning', message, fix }] : [];
}

/** Those that requirements.yml lists by name. */
function requiredCollections({ bases }: Project): string[] {
  return bases
    .flatMap((base) => [join(base, 'requirements.yml'), join(base, 'collections/requirements.yml')])
    .filter((file) => existsSync(file))
    .flatMap((file) => listAt(parseYaml(readUserFile(file), file), ['collections']))
    .map((entry) => (typeof entry === 'string' ? entry : (stringAt(entry, ['name']) ?? '')))
    .filter((name) => /^\w+\.\w+$/.test(name));
}

/** Reads the playbooks on this machine, and runs none. */
export async function checkPlaybooks(context: Context): Promise<Result[]> {
  const { config } = context;
  const watches = loadWatches(config).watches.filter(({ sink }) => !sink);
  if (watches.length === 0) return [];
  const project = loadProject(config);
  const program = findAnsible(config);
  const installed = program ? await installedCollections(context, program, project) : undefined;
  const lacks = (name: string): boolean => installed?.has(name) === false;
  const entries = watches.map((watch) => ({ origin: watch.origin, needs: needsIn(config, watch) }));
  const results = entries.flatMap(({ origin, needs }): Result[] => [
    ...[...needs.missingRoles].map((role): Result => ({
      result: 'failed',
      message: `${origin} uses the role ${role}, which was not found`,
      fix: ROLE_ADVICE,
    })),
    ...[...needs.collections].filter(lacks).map((name): Result => ({
      result: 'failed',
      message: `${origin} uses the collection ${name}, which is not installed`,
      fix: collectionAdvice(name),
    })),
  ]);
  const unused = requiredCollections(project).filter(
    (name) => !entries.some(({ needs }) => needs.collections.has(name)),
  );
  for (const name of unused.filter(lacks))
    results.push({
      result: 'warning',
      message: `requirements.yml lists ${name}, which is not installed`,
      fix: collectionAdvice(name),
    });
  if (!process.env.POD_NAME && entries.some(({ needs }) => needs.looksForOwnPod))
    results.push({ result: 'warning', message: 'POD_NAME is not set here', fix: OWN_POD_ADVICE });
  if (program) results.push(...(await checkVersion(context, program)));
  for (const message of [program ? undefined : missingAnsible(config), timeLimitWarning(config)])
    if (message) results.push({ result: 'warning', message });
  return results.length > 0
    ? results
    : [{ result: 'ok', message: 'the roles and collections that they name are here' }];
}

/** What the playbooks do, and which of the kinds that they write requeue would come to watch. */
async function grantsFor({ cluster, config }: Context): Promise<Record<'playbook' | 'requeue', Grant[]>> {
  const needs = { playbook: [] as Grant[], requeue: [] as Grant[] };
  for (const watch of loadWatches(config).watches.filter(({ sink }) => !sink)) {
    const { kinds, podCalls } = needsIn(config, watch);
    for (const call of podCalls)
      needs.playbook.push(...may(call === 'pods/log' ? 'get' : 'get create', [call]));
    for (const { written, ...kind } of kinds.values()) {
      const resource = await cluster.resolve(kind);
      if (!resource) continue;
      const isOwner = groupKind(kind) === groupKind(watch);
      needs.playbook.push(...may(written && !isOwner ? 'get create patch' : 'get', [resource]));
      if (written && !isOwner && unnamedKinds(watch, [kind]).length > 0)
        needs.requeue.push(...may('get list', [resource]));
    }
  }
  return needs;
}

/** Warnings only, since a task's condition may keep it from ever running. With no installed roles, about the caller. */
export async function checkPlaybookRights(context: Context): Promise<Result[]> {
  const holders = (await roleHolders(context.cluster, 'clusterrolebindings').catch(unlessForbidden)) ?? [];
  const results: Result[] = [];
  for (const [role, grants] of Object.entries(await grantsFor(context))) {
    const rules = rulesOf(grants, { secrets: context.config.secrets, kinds: {} });
    const ofRole = holders.filter((holder) => holder.role === role);
    for (const holder of ofRole.length > 0 ? ofRole : [undefined]) {
      const missing = await missingRights(context, rules, holder);
      const resources = [...new Set(missing.map((right) => right.replace(/^\w+ /, '')))].join(', ');
      const who = holder ? `${role} (${holder.subject.name})` : 'you';
      const fix = grantAdvice(resources, role === 'playbook' ? 'manages' : 'dependents');
      if (resources)
        results.push({
          result: 'warning',
          message: `${who} may not ${listed(missing)}, which the playbooks need`,
          fix,
        });
    }
  }
  return results;
}
