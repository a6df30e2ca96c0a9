import { isDeepStrictEqual } from 'node:util';
import { sameContent } from '../../kube/objects/content.ts';
import { groupOf, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, label } from '../../kube/objects/metadata.ts';
import { isPlainObject, listAt, setAt, stringAt, stringsAt, valueAt } from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import { KAPP, parseVersionName, requestedScheme } from '../../sources/versions/scheme.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { explicitRefsOf } from '../../workloads/references/explicit-refs.ts';
import { templatesOf } from '../input/annotations.ts';
import { isConfig } from '../input/manifest.ts';
import { EXPLICIT_VERSIONS } from '../render/artifact-matcher.ts';

export const KAPP_APP = 'kapp.k14s.io/app';
const KAPP_IDENTITY = 'kapp.k14s.io/identity';
const KAPP_ORIGINAL = 'kapp.k14s.io/original';
/** kapp puts these on each object and into its templates, and the first also into selectors. */
export const KAPP_LABELS = [KAPP_APP, 'kapp.k14s.io/association'];
/** What makes an object kapp's. */
export const KAPP_MARKS = [
  ...KAPP_LABELS.map((name) => ['metadata', 'labels', name]),
  ...[KAPP_IDENTITY, KAPP_ORIGINAL, `${KAPP_ORIGINAL}-diff-md5`].map((name) => [
    'metadata',
    'annotations',
    name,
  ]),
];

/** The label of the kapp app that applied this very object. A ReplicaSet only inherits the marks, with another's name. */
export function kappAppOf(object: KubeObject): string | undefined {
  const { namespace = '', name } = object.metadata;
  const identity = [namespace, groupOf(object.apiVersion), object.kind, name].join('/');
  return annotation(object, KAPP_IDENTITY)?.split(';')[1] === identity ? label(object, KAPP_APP) : undefined;
}

export function withoutKappMarks(object: KubeObject): KubeObject {
  const copy = { ...object, metadata: structuredClone(object.metadata) };
  for (const path of KAPP_MARKS) setAt(copy, path, undefined);
  return copy;
}

/** The name in the manifest that kapp made this version from. */
export function kappVersionOf(object: KubeObject): string | undefined {
  const parsed = parseVersionName(object.metadata.name);
  const isVersion = kappAppOf(object) && requestedScheme(object) === KAPP && parsed?.scheme === KAPP;
  return isVersion ? parsed.stem : undefined;
}

function holds(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part))
    return (
      listAt(whole, []).length === part.length && part.every((item, at) => holds(valueAt(whole, [at]), item))
    );
  if (!isPlainObject(part)) return part === null || whole === part;
  return Object.entries(part).every(([name, inner]) => holds(valueAt(whole, [name]), inner));
}

/** Whether kapp made this version from such a manifest. Its own copy of that manifest says so best. */
export function isKappVersionFor(live: KubeObject, manifest: KubeObject): boolean {
  if (isConfig(live)) return sameContent(live, manifest);
  const original = parseJson(annotation(live, KAPP_ORIGINAL) ?? '');
  const body = { ...withKappLabelsOf(live, manifest), metadata: null, status: null };
  if (!isPlainObject(original)) return holds(live, body);
  return holds(original, body) && holds(body, { ...original, metadata: null, status: null });
}

const SELECTOR = ['spec', 'selector'];

/** A selector cannot change, and a template that lost kapp's labels would restart its pods. */
function withKappLabelsOf(live: KubeObject, desired: KubeObject): KubeObject {
  const { [KAPP_APP]: scope, ...selected } = stringsAt(live, SELECTOR);
  // A Service that is to select other pods starts afresh.
  const selectors = [
    ...(scope && isDeepStrictEqual(selected, valueAt(desired, SELECTOR)) ? [SELECTOR] : []),
    ...(valueAt(desired, SELECTOR) ? [[...SELECTOR, 'matchLabels']] : []),
  ];
  const kept = [...selectors, ...templatesOf(desired).map((path) => [...path, 'metadata', 'labels'])]
    .flatMap((path) => KAPP_LABELS.map((name) => [...path, name]))
    .filter((path) => stringAt(live, path) !== undefined);
  const copy = kept.length > 0 ? structuredClone(desired) : desired;
  for (const path of kept) setAt(copy, path, stringAt(live, path));
  return copy;
}

/** kapp rolls no pods for an explicit ref, so our mark for that comes only with the next version. */
function withoutNeedlessRoll(live: KubeObject, desired: KubeObject): KubeObject {
  const path = [...(podTemplatePath(desired) ?? []), 'metadata', 'annotations', EXPLICIT_VERSIONS];
  if (valueAt(desired, path) === undefined || valueAt(live, path) !== undefined) return desired;
  if (!isDeepStrictEqual(explicitRefsOf(live).refs, explicitRefsOf(desired).refs)) return desired;
  const copy = structuredClone(desired);
  setAt(copy, path, undefined);
  return copy;
}

/** The manifest as it must be for the pods that kapp started to stay. */
export function continuing(live: KubeObject, desired: KubeObject): KubeObject {
  return withoutNeedlessRoll(live, withKappLabelsOf(live, desired));
}

/** A Service that keeps kapp's label in its selector must still find the pods of a workload that is new to it. */
export function withLabelForServices(
  desired: KubeObject,
  live: KubeObject | undefined,
  services: KubeObject[],
): KubeObject {
  const template = podTemplatePath(desired);
  if (!template) return desired;
  const path = [...template, 'metadata', 'labels'];
  const [scope] = services.flatMap((service) => {
    const { [KAPP_APP]: value, ...selected } = stringsAt(service, SELECTOR);
    const selects = (object?: KubeObject): boolean => holds(valueAt(object, path), selected);
    const isNear = service.metadata.namespace === desired.metadata.namespace;
    return value && isNear && selects(desired) && !selects(live) ? value : [];
  });
  if (!scope) return desired;
  const copy = structuredClone(desired);
  setAt(copy, [...path, KAPP_APP], scope);
  return copy;
}
