import { restartMarks } from '../compat/reloader.ts';
import { TOOL_PREFIXES } from '../compat/replicators.ts';
import { allAnnotations } from '../kube/objects/kept.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { BODY_COPIES, OUR_PREFIX, readAnnotation } from '../kube/objects/metadata.ts';
import { ALPHABETS, parseGlobs } from '../kube/objects/name-patterns.ts';
import { parseList } from '../kube/values/text.ts';
import { VERSIONING_ANNOTATIONS } from '../sources/versions/scheme.ts';
import { REPLICATE_ANNOTATIONS, REPLICATE_LABELS } from './marks.ts';
import type { Compat } from './policy.ts';

/** With these, a deploy tool would take a copy for its own and prune it. */
const TRACKING_LABEL =
  /^(app\.kubernetes\.io\/(instance|managed-by)$|([^/]+\.)?(argoproj\.io|fluxcd\.io|helm\.sh|k14s\.io|spinnaker\.io|applyset\.kubernetes\.io)\/)/;

/** The entries that an allow list names. Those of deploy tools must be named in full. */
function allowedBy(list: string, entries: Record<string, string> = {}): Record<string, string> {
  const allowed = parseGlobs(list, ALPHABETS.label);
  const named = new Set(parseList(list));
  return Object.fromEntries(
    Object.entries(entries).filter(
      ([name]) =>
        !name.startsWith(OUR_PREFIX) && (TRACKING_LABEL.test(name) ? named.has(name) : allowed(name)),
    ),
  );
}

/** The source's labels that its allow list names. `byDefault` is the list if it has none. */
export function sharedLabels(source: KubeObject, byDefault = ''): Record<string, string> {
  const pick = (list: string): Record<string, string> => allowedBy(list, source.metadata.labels);
  return readAnnotation(source, REPLICATE_LABELS, pick) ?? pick(byDefault);
}

/** Those of versioning, and those that its allow list names. None that holds its body, or would make a copy a source. */
export function sharedAnnotations(source: KubeObject, compat: Compat): Record<string, string> {
  const annotations = allAnnotations(source);
  const always = [...VERSIONING_ANNOTATIONS, ...restartMarks(compat)];
  const listed = Object.entries(
    readAnnotation(source, REPLICATE_ANNOTATIONS, (list) => allowedBy(list, annotations)) ?? {},
  );
  const isSafe = (name: string): boolean =>
    ![...BODY_COPIES, ...TOOL_PREFIXES].some((start) => name.startsWith(start));
  return {
    ...Object.fromEntries(listed.filter(([name]) => isSafe(name))),
    ...allowedBy(always.join(), annotations),
  };
}
