import * as z from 'zod';
import type { KubeObject } from '../shared/kube/objects/kube-object.ts';
import { combine } from '../shared/runtime/delivery/combine.ts';
import { distinctGrants, type Grant } from '../shared/runtime/grants.ts';
import {
  type Controller,
  controllersAmong,
  type Module,
  type RippleFunction,
  type Setup,
} from '../shared/runtime/module.ts';
import { type Config, coreSettings } from '../shared/runtime/settings/config.ts';
import { type ConfigSources, readConfig } from '../shared/runtime/settings/load.ts';
import { checkInstallation } from '../shared/runtime/settings/published.ts';
import { admitModule } from './admit/index.ts';
import { artifactsModule } from './artifacts/index.ts';
import { bindModule } from './bind/index.ts';
import { deployModule } from './deploy/index.ts';
import { ingestModule } from './ingest/index.ts';
import { playbookModule } from './playbook/index.ts';
import { replicateModule } from './replicate/index.ts';
import { requeueModule } from './requeue/index.ts';
import { rolloutModule } from './rollout/index.ts';
import { versionModule } from './version/index.ts';

/** In the order that a change ripples. `uninstall` goes the other way. */
export const MODULES: readonly Module[] = [
  replicateModule,
  versionModule,
  rolloutModule,
  artifactsModule,
  bindModule,
  requeueModule,
  deployModule,
  admitModule,
  ingestModule,
  playbookModule,
];

const functionOf = ({ name, servedBy }: Module): string => servedBy ?? name;

export const modulesOf = (name: string): Module[] => MODULES.filter((module) => functionOf(module) === name);

/** The functions that serve a Module which passes the test. */
export function functionsWhere(test: (module: Module) => unknown): string[] {
  return [...new Set(MODULES.filter(test).map(functionOf))];
}

export const FUNCTION_NAMES = functionsWhere(() => true);
/** The functions that follow the cluster. */
export const CONTROLLER_NAMES = functionsWhere(({ follows }) => follows);
/** Those that act on every installation's objects alike, and so need its settings. An operator's keep to its own. */
export const SHARED_FUNCTIONS = functionsWhere(({ follows }) => follows === 'always');

export async function crdManifests(): Promise<KubeObject[]> {
  return (await Promise.all(MODULES.flatMap((module) => module.crds?.() ?? []))).flat();
}

export const configSchema = z.strictObject(
  MODULES.reduce<z.ZodRawShape>((shape, { settings }) => ({ ...shape, ...settings }), coreSettings),
);

export function loadConfig(sources?: ConfigSources): Config {
  return readConfig(configSchema, sources, (config) =>
    MODULES.flatMap(({ defaults }) => Object.entries(defaults?.(config) ?? {})),
  );
}

/** The one source of RBAC: each function's role, and those that are bound in single namespaces. */
export function roles(): Record<string, Grant[]> {
  const all: Record<string, Grant[]> = {};
  for (const module of MODULES) {
    const grants = [...(all[functionOf(module)] ?? []), ...module.grants];
    Object.assign(all, { [functionOf(module)]: distinctGrants(grants) }, module.namespacedRoles);
  }
  return all;
}

/** Throws an InputError if a function's settings are wrong. */
export async function createFunctions(
  { config, log }: Pick<Setup, 'config' | 'log'>,
  names: readonly string[] = FUNCTION_NAMES,
): Promise<Map<string, RippleFunction>> {
  const functions = new Map<string, RippleFunction>();
  // Those that are served alongside; for a function that runs alone, all of them.
  const controllers = async (): Promise<Map<string, Controller>> =>
    controllersAmong(
      names.some((name) => CONTROLLER_NAMES.includes(name))
        ? functions
        : await createFunctions({ config, log }, CONTROLLER_NAMES),
    );
  for (const name of names) {
    const setup = { config, log: log.child({ function: name }), controllers };
    const parts = await Promise.all(modulesOf(name).map((module) => module.create(setup)));
    const whole = parts.reduce(combine);
    if (SHARED_FUNCTIONS.includes(name) && 'controller' in whole && whole.controller)
      whole.controller.mayAct ??= checkInstallation;
    functions.set(name, whole);
  }
  return functions;
}
