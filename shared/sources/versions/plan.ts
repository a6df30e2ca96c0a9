import { timestamp } from '../../kube/objects/conditions.ts';
import { CONTENT_DIGEST, digestLabel } from '../../kube/objects/content-digest.ts';
import { contentOf } from '../../kube/objects/content.ts';
import type { Authorship } from '../../kube/objects/history.ts';
import { identify, isTerminating, type KubeObject, placeholder } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD, withMetadata } from '../../kube/objects/metadata.ts';
import type { Notice } from '../../kube/objects/notice.ts';
import { isRestored } from '../../kube/objects/restore.ts';
import type { Write } from '../../kube/objects/write.ts';
import { stringAt } from '../../kube/values/fields.ts';
import {
  type Assessment,
  CURRENT,
  earliest,
  lastWrittenAt,
  type Plan,
  problem,
  type Problem,
  holdAdvice,
  resumeCommand,
  type Status,
} from '../../runtime/plan.ts';
import { type Stop, stopOn } from '../../runtime/stops/stop-plan.ts';
import { planKept } from '../keep-plan.ts';
import { annotationProblems } from '../slips.ts';
import { currentVersion, type Family, heldAt, wantedVersion } from './family.ts';
import { versionHistory } from './history-plan.ts';
import { asksForVersions, retentionOf, schemeFault, schemeOf } from './opt-in.ts';
import { restoredAt, surplusVersions } from './retention.ts';
import { nextVersionName, type Scheme } from './scheme.ts';
import {
  HELD,
  HIGHEST_SEQUENCE,
  newVersion,
  RELEASED_SEQUENCE,
  SEQUENCE,
  SUPERSEDED_AT,
  type Version,
} from './version.ts';

export interface ObservedFamily extends Family {
  namespace?: KubeObject;
  /** Names that a new version must be numbered above, beyond those of its siblings. */
  taken: string[];
  /** Read only when something could be pruned. Undefined never means "unused". */
  inUse?: ReadonlySet<string>;
  /** Why the names in use are not all known. */
  unreadable?: string;
  now: number;
  graceMs: number;
  /** The user whose write to the source the feed has told of. */
  heard?: Authorship;
}

/**
 * A restore into a Namespace that still exists shows only in its objects. Until the source and its current version are
 * both there, a version that we made or marked could take the place of the backup's.
 */
function awaitedRestore({ key, source, versions, graceMs, now }: ObservedFamily): Stop | undefined {
  const isWhole = source && (!schemeOf(source) || versions.some(({ supersededAt }) => !supersededAt));
  if (isWhole) return undefined;
  const objects = [source ?? [], versions.map(({ object }) => object)].flat();
  const last = objects.reduce((time, object) => Math.max(time, restoredAt(object)), 0);
  const until = last + graceMs;
  if (last === 0 || until <= now) return undefined;
  return {
    state: 'behind',
    reason: 'Restoring',
    until,
    message: `${key.name} comes from a backup, so the rest of it is awaited until ${timestamp(until)}`,
    fix: 'restore it along with its versions, or wait',
  };
}

function stopOf(observed: ObservedFamily): Stop | undefined {
  return stopOn({ ...observed, objects: [observed.source] }) ?? awaitedRestore(observed);
}

/** Whether the family is to be left exactly as it is. */
function isStopped(observed: ObservedFamily): boolean {
  return !observed.namespace || isTerminating(observed.namespace) || stopOf(observed) !== undefined;
}

export function nextName(
  { key, versions, taken }: Pick<ObservedFamily, 'key' | 'versions' | 'taken'>,
  scheme: Scheme,
): string {
  return nextVersionName(key.name, scheme, [...versions.map(({ name }) => name), ...taken]);
}

function problemsOf(family: Family): Problem[] {
  const { source } = family;
  if (!source) return [];
  const scheme = schemeOf(source);
  const held = scheme && !wantedVersion(family) ? heldAt(family) : undefined;
  const [newest] = family.versions;
  return [
    newest?.sequence === HIGHEST_SEQUENCE && {
      message: `the label ${SEQUENCE} of ${newest.name} is so high that no version can follow it`,
      fix: 'lower it',
    },
    schemeFault(source),
    scheme && retentionOf(source, scheme).fault,
    held && {
      message: `annotation ${HOLD} names ${held}, which is not one of its versions`,
      fix: `run "${resumeCommand(source)}"`,
    },
  ].flatMap((fault) => (fault ? problem(source, 'BadAnnotation', fault) : []));
}

/** A token Secret is filled in a moment after it is made; an immutable version could never be. */
function awaitsContent(source: KubeObject): boolean {
  return source.type === 'kubernetes.io/service-account-token' && !stringAt(source, ['data', 'token']);
}

/** The one write that gives the source a current version, if it lacks one. */
export function planCurrent(observed: ObservedFamily): Write[] {
  const { key: resource, source, versions } = observed;
  const scheme = schemeOf(source);
  if (!source || !scheme || isStopped(observed) || currentVersion(observed)) return [];
  const sequence = (versions[0]?.sequence ?? 0) + 1;
  if (sequence > HIGHEST_SEQUENCE) return [];
  const wanted = wantedVersion(observed);
  if (wanted) {
    const released =
      heldAt(observed) && (annotation(wanted.object, RELEASED_SEQUENCE) ?? String(wanted.sequence));
    const history = versionHistory(observed, source, { ...wanted, sequence });
    const annotations = {
      [SUPERSEDED_AT]: undefined,
      [RELEASED_SEQUENCE]: released,
      [HELD]: released && 'true',
      ...history,
    };
    const changes = { labels: { [SEQUENCE]: String(sequence) }, annotations };
    const summary = heldAt(observed) ? `held at ${wanted.name}` : `${wanted.name} is current again`;
    const announce: Notice = { object: source, reason: 'VersionRestored', message: summary };
    const desired = withMetadata(wanted.object, changes);
    return [
      { verb: 'patch', resource, object: wanted.object, desired, summary, announce, onBehalfOf: source },
    ];
  }
  if (heldAt(observed) || awaitsContent(source)) return [];
  const name = nextName(observed, scheme);
  const announce: Notice = { object: source, reason: 'VersionCreated', message: `made ${name}` };
  const annotations = versionHistory(observed, source, { name, sequence });
  const labels = { [CONTENT_DIGEST]: digestLabel(placeholder(source.kind, { name }), contentOf(source)) };
  const object = withMetadata(newVersion(source, name, sequence), { labels, annotations });
  return [
    {
      verb: 'create',
      resource,
      object,
      summary: `new content of ${resource.name}`,
      announce,
      onBehalfOf: source,
    },
  ];
}

/** Whether it is beyond doubt which versions are superseded. */
export function isTidyable(observed: ObservedFamily): boolean {
  const { source } = observed;
  if (isStopped(observed) || (source && schemeFault(source))) return false;
  return !schemeOf(source) || currentVersion(observed) !== undefined;
}

function planTidying(observed: ObservedFamily): Pick<Plan, 'writes' | 'requeueAt'> {
  const { key, source, versions, inUse, now, graceMs } = observed;
  const current = currentVersion(observed);
  const supersede = ({ object }: Version): Write => {
    const desired = withMetadata(object, { annotations: { [SUPERSEDED_AT]: new Date(now).toISOString() } });
    return { verb: 'patch', resource: key, object, desired, summary: 'superseded', onBehalfOf: source };
  };
  const prune = ({ object, name }: Version): Write => {
    const announce: Notice | undefined = source && {
      object: source,
      reason: 'VersionPruned',
      message: `pruned ${name}, which nothing uses`,
    };
    return {
      verb: 'delete',
      resource: key,
      object,
      summary: 'nothing uses it',
      announce,
      onBehalfOf: source,
    };
  };
  const surplus = surplusVersions(observed, now, graceMs);
  const waits = surplus.map(({ waitMs }) => waitMs).filter((waitMs) => waitMs > 0);
  return {
    writes: [
      ...versions
        .filter((version) => version !== current && version.supersededAt === undefined)
        // Its source may be still to come, and a new sequence would end every undo.
        .filter(({ object }) => source !== undefined || !isRestored(object))
        .map(supersede),
      ...surplus
        .filter(({ version, waitMs }) => waitMs === 0 && inUse?.has(version.name) === false)
        .map(({ version }) => prune(version)),
    ],
    requeueAt: earliest(waits.map((waitMs) => now + waitMs)),
  };
}

/** Of the version that the source has, or is due to get. */
function versionStatus(
  observed: ObservedFamily,
  source: KubeObject,
  own: Assessment,
  write?: Write,
): Status[] {
  const scheme = schemeOf(source);
  if (!scheme) return [];
  const [wanted, stop] = [wantedVersion(observed), stopOf(observed)];
  const object =
    wanted?.object ??
    placeholder(source.kind, { ...observed.key, name: heldAt(observed) ?? nextName(observed, scheme) });
  const node = {
    object,
    role: 'version',
    parent: identify(source),
    changedAt: lastWrittenAt([source]),
  } as const;
  if (currentVersion(observed))
    return [{ ...node, ...(heldAt(observed) ? { state: 'held', reason: 'Held' } : CURRENT) }];
  if (stop?.reason === 'Restoring') return [{ ...node, ...stop }];
  const message = wanted ? 'it is not marked as the current one yet' : 'it has not been made yet';
  const state = own.state === 'blocked' && !write ? 'blocked' : 'behind';
  return [{ ...node, state, reason: 'AwaitingVersion', message, write }];
}

function statusesOf(observed: ObservedFamily, write: Write | undefined): Status[] {
  const { source } = observed;
  if (!source || !asksForVersions(source)) return [];
  const [held, stop] = [heldAt(observed), stopOf(observed)];
  const faults = stop?.reason === 'Paused' ? [stop] : isStopped(observed) ? [] : problemsOf(observed);
  const state: Assessment = held
    ? { state: 'held', reason: 'Held', message: `it was rolled back to ${held}`, fix: holdAdvice(source) }
    : CURRENT;
  const [own = state, ...more] = faults;
  return [
    ...[own, ...more].map((one): Status => ({ ...one, object: source, role: 'source' })),
    ...versionStatus(observed, source, own, write),
  ];
}

function unreadableProblem({ source, unreadable }: ObservedFamily): Problem[] {
  const fault = {
    message: `no version is pruned, since not all that could use one can be read: ${unreadable ?? ''}`,
    fix: 'grant the list, or mend its API service',
  };
  return source && unreadable !== undefined ? [problem(source, 'Unreadable', fault)] : [];
}

/** First a current version; only then, in a later round, marking and pruning of the others. */
export function planVersions(observed: ObservedFamily): Plan {
  const writes = planCurrent(observed);
  const rest = isTidyable(observed) ? planTidying(observed) : { writes };
  return {
    // One with no uid stands in for a ReplicatedConfigMap.
    statuses: [
      ...(observed.source?.metadata.uid ? annotationProblems(observed.source) : []),
      ...statusesOf(observed, writes[0]),
      ...unreadableProblem(observed),
    ],
    requeueAt: stopOf(observed)?.until,
    failures: observed.unreadable === undefined ? undefined : [observed.unreadable],
    ...rest,
    writes: [...planKept(observed.key, observed.source), ...rest.writes],
  };
}
