// The one question under `restart`: would these pods get other content if they started now?
import { type Content, contentOf, withData } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { label } from '../../kube/objects/metadata.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import { digest } from '../../kube/values/digest.ts';
import { type Path, stringsAt, valueAt } from '../../kube/values/fields.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { isMarkName, labelFor, SEEN_LABEL, SEEN_TEMPLATE } from '../../workloads/marks.ts';
import { BIND_MANAGER } from '../plans/hand-back.ts';
import type { BindingInputs, Seen } from './decision.ts';

const ABSENT = 'absent';

export const portableLabel = (id: string): string => labelFor(SEEN_LABEL, `${id} portable`);

/** Without our own marks, so that our restart is not taken for another's rollout. */
export function templateDigest(workload: KubeObject): string {
  const at = podTemplatePath(workload) ?? [];
  const annotations = Object.entries(stringsAt(workload, [...at, 'metadata', 'annotations'])).filter(
    ([name]) => !isMarkName(name),
  );
  return digest(
    [valueAt(workload, [...at, 'spec']), valueAt(workload, [...at, 'metadata', 'labels']), annotations],
    12,
  );
}

/** When a manager that owns one of these fields last wrote anything; at the earliest, the object's creation. */
function lastWrite({ metadata }: KubeObject, paths: Path[]): number {
  const owners = (metadata.managedFields ?? []).filter(
    ({ manager, fieldsV1 }) =>
      manager !== BIND_MANAGER &&
      paths.some((path) =>
        valueAt(
          fieldsV1,
          path.map((step) => `f:${step}`),
        ),
      ),
  );
  return Math.max(
    ...[metadata.creationTimestamp, ...owners.map(({ time }) => time)].map(
      (time) => Date.parse(time ?? '') || 0,
    ),
  );
}

const templateTime = (workload: KubeObject): number => lastWrite(workload, [podTemplatePath(workload) ?? []]);

/** The template has changed since our last reconcile, and not before the config did: as in one `helm upgrade`. */
function cameWithRollout(workload: KubeObject, source: KubeObject | undefined): boolean {
  const before = label(workload, SEEN_TEMPLATE);
  if (!source || before === undefined || before === templateDigest(workload)) return false;
  return templateTime(workload) >= lastWrite(source, [['data'], ['binaryData']]);
}

function startedWithout(
  workload: KubeObject,
  source: KubeObject | undefined,
  recentSince = Infinity,
): boolean {
  const madeAt = Date.parse(source?.metadata.creationTimestamp ?? '');
  return Boolean(workload.metadata.uid) && madeAt > Math.max(recentSince, templateTime(workload));
}

const isSame = (one?: string, other?: string): boolean => one !== undefined && one === other;

export interface Reading {
  id: string;
  /** Undefined if it does not exist. */
  source?: KubeObject;
  /** Undefined: the whole object. */
  keys?: string[];
  /** Whether the pods start without it. */
  isOptional: boolean;
  /** What its Pods are due, if a rollout or a hold makes that something else than the source has. */
  due?: Content;
}

/** A Secret's digests are salted with the uids of Secrets, which we never show to those who may not read them. */
export function see(
  workload: KubeObject,
  { id, source, keys, isOptional, due }: Reading,
  { clusterSalt, recentSince }: BindingInputs,
): Seen {
  const isSecret = source?.kind === SECRETS.kind;
  const salted = (salt: string | undefined): string =>
    source ? digest([salt, contentOf(due ? withData(source, due) : source, keys)], 12) : ABSENT;
  const [read, content] = [digest(keys, 6), salted(isSecret ? source.metadata.uid : undefined)];
  const [lastRead, lastContent] = label(workload, labelFor(SEEN_LABEL, id))?.split('.') ?? [];
  const lastPortable = label(workload, portableLabel(id));
  const portable =
    isSecret && clusterSalt
      ? salted(`${clusterSalt} ${workload.metadata.namespace ?? ''} ${id}`)
      : content === lastContent
        ? lastPortable
        : undefined;
  const value = `${read}.${content}`;
  // First sight is a baseline, unless the pods have just started without it.
  if (lastRead === undefined)
    return { value, portable, changed: isOptional && startedWithout(workload, source, recentSince) };
  // A change of the keys that it reads has rolled the pods by itself.
  const differs = lastRead === read && lastContent !== content && !isSame(portable, lastPortable);
  return { value, portable, changed: differs && (due !== undefined || !cameWithRollout(workload, source)) };
}

/** The baseline as it is, for a workload that must not restart yet. */
export function lastSeen(workload: KubeObject, id: string): Seen | undefined {
  const value = label(workload, labelFor(SEEN_LABEL, id));
  return value === undefined
    ? undefined
    : { value, changed: false, portable: label(workload, portableLabel(id)) };
}
