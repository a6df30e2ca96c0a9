import { type Path, stringsAt } from '../values/fields.ts';
import { type Fault, InputError, orFault } from '../values/input-error.ts';
import { nearestName } from '../values/nearest.ts';
import { parseFlag, parseList } from '../values/text.ts';
import { FIELD_MANAGER, managersOf } from './field-owners.ts';
import type { KubeObject } from './kube-object.ts';
import {
  ALLOW_MIXED_PAIR,
  annotation,
  asksForCopies,
  OUR_PREFIX,
  readAnnotation,
  REPLICATE_TO,
  REPLICATE_TO_CLUSTERS,
  ROLLOUT,
  ROLLOUT_GROUP,
} from './metadata.ts';
import { ALPHABETS, HUB, parseHomes, quote } from './name-patterns.ts';

// An annotation that is misspelt, misplaced or written as a label does nothing, and nothing else would say so.

const CONFIG = ['ConfigMap', 'Secret'];
const RCM = 'ReplicatedConfigMap';
const SOURCES = [...CONFIG, RCM, 'Artifact'];
/** Stands for every kind that is not named here. */
const WORKLOAD = 'workload';

/** What users write, after our prefix, and the kinds on which it counts. Undefined: all. */
const WRITTEN = new Map<string, string[] | undefined>([
  ['replicate-to', [...CONFIG, 'Artifact']],
  ['replicate-to-matching', [...CONFIG, 'Artifact']],
  ['replicate-to-clusters', SOURCES],
  ['replicate-keys', [...CONFIG, RCM]],
  ['replicate-labels', SOURCES],
  ['replicate-annotations', SOURCES],
  ['revoke-from', SOURCES],
  ['accept-from', ['Namespace']],
  ['accept-images-from', ['Namespace']],
  ['adopt-from', [...CONFIG, 'Artifact']],
  ['adopt-by', undefined],
  ['rollout', SOURCES],
  ['rollout-group', [...CONFIG, 'Artifact']],
  ['allow-mixed-pair', [...CONFIG, 'Artifact']],
  ['hold', SOURCES],
  ['bind', [WORKLOAD]],
  ['paused', undefined],
]);

/** Other tools have more annotations than we honour, so only a near miss of these is a slip. */
const BORROWED = [
  'kapp.k14s.io/versioned',
  'kapp.k14s.io/num-versions',
  'strategy.spinnaker.io/versioned',
  'strategy.spinnaker.io/max-version-history',
];

/** What we write, and a restore or a clone brings back under another field manager. One that ends in a dash is a prefix. */
const MARKS = parseList(`
  actions, adopted, anchor, app, app-, awaits-admission, bound, bound-, cluster, content-digest, copied-, copy, copy-from, copy-of, dirty, event,
  explicit-versions, failures, first-uid, group-value, group-wait, had-keys, has-versions, held, history, hold-copies, hub, image-, kept, learned-kinds, lease, member,
  notification, notification-state, numbered, offered, orphaned-at, probe, pulls, release, release-, released-sequence, replication-problems,
  replication-source, restarted-for, restarts, resumed-at, rolled-at, rolled-back, salt, seen-, sequence, source-uid,
  spec-digest, status, superseded-at, uninstalled, version-from, version-of, version-source, wake-record, withdrawn`);

export interface Slip extends Fault {
  /** What was meant may have been a limit on what its copies hold, or where they go. */
  mayLimitCopies?: boolean;
}

export function isMark(name: string): boolean {
  return MARKS.some((mark) =>
    mark.endsWith('-') ? name.startsWith(OUR_PREFIX + mark) : name === OUR_PREFIX + mark,
  );
}

/** Whether this is, letter for letter, an annotation or label of ours. */
export function isOurName(name: string): boolean {
  return name.startsWith(OUR_PREFIX) && (WRITTEN.has(name.slice(OUR_PREFIX.length)) || isMark(name));
}

function looksLikeOurs(prefix: string): boolean {
  return (
    /^kube-?ripple(\.\w+)?$/i.test(prefix) ||
    (prefix.length > 12 && nearestName(prefix, ['kube-ripple.dev']) !== undefined)
  );
}

/** `name` is none of ours. Undefined if it was not meant to be. */
function misspelt(name: string): Slip | undefined {
  const [prefix = '', rest] = name.split('/');
  if (rest === undefined) return undefined;
  if (!looksLikeOurs(prefix)) {
    const meant =
      BORROWED.includes(name) || !/^(kap|str)/.test(name) ? undefined : nearestName(name, BORROWED);
    return meant === undefined
      ? undefined
      : { message: `${name} is not known`, fix: `did you mean ${meant}?` };
  }
  const ours = nearestName(rest, WRITTEN.keys());
  const meant = ours ? OUR_PREFIX + ours : BORROWED.find((one) => nearestName(rest, one.split('/').slice(1)));
  return {
    message: `${name} is not known`,
    fix: meant ? `did you mean ${meant}?` : `ours are ${[...WRITTEN.keys()].join(', ')}`,
    mayLimitCopies: /^(replicat|revoke)/i.test(ours ?? rest),
  };
}

function badGroup(object: KubeObject, text: string): Slip | undefined {
  if (!ALPHABETS.namespace.plain.test(text))
    return {
      message: `${ROLLOUT_GROUP} is ${quote(text)}`,
      fix: 'write a name of lower-case letters, digits and -',
    };
  return annotation(object, ROLLOUT) === undefined
    ? { message: `${ROLLOUT_GROUP} does nothing on a source that is not staged`, fix: `add ${ROLLOUT}` }
    : undefined;
}

/** The values that no plan reads until something else happens. */
function badValue(object: KubeObject, name: string): Slip | undefined {
  const text = annotation(object, name) ?? '';
  if (name.endsWith('/adopt-from'))
    return [RCM, `${HUB}/${RCM}`].includes(text) ||
      ALPHABETS.namespace.plain.test(text.replace(`${HUB}/`, ''))
      ? undefined
      : { message: `${name} is ${quote(text)}`, fix: `write the source's namespace alone, or ${RCM}` };
  if (name === ROLLOUT_GROUP) return badGroup(object, text);
  if (name === ALLOW_MIXED_PAIR && parseFlag(text) === undefined)
    return { message: `${name} is ${quote(text)}`, fix: 'write true or false' };
  if (name === REPLICATE_TO_CLUSTERS && object.kind !== RCM && !asksForCopies(object))
    return { message: `${name} does nothing, since no namespace is named`, fix: `add ${REPLICATE_TO}` };
  const parsed = name.includes('/accept-') && orFault(() => readAnnotation(object, name, parseHomes));
  return parsed instanceof InputError ? parsed.fault : undefined;
}

function slipIn(object: KubeObject, field: 'annotations' | 'labels', name: string): Slip | undefined {
  if (!isOurName(name)) {
    const slip = misspelt(name);
    // A later release may have marks that this one does not know.
    const isOurs = (): boolean =>
      managersOf(object, ['metadata', field, name]).some((one) => one.startsWith(FIELD_MANAGER));
    return slip && !isOurs() ? slip : undefined;
  }
  const kinds = WRITTEN.get(name.slice(OUR_PREFIX.length));
  if (!kinds) return undefined;
  if (!kinds.includes([...SOURCES, 'Namespace'].includes(object.kind) ? object.kind : WORKLOAD))
    return { message: `${name} does nothing on this kind`, fix: `it goes on a ${kinds.join(' or ')}` };
  if (field === 'annotations') return badValue(object, name);
  return annotation(object, name) === undefined
    ? {
        message: `${name} does nothing as a label`,
        fix: 'make it an annotation',
        mayLimitCopies: /\/(replicate|revoke)-/.test(name),
      }
    : undefined;
}

const MOST_SLIPS = 5;

/** `template`: where the object has a pod template, if it has one. */
export function slipsOn(object: KubeObject, template: Path = []): Slip[] {
  const own = (['annotations', 'labels'] as const).flatMap((field) =>
    Object.keys(object.metadata[field] ?? {}).flatMap((name) => slipIn(object, field, name) ?? []),
  );
  const inner =
    template.length > 0 ? Object.keys(stringsAt(object, [...template, 'metadata', 'annotations'])) : [];
  const misplaced = inner
    .filter((name) => name.startsWith(OUR_PREFIX) && !isMark(name) && annotation(object, name) === undefined)
    .filter((name) => nearestName(name.slice(OUR_PREFIX.length), WRITTEN.keys()))
    .map((name) => ({
      message: `${name} does nothing on a pod template`,
      fix: `put it on the ${object.kind} itself`,
    }));
  return [...own, ...misplaced]
    .sort(
      (one: Slip, other: Slip) => Number(other.mayLimitCopies ?? false) - Number(one.mayLimitCopies ?? false),
    )
    .slice(0, MOST_SLIPS);
}
