// What becomes of a member's copies while their group waits. `planGroupWait` decides whether it does.
import { contentOf } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { problem, type Problem } from '../../runtime/plan.ts';
import { GROUP_VALUE, GROUP_WAIT, sourcesInGroup } from '../../sources/stages/group.ts';
import { kindAndName, targetName } from '../../sources/stages/staging.ts';
import { HAD_KEYS } from '../marks.ts';
import type { ObservedSource } from '../observation.ts';
import type { CopyPlan, CopyStatus } from '../problems.ts';
import { type Rule, stagedRule } from '../rule.ts';
import { planCopy } from './copy.ts';
import { LISTED_PROBLEMS } from './source-marks.ts';

/** The copy keeps its content, and is versioned so that workloads can be bound to that. Undefined if nothing waits here. */
export function planWait(
  place: KubeObject,
  copy: KubeObject | undefined,
  rule: Rule,
  observed: ObservedSource,
): CopyPlan | undefined {
  const found = observed.waits?.get(place.metadata.name);
  if (!found) return undefined;
  const { mark, ...wait } = found;
  if (!copy) return wait;
  const annotations: Rule['annotations'] = { ...rule.annotations, [GROUP_WAIT]: mark };
  for (const name of [GROUP_VALUE, HAD_KEYS]) {
    const value = annotation(copy, name);
    if (value !== undefined) annotations[name] = value;
  }
  const bindsFirst = wait.reason === 'AwaitingBinding';
  const kept = stagedRule({ ...rule, annotations, content: contentOf(copy) }, copy, { bindsFirst });
  return { ...wait, write: planCopy(place, copy, kept, observed) };
}

/** One source speaks for its group. A run that waits for the namespace tells chat itself. */
export function mixedPairProblems(copies: CopyStatus[], { source, remote }: ObservedSource): Problem[] {
  const { group, spec, admitted } = source?.staging ?? {};
  if (!source || !group || !spec || sourcesInGroup(group.spec)[0] !== kindAndName(source.object)) return [];
  return copies
    .filter(({ reason }) => reason === 'MixedPair')
    .slice(0, LISTED_PROBLEMS)
    .map(({ namespace, message, fix }) => ({
      ...problem(source.object, 'MixedPair', { message: `in ${namespace}: ${message}`, fix }),
      isEcho: true,
      isInNews: admitted?.has(targetName(spec, remote, namespace)) ? true : undefined,
    }));
}
