import { sameContent } from '../../kube/objects/content.ts';
import { listed } from '../../kube/values/text.ts';
import { type Family, heldAt } from '../../sources/versions/family.ts';
import { isMounted } from '../../workloads/references/read-by-pods.ts';
import type { BindingInputs, Decision } from '../decisions/decision.ts';
import { familyOf, isGated } from '../decisions/pod.ts';
import { stagingFor } from '../decisions/staged.ts';
import { revertAdvice } from '../mode.ts';
import type { SlippedPod } from './slipped-pods.ts';
import type { Binding } from './workload.ts';

// A rollback leaves the bad value in the source. Whoever still reads the source itself has not been taken back.

/** `all`: every Pod that needs `admit` is going to slip. */
type Slipped = SlippedPod[] | 'all';

/** Whether the source's content has been rejected, or is held back. */
function isTakenBack(family: Family, inputs: BindingInputs): boolean {
  const { source, versions } = family;
  const held = versions.find(({ name }) => name === heldAt(family));
  if (source && held) return !sameContent(held.object, source);
  return stagingFor(family, inputs)?.sourceIs === 'rejected';
}

/** Whether only its Pods can tell what a workload reads. `atRest`: also where only the next edit would show it. */
export function mayHaveSlippedPods(
  { mode, decisions }: Binding,
  inputs: BindingInputs,
  atRest = false,
): boolean {
  return decisions.some(({ id, fields, target }) => {
    const family = familyOf(id, inputs);
    const plain = fields.filter(({ value, written = value }) => written === family?.key.name);
    if (mode.name === 'off' || !family?.source || plain.length === 0 || !isGated(family, inputs))
      return false;
    const due = family.versions.find(({ name }) => name === target);
    return !due || !sameContent(due.object, family.source) || (atRest && plain.some(isMounted));
  });
}

function whyExposed(
  { id, fields, plainName }: Decision,
  { mode }: Binding,
  family: Family,
  slipped: Slipped,
): string | undefined {
  if (mode.name === 'off')
    return fields.some(({ value }) => value === family.key.name)
      ? `it reads ${id} itself, since ${mode.because}`
      : undefined;
  if (slipped === 'all') return plainName && `admit does not answer, so its Pods read ${id} itself`;
  const pods = slipped.flatMap((one) => (one.id === id && one.isExposed ? one.pod.metadata.name : []));
  return pods.length > 0
    ? `admit did not bind the Pod ${listed(pods.sort())}, which reads ${id} itself`
    : undefined;
}

/** The decisions, with each that a rollback has not reached blocked as `Exposed`. */
export function withExposure(binding: Binding, slipped: Slipped, inputs: BindingInputs): Decision[] {
  return binding.decisions.map((decision) => {
    const family = familyOf(decision.id, inputs);
    const message = family && isTakenBack(family, inputs) && whyExposed(decision, binding, family, slipped);
    return message && family.source
      ? { ...decision, state: 'blocked', reason: 'Exposed', message, fix: revertAdvice(family.source) }
      : decision;
  });
}
