import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, label, withMetadata, type Entries } from '../../kube/objects/metadata.ts';
import { patchIfChanged, type Patch } from '../../kube/objects/write.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { PROBLEMS, SOURCE } from '../marks.ts';
import type { ObservedSource } from '../observation.ts';
import { formatProblems, parseProblems, updatedProblems, type CopyStatus } from '../problems.ts';

export const LISTED_PROBLEMS = 20;

function mark(
  source: KubeObject,
  { key }: ObservedSource,
  marks: { labels: Entries; annotations?: Entries },
): Patch[] {
  const summary = 'note how its replication stands';
  return patchIfChanged({ resource: key, object: source, desired: withMetadata(source, marks), summary });
}

/** The label by which a Namespace event finds this source. It goes on along with the first copies. */
export function planSourceLabel(source: KubeObject, observed: ObservedSource): Patch[] {
  return observed.rule ? mark(source, observed, { labels: { [SOURCE]: 'true' } }) : [];
}

/** Our marks on an annotated source whose copies are as good as they will get. */
export function planSourceMarks(source: KubeObject, copies: CopyStatus[], observed: ObservedSource): Patch[] {
  const { rule, scope } = observed;
  if (rule instanceof InputError)
    return mark(source, observed, { labels: {}, annotations: { [PROBLEMS]: `Invalid: ${rule.message}` } });
  // Only a reconcile of every namespace shows that no copy is left.
  if (scope && !rule) return [];
  const list = updatedProblems(parseProblems(annotation(source, PROBLEMS)), copies, scope, LISTED_PROBLEMS);
  const problems = formatProblems(list);
  return mark(source, observed, {
    // With no rule, the label says that the annotation was removed on purpose. So we never add it then.
    labels: { [SOURCE]: rule ? 'true' : problems && label(source, SOURCE) },
    annotations: { [PROBLEMS]: problems },
  });
}
