import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { formatResource, keyOf } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { EACH, stringsAt } from '../../kube/values/fields.ts';
import { mayOverlap } from '../../kube/values/globs.ts';
import { type Fault, InputError, orFault } from '../../kube/values/input-error.ts';
import { parseJson, parseList } from '../../kube/values/text.ts';
import { parseYaml } from '../../kube/yaml/read.ts';
import type { Config } from './config.ts';

// Each installation leaves its settings in one ConfigMap. Two may serve the same namespace only with the same settings.

/** No tenant can write there, and every cluster has it. Each key holds one installation. */
export const PUBLISHED_SETTINGS = keyOf(CONFIG_MAPS, {
  namespace: 'kube-public',
  name: 'kube-ripple-settings',
});

/** Two processes that differ in one of these would undo each other's work. */
const DECIDING = [
  'namespaces',
  'secrets',
  'compat',
  'trustedSources',
  'trustedImageSources',
  'referrers',
  'templateRules',
  'stateNamespace',
  'judgeByAlerts',
  'clusterSecrets',
  'secretsToMembers',
  'hubId',
] satisfies (keyof Config)[];

/** The settings that decide what a plan says. Addresses, paths and tokens are never taken from a cluster. */
export const PLAN_SETTINGS = [
  ...DECIDING,
  'grace',
  'maxRollouts',
  'rolloutInterval',
] satisfies (keyof Config)[];

const installationSchema = z.looseObject({
  managedBy: z.string().optional(),
  /** Of one with no name: the process that runs it. With neither, it has stopped, and stands in nobody's way. */
  runBy: z.string().optional(),
  since: z.string().default(''),
  /** Where `move-state` may still find some of its state. */
  stateWasIn: z.string().optional(),
  namespaces: z.preprocess(
    (value) => (typeof value === 'string' ? parseList(value) : (value ?? [])),
    z.array(z.string()),
  ),
  stateNamespace: z.string().optional(),
  /** Stored format: published settings may name the state namespace only in this way. */
  leaseNamespace: z.string().optional(),
});

/** Who runs it, beside its settings in the form of a config file. */
export type Installation = z.infer<typeof installationSchema> & { stateNamespace: string };

export function readInstallation(text: string, origin: string): Installation | undefined {
  const parsed = orFault(() => parseYaml(text, origin));
  const written = parsed instanceof InputError ? undefined : installationSchema.safeParse(parsed).data;
  if (!written) return undefined;
  const { leaseNamespace = 'default', ...read } = written;
  return { ...read, stateNamespace: read.stateNamespace ?? leaseNamespace };
}

/** The oldest first. */
export function installationsIn(published: KubeObject | undefined): Installation[] {
  return Object.entries(stringsAt(published, ['data']))
    .flatMap(([key, text]) => readInstallation(text, key) ?? [])
    .sort((one, other) => one.since.localeCompare(other.since));
}

export function entryKey({ managedBy }: Installation): string {
  return managedBy ? `of-${managedBy}.yaml` : 'config.yaml';
}

export function describeInstallation({ managedBy, runBy }: Installation): string {
  if (managedBy) return `the installation ${managedBy}`;
  return runBy ? `the installation that runs on ${runBy}` : 'the last installation';
}

export function installationOf(config: Config): Installation {
  const { managedBy, namespaces, stateNamespace, grace, rolloutInterval, referrers, templateRules } = config;
  const step = (one: unknown): unknown =>
    one === EACH ? { allIndexes: true } : typeof one === 'number' ? { index: one } : one;
  const rules = JSON.stringify(templateRules, (key, value: unknown) =>
    key === 'path' && Array.isArray(value) ? value.map(step) : value,
  );
  return {
    managedBy,
    since: '',
    ...Object.fromEntries(PLAN_SETTINGS.map((key) => [key, config[key]])),
    namespaces,
    stateNamespace,
    grace: `${grace}ms`,
    rolloutInterval: `${rolloutInterval}ms`,
    referrers: referrers.map(formatResource),
    templateRules: parseJson(rules),
  };
}

function differences(mine: Installation, other: Installation): string[] {
  const inAnyOrder = (value: unknown): unknown[] =>
    [...new Set([value].flat().map((one) => digest(one)))].sort();
  return DECIDING.filter(
    (key) => key in other && !isDeepStrictEqual(inAnyOrder(mine[key]), inAnyOrder(other[key])),
  );
}

function overlap(one: Installation, other: Installation): boolean {
  const scopeOf = ({ namespaces, stateNamespace }: Installation): string[] =>
    namespaces.length > 0 ? [...namespaces, stateNamespace] : ['*'];
  return scopeOf(one).some((glob) => scopeOf(other).some((otherGlob) => mayOverlap(glob, otherGlob)));
}

const ownEntry = (all: Installation[], { managedBy }: Installation): Installation | undefined =>
  managedBy ? all.find((one) => one.managedBy === managedBy) : undefined;

/** What this installation was when it last published. */
export function predecessorOf(all: Installation[], mine: Installation): Installation | undefined {
  return ownEntry(all, mine) ?? all.find((one) => !one.managedBy && overlap(one, mine));
}

/** Why `mine` may not act beside these, if so. */
export function conflictWith(all: Installation[], mine: Installation): Fault | undefined {
  const own = ownEntry(all, mine);
  // Of two that share their settings, the older may change them. The other then stops until it follows.
  const follows = (other: Installation): boolean =>
    own !== undefined && all.indexOf(own) <= all.indexOf(other) && overlap(own, other);
  const other = all.find(
    (one) =>
      (one.managedBy ?? one.runBy) &&
      !follows(one) &&
      differences(mine, one).length > 0 &&
      (overlap(one, mine) || !(one.managedBy ?? mine.managedBy)),
  );
  if (!other) return undefined;
  const values = differences(mine, other).map(
    (key) => `${key} is ${JSON.stringify(other[key])} there and ${JSON.stringify(mine[key])} here`,
  );
  const { namespace = '', name } = PUBLISHED_SETTINGS;
  return {
    message: `${describeInstallation(other)} has other settings: ${values.join(', ')}`,
    fix:
      'use its settings, or give this one a managedBy, namespaces and a stateNamespace of its own. If the other is gone: ' +
      `kubectl patch configmap ${name} -n ${namespace} -p '{"data":{"${entryKey(other)}":null}}'`,
  };
}

/** The installations once `mine` has started. One with no name that only shares another's settings adds nothing. */
export function joined(all: Installation[], mine: Installation, runBy: string, now: number): Installation[] {
  const shares = (one: Installation): boolean =>
    Boolean(one.managedBy ?? one.runBy) && differences(mine, one).length === 0;
  if (!mine.managedBy && all.some(shares)) return all;
  const before = predecessorOf(all, mine);
  const entry = {
    ...mine,
    runBy: mine.managedBy ? undefined : runBy,
    since: ownEntry(all, mine)?.since ?? new Date(now).toISOString(),
    stateWasIn: before?.stateNamespace === mine.stateNamespace ? before.stateWasIn : before?.stateNamespace,
  };
  return [...all.filter((one) => one !== before && entryKey(one) !== entryKey(entry)), entry];
}
