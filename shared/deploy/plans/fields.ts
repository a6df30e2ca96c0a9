// Server-side apply removes a field only if we alone own it. These plans find the fields for which that is not enough.
import { isDeepStrictEqual } from 'node:util';
import { leavesOf } from '../../kube/objects/field-owners.ts';
import { describeObject, type KubeObject, type ManagedFields } from '../../kube/objects/kube-object.ts';
import {
  formatPath,
  isPlainObject,
  listAt,
  setAt,
  stringAt,
  valueAt,
  type Path,
} from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import { strategyOf } from '../input/annotations.ts';
import { KAPP_LABELS, KAPP_MARKS } from '../kapp/marks.ts';

export const DEPLOY_MANAGER = 'kube-ripple-deploy';

/** One field of a live object. */
export interface Field {
  /** As managedFields spells the way to it. */
  steps: string[];
  path: Path;
}

/** Maps whose entries have nothing to do with each other. Any other map goes as a whole, its defaults with it. */
const COLLECTIONS = new Set('metadata labels annotations data binaryData spec'.split(' '));

/** What the API server or a well-known controller fills in. Whoever made the object is recorded as its owner. */
const FILLED_IN = new Set(
  `replicas strategy updateStrategy rollingUpdate maxSurge maxUnavailable partition revisionHistoryLimit type
  progressDeadlineSeconds podManagementPolicy persistentVolumeClaimRetentionPolicy dnsPolicy restartPolicy schedulerName
  terminationGracePeriodSeconds serviceAccount enableServiceLinks imagePullPolicy terminationMessagePath protocol scheme
  terminationMessagePolicy defaultMode apiVersion divisor failureThreshold successThreshold periodSeconds timeoutSeconds
  path service backoffLimit completions parallelism completionMode suspend manualSelector podReplacementPolicy
  concurrencyPolicy failedJobsHistoryLimit successfulJobsHistoryLimit sessionAffinity internalTrafficPolicy targetPort
  externalTrafficPolicy allocateLoadBalancerNodePorts volumeMode conversion listKind singular caBundle port matchPolicy
  failurePolicy reinvocationPolicy policyTypes minReplicas preemptionPolicy expirationSeconds
  kubectl.kubernetes.io/restartedAt`.split(/\s+/),
);

/** Defaults that the API server refuses once their neighbour `type` has this value. */
const OUTDATED_DEFAULTS = [
  { kind: 'Deployment', field: 'strategy', type: 'Recreate' },
  { kind: 'StatefulSet', field: 'updateStrategy', type: 'OnDelete' },
];

/** A manifest may leave out a part of a key that has a default, such as a port's protocol. */
function positionOf(step: string, list: unknown): number {
  const wanted = parseJson(step.slice(2));
  return listAt(list, []).findIndex((item) =>
    step.startsWith('k:') && isPlainObject(wanted)
      ? Object.entries(wanted).every(
          ([name, value]) => (valueAt(item, [name]) ?? (name === 'protocol' ? 'TCP' : value)) === value,
        )
      : isDeepStrictEqual(item, wanted),
  );
}

/** The outermost fields of `tree` that `live` has and `desired` lacks. */
function lacking(tree: unknown, live: unknown, desired: unknown, at: Field): Field[] {
  return Object.entries(isPlainObject(tree) ? tree : {}).flatMap(([step, inner]) => {
    const stepIn = (value: unknown): string | number =>
      step.startsWith('f:') ? step.slice(2) : positionOf(step, value);
    const [has, wants] = [valueAt(live, [stepIn(live)]), valueAt(desired, [stepIn(desired)])];
    if (step === '.' || has === undefined || has === null) return [];
    const field = { steps: [...at.steps, step], path: [...at.path, stepIn(live)] };
    const isCollection = COLLECTIONS.has(step.slice(2)) || (Array.isArray(has) && leavesOf(inner).length > 0);
    return (wants ?? undefined) !== undefined || isCollection ? lacking(inner, has, wants, field) : [field];
  });
}

/** An autoscaler writes through a subresource, so what it owns is never touched. */
function entriesOf(live: KubeObject, ours: boolean): ManagedFields[] {
  return (live.metadata.managedFields ?? []).filter(
    ({ manager, subresource }) => !subresource && (manager === DEPLOY_MANAGER) === ours,
  );
}

function leftOut(entry: ManagedFields, live: KubeObject, desired: KubeObject): Field[] {
  return lacking(entry.fieldsV1, live, desired, { steps: [], path: [] });
}

function isAuthored(live: KubeObject, { path }: Field): boolean {
  const [value, last] = [valueAt(live, path), String(path.at(-1))];
  if (path[0] === 'status' || (isPlainObject(value) && Object.keys(value).length === 0)) return false;
  if (path[0] === 'metadata') return ['labels', 'annotations'].includes(String(path[1]));
  return COLLECTIONS.has(String(path[0])) && path[0] !== 'spec' ? true : !FILLED_IN.has(last);
}

function named(path: string[]): Field {
  return { steps: path.map((name) => `f:${name}`), path };
}

/** What an earlier manifest of ours had, and a tool that came before us still holds on to. */
function dropped(live: KubeObject, desired: KubeObject): Field[] {
  const others = entriesOf(live, false);
  const isShared = (leaf: string[]): boolean =>
    others.some(({ fieldsV1 }) => isDeepStrictEqual(valueAt(fieldsV1, leaf), {}));
  return entriesOf(live, true).flatMap((entry) =>
    leftOut(entry, live, desired).filter((field) =>
      entry.operation === 'Apply'
        ? leavesOf(valueAt(entry.fieldsV1, field.steps), field.steps).some(isShared)
        : isAuthored(live, field),
    ),
  );
}

/** What others have set, by manager, and the manifest does not mention. Defaults do not count. */
function foreign(live: KubeObject, desired: KubeObject): (Field & { manager: string })[] {
  return entriesOf(live, false)
    .filter(({ manager }) => manager !== 'kube-controller-manager')
    .flatMap((entry) =>
      leftOut(entry, live, desired).map((field) => ({ ...field, manager: entry.manager ?? 'another tool' })),
    )
    .filter((field) => isAuthored(live, field) && !KAPP_LABELS.includes(String(field.path.at(-1))));
}

/** The fields that must go from `live`, though applying `desired` would leave them. */
export function fieldsToRemove(live: KubeObject, desired: KubeObject): Field[] {
  const outdated = OUTDATED_DEFAULTS.filter(
    ({ kind, field, type }) => desired.kind === kind && stringAt(desired, ['spec', field, 'type']) === type,
  ).map(({ field }) => ['spec', field, 'rollingUpdate']);
  const unwanted = [...outdated, ...KAPP_MARKS].filter(
    (path) => valueAt(live, path) !== undefined && (valueAt(desired, path) ?? undefined) === undefined,
  );
  const overwritten = strategyOf(desired).update === 'overwrite' ? foreign(live, desired) : [];
  return [...unwanted.map(named), ...dropped(live, desired), ...overwritten];
}

/** A copy without these fields. List items are found by their keys, since positions differ between copies. */
export function withoutFields(object: KubeObject, fields: Field[]): KubeObject {
  const copy = structuredClone(object);
  for (const { steps } of fields) {
    const path = steps.reduce<(string | number)[]>(
      (at, step) => [...at, step.startsWith('f:') ? step.slice(2) : positionOf(step, valueAt(copy, at))],
      [],
    );
    const [holder, last] = [valueAt(copy, path.slice(0, -1)), path.at(-1)];
    if (!Array.isArray(holder)) setAt(copy, path, undefined);
    else if (typeof last === 'number' && last >= 0) holder.splice(last, 1);
  }
  return copy;
}

/** An emptied map would read as a leaf, which claims the map itself. */
function disown(tree: unknown, [step = '', ...rest]: string[]): void {
  if (!isPlainObject(tree) || tree[step] === undefined) return;
  const had = leavesOf(tree[step]).length;
  if (rest.length > 0) disown(tree[step], rest);
  if (rest.length === 0 || (had > 0 && leavesOf(tree[step]).length === 0)) Reflect.deleteProperty(tree, step);
}

/** `live` with these fields recorded as ours alone. Our next apply then removes them, within the same rollout. */
export function withFieldsTaken(live: KubeObject, fields: Field[], apiVersion: string): KubeObject {
  const managedFields = structuredClone(live.metadata.managedFields ?? []);
  const applied = managedFields.find((one) => one.manager === DEPLOY_MANAGER && one.operation === 'Apply');
  const tree = isPlainObject(applied?.fieldsV1) ? applied.fieldsV1 : {};
  for (const { steps } of fields) {
    for (const entry of managedFields)
      if (entry !== applied && !entry.subresource) disown(entry.fieldsV1, steps);
    if (valueAt(tree, steps) === undefined) setAt(tree, steps, {});
  }
  const entry = { manager: DEPLOY_MANAGER, operation: 'Apply', apiVersion, fieldsType: 'FieldsV1' };
  if (!applied) managedFields.push({ ...entry, fieldsV1: tree });
  return { ...live, metadata: { ...live.metadata, managedFields } };
}

const MOST_LISTED = 8;

/** Names, and never a value. Labels and annotations of the object itself are everybody's, and go unmentioned. */
export function foreignFieldsWarning(live: KubeObject, desired: KubeObject): string[] {
  const going = [
    ...fieldsToRemove(live, desired),
    ...entriesOf(live, true).flatMap((one) => leftOut(one, live, desired)),
  ];
  const spell = ({ path }: Field): string =>
    formatPath(
      path.map(
        (step, index) =>
          (typeof step === 'number' && stringAt(live, [...path.slice(0, index + 1), 'name'])) || step,
      ),
    );
  const gone = new Set(going.map(spell));
  const staying = foreign(live, desired).filter((one) => one.path[0] !== 'metadata' && !gone.has(spell(one)));
  const names = [...new Set(staying.map((field) => `${spell(field)} (by ${field.manager})`))];
  if (names.length === 0) return [];
  const more = names.length > MOST_LISTED ? ` and ${names.length - MOST_LISTED} more` : '';
  return [
    `${describeObject(live)} keeps fields that its manifest lacks: ${names.slice(0, MOST_LISTED).join(', ')}${more}; add them to it, or remove them with kubectl`,
  ];
}
