import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import {
  CRON_JOBS,
  DAEMON_SETS,
  DEPLOYMENTS,
  identifies,
  STATEFUL_SETS,
} from '../../kube/objects/resources.ts';
import { parseDuration } from '../../kube/values/duration.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { compileRegex } from '../../kube/values/regex.ts';
import { parseFlag } from '../../kube/values/text.ts';
import type { Artifact } from '../../sources/artifacts/artifact.ts';
import { containerOf, matchesOn } from '../../sources/artifacts/claims.ts';
import { BIND } from '../../workloads/marks.ts';
import { type Image, parseImage } from '../../workloads/references/image.ts';
import { imageReferences, type Reference } from '../../workloads/references/references.ts';
import { type KeelPolicy, readKeelPolicy } from './policy.ts';

const POLICY_KEYS = ['keel.sh/policy', 'keel.observer/policy'];
const NAMED_SCHEDULES = new Map([
  ['@hourly', '1h'],
  ['@daily', '24h'],
  ['@midnight', '24h'],
  ['@weekly', '168h'],
]);
/** They move no image, so the policy is followed without them. */
const ONLY_INFORM = ['keel.sh/notify', 'keel.sh/releaseNotes'];

/** The kinds that Keel updates. */
export const KEEL_KINDS = [DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, CRON_JOBS];

/** What Keel's annotations and labels ask of one workload. */
export interface KeelSettings {
  policy: KeelPolicy;
  /** Undefined: only pushes move it. */
  pollMs?: number;
  pullSecret?: string;
  fields: KeelField[];
  /** What is asked for and not done. */
  ignored: string[];
}

export interface KeelField extends Reference {
  image: Image;
  tag: string;
}

function policyIn(entries: Record<string, string> = {}): string | undefined {
  return POLICY_KEYS.map((key) => entries[key])
    .find((value) => value !== undefined)
    ?.trim();
}

export function hasKeelPolicy({ metadata }: KubeObject): boolean {
  return (policyIn(metadata.annotations) ?? policyIn(metadata.labels)) !== undefined;
}

/** Keel finds some of its keys whatever their case. */
function valuesOf({ metadata }: KubeObject, key: string): string[] {
  return [metadata.annotations, metadata.labels].flatMap((entries) =>
    Object.entries(entries ?? {}).flatMap(([name, value]) =>
      name.toLowerCase() === key.toLowerCase() ? value.trim() : [],
    ),
  );
}

function pollInterval(workload: KubeObject): number | undefined {
  if (valuesOf(workload, 'keel.sh/trigger')[0] !== 'poll') return undefined;
  const schedule = annotation(workload, 'keel.sh/pollSchedule') || '@every 1m';
  const interval = parseDuration(NAMED_SCHEDULES.get(schedule) ?? /^@every (.*)$/.exec(schedule)?.[1] ?? '');
  if (interval !== undefined) return Math.max(interval, 1000);
  throw new InputError(
    `keel.sh/pollSchedule: "${schedule.slice(0, 60)}" is not honoured`,
    'write one like "@every 5m"',
  );
}

/** A digest is a pin, and a field that follows an Artifact is the Artifact's. */
function monitoredFields(workload: KubeObject, artifacts: Artifact[]): KeelField[] {
  const [names = ''] = valuesOf(workload, 'keel.sh/monitorContainers');
  const expression = compileRegex(names);
  if (!expression)
    throw new InputError('keel.sh/monitorContainers is not a regular expression', 'correct it');
  const lists = [
    'containers',
    ...(annotation(workload, 'keel.sh/initContainers') === 'true' ? ['initContainers'] : []),
    ...(valuesOf(workload, 'keel.sh/imageVolumes')[0] === 'true' ? ['volumes'] : []),
  ];
  const claimed = matchesOn(workload, artifacts).flatMap(({ fields, ahead }) =>
    [...fields, ...ahead].map(({ path }) => path.join()),
  );
  return imageReferences(workload)
    .filter(({ path }) => lists.some((list) => path.includes(list)) && !claimed.includes(path.join()))
    .filter((field) => expression.matcher(containerOf(workload, field)).find())
    .flatMap((field) => {
      const image = parseImage(field.value);
      return image && !image.digest ? { ...field, image, tag: image.tag ?? 'latest' } : [];
    });
}

/** Undefined if Keel would leave it alone, or `bind` is off. Throws an InputError if it asks for a safeguard that we lack. */
export function readKeelSettings(workload: KubeObject, artifacts: Artifact[]): KeelSettings | undefined {
  const { annotations, labels } = workload.metadata;
  const mode = annotation(workload, BIND)?.toLowerCase() ?? 'reference';
  if (!['reference', 'restart'].includes(mode) || !KEEL_KINDS.some((kind) => identifies(workload, kind)))
    return undefined;
  // Keel reads a policy's options from where it found the policy.
  const own = (policyIn(annotations) === undefined ? labels : annotations) ?? {};
  const policy = readKeelPolicy(policyIn(own) ?? '', {
    matchTag: parseFlag(own['keel.sh/matchTag'] ?? own['keel.sh/match-tag'] ?? '') === true,
    matchPreRelease: parseFlag(own['keel.sh/matchPreRelease'] ?? '') !== false,
  });
  if (!policy) return undefined;
  if (valuesOf(workload, 'keel.sh/approvals').some((count) => count !== '0'))
    throw new InputError(
      'keel.sh/approvals is not honoured',
      'use an Artifact, with a RolloutPolicy that asks for approval',
    );
  return {
    policy,
    pollMs: pollInterval(workload),
    pullSecret: valuesOf(workload, 'keel.sh/imagePullSecret').find((name) =>
      /^[a-z0-9][a-z0-9.-]*$/.test(name),
    ),
    fields: monitoredFields(workload, artifacts),
    ignored: ONLY_INFORM.filter((key) => valuesOf(workload, key).length > 0),
  };
}
