import type { Command } from 'commander';
import { keyOf, type Key } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { label } from '../../shared/kube/objects/metadata.ts';
import {
  ARTIFACTS,
  CONFIG_MAPS,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  SECRETS,
  type ApiResource,
} from '../../shared/kube/objects/resources.ts';
import { parseSelector } from '../../shared/kube/objects/selector.ts';
import { InputError, orFault } from '../../shared/kube/values/input-error.ts';
import { parseList } from '../../shared/kube/values/text.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { VERSION_OF } from '../../shared/sources/versions/scheme.ts';
import { KINDS, WORKLOADS } from '../../shared/workloads/kinds.ts';

export const HOLDABLE = [ARTIFACTS, CONFIG_MAPS, SECRETS, REPLICATED_CONFIG_MAPS];
export const PAUSABLE = [...HOLDABLE, ...WORKLOADS, NAMESPACES];

/** An app of `deploy` is no kind of the cluster's: its record is a ConfigMap. */
export const APPS: ApiResource = { ...CONFIG_MAPS, kind: 'App' };
/** Nor is a member cluster. It is paused on its record. */
export const CLUSTERS: ApiResource = { ...CONFIG_MAPS, kind: 'Cluster' };
export const WITH_HISTORY = [...HOLDABLE, ...WORKLOADS, APPS];

const SHORT_NAMES = new Map([
  [CONFIG_MAPS, 'cm'],
  [REPLICATED_CONFIG_MAPS, 'rcm'],
  [NAMESPACES, 'ns'],
  [APPS, 'apps'],
  ...KINDS.map(({ resource, shortName }) => [resource, shortName] as const),
]);

/** One object, as a command line names it. */
export interface ObjectArgument {
  resource: ApiResource;
  key: Key;
  /** `configmap/web-conf` */
  label: string;
}

export function isNamedBy(word: string, named: ApiResource): boolean {
  const { kind, resource, group, apiVersion } = named;
  const names = [kind.toLowerCase(), resource, SHORT_NAMES.get(named) ?? resource];
  const suffixes = ['', `.${group}`, `.${apiVersion.split('/').reverse().join('.')}`];
  return names.some((name) => suffixes.some((suffix) => word === name + suffix));
}

function kindNamed(word: string, kinds: ApiResource[]): ApiResource {
  const resource = kinds.find((kind) => isNamedBy(word.toLowerCase(), kind));
  if (resource) return resource;
  const choices = kinds.map(({ kind }) => kind.toLowerCase()).join(', ');
  throw new InputError(`"${word}" is not a kind that this command takes; use one of ${choices}`);
}

export function argumentFor(
  resource: ApiResource,
  name: string,
  namespace: string | undefined,
): ObjectArgument {
  return {
    resource,
    key: keyOf(resource, { name, namespace: resource.namespaced ? namespace : undefined }),
    label: `${resource.kind.toLowerCase()}/${name}`,
  };
}

/** Reads `KIND/NAME` or `KIND NAME`, with the spellings that kubectl takes for a kind. */
export function parseObjectArgument(
  words: string[],
  kinds: ApiResource[],
  namespace: string,
): ObjectArgument {
  const [word, name, ...extra] = words.join('/').split('/');
  if (!word || !name || extra.length > 0)
    throw new InputError(
      `name one object as KIND/NAME, such as artifact/web${word ? `, not "${words.join(' ')}"` : ''}`,
    );
  return argumentFor(kindNamed(word, kinds), name, namespace);
}

/** Reads `KIND/NAME...` or `KIND NAME...`. */
export function parseObjectArguments(
  words: string[],
  kinds: ApiResource[],
  namespace: string,
): ObjectArgument[] {
  const [first = '', ...rest] = words;
  if (rest.length === 0) return [parseObjectArgument(words, kinds, namespace)];
  const each = first.includes('/') ? words.map((word) => [word]) : rest.map((name) => [first, name]);
  const all = each.map((one) => parseObjectArgument(one, kinds, namespace));
  return [...new Map(all.map((one) => [one.label, one])).values()];
}

export const SELECTOR_FLAG = '-l, --selector <labels>';
export const SELECTOR_HELP = 'choose objects by label, such as app=web; name kinds to narrow it';

/**
 * The objects with these labels: of the kinds that `words` name, else of every namespaced one. Without a namespace, in all.
 * Throws if there is none, since a typing error must not look like success.
 */
export async function selectObjects(
  { cluster, config, allows }: Context,
  words: string[],
  kinds: ApiResource[],
  { selector, namespace }: { selector: string; namespace?: string },
): Promise<ObjectArgument[]> {
  const parsed = orFault(() => parseSelector(selector));
  if (parsed instanceof InputError) throw parsed.at('--selector');
  if (!parsed.matchExpressions?.length)
    throw new InputError('--selector: is empty', 'write one such as app=web');
  if (words.some((word) => word.includes('/')))
    throw new InputError(
      '-l takes kinds, and no names',
      'write, for example: deployment,configmap -l app=web',
    );
  const named = words.flatMap(parseList).map((word) => kindNamed(word, kinds));
  const usual = kinds.filter((kind) => kind.namespaced && (config.secrets || kind !== SECRETS));
  const query = { namespace, labelSelector: selector.replace(/\s+/g, ' ').trim() };
  const lists = [...new Set(named.length > 0 ? named : usual)].map(async (resource) =>
    (await cluster.listMetadata(resource, query))
      .filter((object) => allows(object.metadata.namespace) && label(object, VERSION_OF) === undefined)
      .map(({ metadata }) => argumentFor(resource, metadata.name, metadata.namespace)),
  );
  const found = (await Promise.all(lists)).flat();
  if (found.length > 0) return found;
  throw new InputError(
    `nothing matches ${query.labelSelector}${namespace ? ` in namespace ${namespace}` : ''}`,
  );
}

/** The kinds that each command's objects may have, for the shell's completion. */
export const KINDS_TAKEN = new WeakMap<Command, ApiResource[]>();

export function withObjects(command: Command, kinds: ApiResource[], description: string): Command {
  KINDS_TAKEN.set(command, kinds);
  return command
    .argument('[object...]', description)
    .option('--member <name>', 'the member cluster that the object is in');
}

export async function requireObject(
  { cluster }: Context,
  { key, label }: ObjectArgument,
): Promise<KubeObject> {
  const object = await cluster.get(key);
  if (object) return object;
  throw new InputError(`${label} not found${key.namespace ? ` in namespace ${key.namespace}` : ''}`);
}
