import { WORKLOADS } from '../../shared/binding/referrers.ts';
import { InputError } from '../../shared/objects/input-error.ts';
import { keyOf, type Key } from '../../shared/objects/key.ts';
import type { KubeObject } from '../../shared/objects/kube-object.ts';
import {
  ARTIFACTS,
  CONFIG_MAPS,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  SECRETS,
  type ApiResource,
} from '../../shared/objects/resources.ts';
import type { Context } from '../../shared/runtime/context.ts';

export const HOLDABLE = [ARTIFACTS, CONFIG_MAPS, SECRETS];
export const PAUSABLE = [...HOLDABLE, REPLICATED_CONFIG_MAPS, ...WORKLOADS, NAMESPACES];

const SHORT_NAMES: Partial<Record<string, string>> = {
  ConfigMap: 'cm',
  ReplicatedConfigMap: 'rcm',
  Deployment: 'deploy',
  StatefulSet: 'sts',
  DaemonSet: 'ds',
  CronJob: 'cj',
  Rollout: 'ro',
  Namespace: 'ns',
};

/** One object, as a command line names it. */
export interface Target {
  resource: ApiResource;
  key: Key;
  /** `configmap/web-conf` */
  label: string;
}

function isNamedBy(word: string, { kind, resource, group, apiVersion }: ApiResource): boolean {
  const names = [kind.toLowerCase(), resource, SHORT_NAMES[kind] ?? resource];
  const suffixes = ['', `.${group}`, `.${apiVersion.split('/').reverse().join('.')}`];
  return names.some((name) => suffixes.some((suffix) => word === name + suffix));
}

/** Reads `KIND/NAME` or `KIND NAME`, with the spellings that kubectl takes for a kind. */
export function parseTarget(words: string[], kinds: ApiResource[], namespace: string): Target {
  const [word, name, ...extra] = words.join('/').split('/');
  if (!word || !name || extra.length > 0)
    throw new InputError(
      `name one object as KIND/NAME, such as artifact/web${word ? `, not "${words.join(' ')}"` : ''}`,
    );
  const resource = kinds.find((kind) => isNamedBy(word.toLowerCase(), kind));
  if (!resource) {
    const choices = kinds.map(({ kind }) => kind.toLowerCase()).join(', ');
    throw new InputError(`"${word}" is not a kind that this command takes; use one of ${choices}`);
  }
  return {
    resource,
    key: keyOf(resource, { name, namespace: resource.namespaced ? namespace : undefined }),
    label: `${resource.kind.toLowerCase()}/${name}`,
  };
}

export async function requireTarget({ cluster }: Context, { key, label }: Target): Promise<KubeObject> {
  const object = await cluster.get(key);
  if (object) return object;
  throw new InputError(`${label} not found${key.namespace ? ` in namespace ${key.namespace}` : ''}`);
}
