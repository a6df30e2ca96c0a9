import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, readAnnotation } from '../../kube/objects/metadata.ts';
import {
  EACH,
  numberAt,
  pathsMatching,
  stringsAt,
  type Path,
  type Pattern,
} from '../../kube/values/fields.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import { parseFlag } from '../../kube/values/text.ts';
import { VERSIONING_ANNOTATIONS } from '../../sources/versions/scheme.ts';
import { EXPLICIT_REF } from '../../workloads/references/explicit-refs.ts';
import type { Manifest } from './manifest.ts';

const KAPP_PREFIX = 'kapp.k14s.io/';

export const KEEP_ORIGINAL = 'kapp.k14s.io/versioned-keep-original';
export const NONCE = 'kapp.k14s.io/nonce';
export const DELETE_STRATEGY = 'kapp.k14s.io/delete-strategy';
export const UPDATE_STRATEGY = 'kapp.k14s.io/update-strategy';
const CREATE_STRATEGY = 'kapp.k14s.io/create-strategy';
const EXISTS = 'kapp.k14s.io/exists';
const NOOP = 'kapp.k14s.io/noop';
export const CHANGE_GROUP = 'kapp.k14s.io/change-group';
export const CHANGE_RULE = 'kapp.k14s.io/change-rule';
export const NO_DEFAULT_RULES = 'kapp.k14s.io/disable-default-change-group-and-rules';
export const DISABLE_WAIT = 'kapp.k14s.io/disable-wait';
export const IGNORE_PODS = 'kapp.k14s.io/disable-associated-resources-wait';
const MINIMUM_AVAILABLE = 'kapp.k14s.io/apps-v1-deployment-wait-minimum-replicas-available';
const RECREATE = 'strategy.spinnaker.io/recreate';
const REPLACE = 'strategy.spinnaker.io/replace';
const SOURCE_CAPACITY = 'strategy.spinnaker.io/use-source-capacity';

/** These ask kapp not to add something that we never add. */
const MET_ALREADY = [
  'disable-original',
  'disable-label-scoping',
  'disable-default-label-scoping-rules',
  'disable-default-ownership-label-rules',
].map((name) => KAPP_PREFIX + name);

const HONOURED = [
  ...VERSIONING_ANNOTATIONS,
  ...MET_ALREADY,
  ...[KEEP_ORIGINAL, NONCE, DELETE_STRATEGY, UPDATE_STRATEGY, CREATE_STRATEGY, EXISTS, NOOP],
  ...[NO_DEFAULT_RULES, DISABLE_WAIT, IGNORE_PODS, MINIMUM_AVAILABLE, RECREATE, REPLACE, SOURCE_CAPACITY],
];

const UPDATES = ['fallback-on-replace', 'always-replace', 'skip'] as const;
const CREATES = ['fallback-on-update', 'fallback-on-update-or-noop'] as const;

/** How a manifest asks to be written. */
export interface Strategy {
  /** `recreate`: deleted and created in every deploy. `overwrite`: what others added to it goes. */
  update?: (typeof UPDATES)[number] | 'recreate' | 'overwrite';
  /** Whether an object that is there already, and is nobody's, may be updated. */
  takesExisting: boolean;
  keepsReplicas: boolean;
}

function choice<Word extends string>(
  object: KubeObject,
  name: string,
  words: readonly Word[],
): Word | undefined {
  return readAnnotation(object, name, (text) => {
    const word = words.find((one) => one === text.toLowerCase());
    if (text && !word) throw new InputError(`"${text}" is unknown`, `write one of ${words.join(', ')}`);
    return word;
  });
}

/** Spinnaker reads anything but "true" as no. */
function isOn(object: KubeObject, name: string): boolean {
  return parseFlag(annotation(object, name) ?? '') ?? false;
}

export function strategyOf(object: KubeObject): Strategy {
  const overwrite = isOn(object, REPLACE) ? 'overwrite' : undefined;
  return {
    update: choice(object, UPDATE_STRATEGY, UPDATES) ?? (isOn(object, RECREATE) ? 'recreate' : overwrite),
    takesExisting: choice(object, CREATE_STRATEGY, CREATES) !== undefined,
    keepsReplicas: isOn(object, SOURCE_CAPACITY),
  };
}

/** For a manifest that only stands for somebody else's object: what the deploy does about it. */
export function standInAction(object: KubeObject): 'skip' | 'exists' | undefined {
  if (annotation(object, NOOP) !== undefined) return 'skip';
  return annotation(object, EXISTS) === undefined ? undefined : 'exists';
}

/** How many new pods of a Deployment are enough, if it says so: at least one, and at most all. */
export function minimumAvailable(object: KubeObject): number | undefined {
  return readAnnotation(object, MINIMUM_AVAILABLE, (text) => {
    const [, digits, percent] = /^(\d+) *(%?)$/.exec(text) ?? [];
    if (!digits) throw new InputError(`"${text}" is no count`, 'write a number or a percentage: "2", "50%"');
    const replicas = numberAt(object, ['spec', 'replicas']) ?? 1;
    const wanted = percent ? Math.floor((replicas * Number(digits)) / 100) : Number(digits);
    return Math.min(replicas, Math.max(1, wanted));
  });
}

/** Throws an InputError for a value that kapp would refuse too. */
export function checkAnnotations({ object, origin }: Manifest): void {
  const fault = orFault(() => {
    strategyOf(object);
    minimumAvailable(object);
    // A misspelt "orphan" would delete what its author meant to keep.
    choice(object, DELETE_STRATEGY, ['orphan']);
  });
  if (fault instanceof InputError) throw fault.at(origin);
}

function isOf(name: string, family: string): boolean {
  return name === family || name.startsWith(`${family}.`);
}

/** The values of `family` and of every `family.SUFFIX`, by annotation. */
export function annotationsOf(object: KubeObject, family: string): [name: string, value: string][] {
  return Object.entries(object.metadata.annotations ?? {}).filter(([name]) => isOf(name, family));
}

/** One warning for each annotation of kapp or Spinnaker that does nothing here, templates included. */
export function ignoredAnnotations({ object, origin }: Manifest): string[] {
  const namesAt = (path: Path): string[] =>
    Object.keys(stringsAt(object, [...path, 'metadata', 'annotations'])).filter((name) =>
      /^(kapp\.k14s|[\w.-]+\.spinnaker)\.io\//.test(name),
    );
  const own = namesAt([]).filter(
    (name) =>
      !HONOURED.includes(name) && ![EXPLICIT_REF, CHANGE_GROUP, CHANGE_RULE].some((one) => isOf(name, one)),
  );
  const inner = templatesOf(object).flatMap(namesAt);
  return [...new Set([...own, ...inner])].map(
    (name) =>
      `${origin}: the annotation ${name}${own.includes(name) ? '' : ' on a template'} is not supported, and has no effect`,
  );
}

/** Where an object has the metadata of the Pods, Jobs and claims that are made from it. */
export function templatesOf(object: KubeObject): Path[] {
  const patterns: Pattern[] = [
    ['spec', 'template'],
    ['spec', 'jobTemplate'],
    ['spec', 'jobTemplate', 'spec', 'template'],
    ['spec', 'volumeClaimTemplates', EACH],
  ];
  return patterns.flatMap((pattern) => pathsMatching(object, pattern));
}
