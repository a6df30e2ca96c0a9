import { BIND_MANAGER } from '../../shared/binding/plans/hand-back.ts';
import { restartMarks } from '../../shared/compat/reloader.ts';
import type { ChangeDetail } from '../../shared/events/change.ts';
import { authoredState, namespaceStops, whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { managersOf } from '../../shared/kube/objects/field-owners.ts';
import { formatResource, type ResourceId } from '../../shared/kube/objects/key.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import {
  annotation,
  asksForStages,
  HOLD,
  isPaused,
  label,
  ROLLOUT,
} from '../../shared/kube/objects/metadata.ts';
import { ARTIFACTS, configResources, STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import { digest } from '../../shared/kube/values/digest.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { GROUP_VALUE } from '../../shared/sources/stages/group.ts';
import { AWAITS_ADMISSION } from '../../shared/sources/stages/staging.ts';
import { asksForVersions } from '../../shared/sources/versions/opt-in.ts';
import { VERSIONING_ANNOTATIONS } from '../../shared/sources/versions/scheme.ts';
import { readVersion } from '../../shared/sources/versions/version.ts';
import { referrerResources } from '../../shared/workloads/kinds.ts';
import { labelFor, RESTARTS, ROLLED_AT, SEEN_LABEL, sourceId } from '../../shared/workloads/marks.ts';

/** What the forwarder has seen in a namespace. It only grows, which errs towards more work and never less. */
interface Seen {
  kinds: Set<string>;
  /** Plain config matters only where a workload restarts for it, and our label on that workload tells. */
  restarts: boolean;
  /** The labels in which workloads keep what they last saw of a source. */
  baselines: Set<string>;
}

/** Of plain config that no workload has a baseline for. Its content is nobody's concern, as with a leader's record. */
const UNFOLLOWED = 'unfollowed';

function configFingerprint(
  object: KubeObject,
  seen: Seen | undefined,
  { compat }: Config,
): string | undefined {
  const version = readVersion(object);
  if (version) return String(version.sequence);
  const { name, uid, resourceVersion, annotations = {} } = object.metadata;
  if (seen?.baselines.has(labelFor(SEEN_LABEL, sourceId(object.kind, name)))) return resourceVersion;
  if (!asksForVersions(object)) {
    const switches = Object.entries(annotations).filter(([key]) => restartMarks(compat).includes(key));
    if (isPaused(object) || switches.length > 0) return digest([isPaused(object), switches]);
    return seen?.restarts ? UNFOLLOWED : undefined;
  }
  // New content is heard of through its version. A held source makes none, and a staged one may go back to an old one.
  if (annotations[HOLD] || asksForStages(object) || seen?.restarts) return resourceVersion;
  return digest([
    uid,
    isPaused(object),
    [...VERSIONING_ANNOTATIONS, ROLLOUT, AWAITS_ADMISSION, GROUP_VALUE].map((key) => annotations[key]),
  ]);
}

/** Not its status, nor the revision that the Deployment controller writes. */
function referrerFingerprint({ metadata }: KubeObject): string {
  const { generation, resourceVersion, labels, annotations, ownerReferences } = metadata;
  return digest([
    generation ?? resourceVersion,
    labels,
    { ...annotations, 'deployment.kubernetes.io/revision': '' },
    ownerReferences,
  ]);
}

interface ReferrerMemory {
  uid?: string;
  fingerprint: string;
  baselines: [string, string][];
  rolledAt?: string;
  /** Whether the last write of that time was ours. */
  weRolled: boolean;
}

/** Our own roll needs no event: that reconcile goes round again. A new baseline does, since its source was filtered out until now. */
function isEcho(before?: ReferrerMemory, after?: ReferrerMemory): boolean {
  if (!before || !after?.weRolled || before.uid !== after.uid || before.rolledAt === after.rolledAt)
    return false;
  const known = new Set(before.baselines.map(([name]) => name));
  return after.baselines.every(([name]) => known.has(name));
}

function noticeReferrer(
  verb: string,
  before?: ReferrerMemory,
  after?: ReferrerMemory,
): ChangeDetail | undefined {
  if (verb !== 'delete' && (before?.fingerprint === after?.fingerprint || isEcho(before, after)))
    return undefined;
  const lostAll = before?.baselines.length && before.uid === after?.uid && after?.baselines.length === 0;
  return lostAll ? { droppedLabels: Object.fromEntries(before.baselines) } : {};
}

export function workloadPredicates(config: Config): Predicate[] {
  const namespaces = new Map<string | undefined, Seen>();
  const inReferrers = (resource: ResourceId): Predicate<ReferrerMemory> => ({
    resource,
    notice: noticeReferrer,
    remember(object) {
      const seen = namespaces.get(object.metadata.namespace) ?? {
        kinds: new Set(),
        restarts: false,
        baselines: new Set(),
      };
      namespaces.set(object.metadata.namespace, seen);
      seen.kinds.add(formatResource(resource));
      seen.restarts ||= label(object, RESTARTS) !== undefined;
      const baselines = Object.entries(object.metadata.labels ?? {}).filter(([name]) =>
        name.startsWith(SEEN_LABEL),
      );
      if (seen.restarts) for (const [name] of baselines) seen.baselines.add(name);
      return {
        uid: object.metadata.uid,
        fingerprint: referrerFingerprint(object),
        baselines,
        rolledAt: annotation(object, ROLLED_AT),
        weRolled: managersOf(object, ['metadata', 'annotations', ROLLED_AT]).includes(BIND_MANAGER),
      };
    },
  });
  const inConfig = (resource: ResourceId): Predicate<{ namespace?: string; fingerprint: string }> => ({
    resource,
    remember(object) {
      const { namespace } = object.metadata;
      const fingerprint = configFingerprint(object, namespaces.get(namespace), config);
      return fingerprint === undefined ? undefined : { namespace, fingerprint };
    },
    notice(verb, before, after) {
      const either = after ?? before;
      if (!either || (verb !== 'delete' && before?.fingerprint === after?.fingerprint)) return undefined;
      if (
        verb !== 'create' &&
        (before ?? either).fingerprint === UNFOLLOWED &&
        either.fingerprint === UNFOLLOWED
      )
        return undefined;
      return { referrers: [...(namespaces.get(either.namespace)?.kinds ?? [])] };
    },
  });
  return [
    ...referrerResources(config).map(inReferrers),
    ...configResources(config).map(inConfig),
    whenChanged(STAGED_ROLLOUTS, authoredState),
    whenChanged(ARTIFACTS, ({ metadata }) => metadata.resourceVersion),
    {
      ...namespaceStops,
      recall(key) {
        const seen = namespaces.get(key.namespace ?? key.name);
        return seen && { referrers: [...seen.kinds] };
      },
    },
  ];
}
