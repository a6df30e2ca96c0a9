import type { Config } from '../shared/runtime/config.ts';
import type { Log } from '../shared/runtime/log.ts';
import { followerOf, type Follower, type RippleFunction } from '../shared/runtime/ripple-function.ts';

interface FunctionModule {
  /** `followers` is for `ingest`, which routes to the other functions but may import none. */
  create(config: Config, log: Log, followers: () => Promise<Map<string, Follower>>): RippleFunction;
}

/** Loaded on demand, so a function that runs alone pays for no other. In the order that a change ripples. */
const MODULES = {
  replicate: () => import('./replicate/index.ts'),
  version: () => import('./version/index.ts'),
  bind: () => import('./bind/index.ts'),
  requeue: () => import('./requeue/index.ts'),
  deploy: () => import('./deploy/index.ts'),
  admit: () => import('./admit/index.ts'),
  ingest: () => import('./ingest/index.ts'),
  playbook: () => import('./playbook/index.ts'),
} satisfies Record<string, () => Promise<FunctionModule>>;

export type FunctionName = keyof typeof MODULES;

export function isFunctionName(name: string): name is FunctionName {
  return Object.hasOwn(MODULES, name);
}

export const FUNCTION_NAMES = Object.keys(MODULES).filter(isFunctionName);

/** The functions that follow the cluster. */
export const FOLLOWER_NAMES: readonly FunctionName[] = ['replicate', 'version', 'bind', 'requeue'];

/** Throws an InputError if a function's settings are wrong. */
export async function createFunctions(
  { config, log }: { config: Config; log: Log },
  names: readonly FunctionName[] = FUNCTION_NAMES,
): Promise<Map<FunctionName, RippleFunction>> {
  const functions = new Map<FunctionName, RippleFunction>();
  // Those that are served alongside; for a function that runs alone, all of them.
  const followers = async (): Promise<Map<string, Follower>> => {
    const alongside = names.some((name) => FOLLOWER_NAMES.includes(name));
    const found = new Map<string, Follower>();
    for (const [name, definition] of alongside
      ? functions
      : await createFunctions({ config, log }, FOLLOWER_NAMES)) {
      const follower = followerOf(definition);
      if (follower) found.set(name, follower);
    }
    return found;
  };
  for (const name of names) {
    const module: FunctionModule = await MODULES[name]();
    functions.set(name, module.create(config, log.child({ function: name }), followers));
  }
  return functions;
}
