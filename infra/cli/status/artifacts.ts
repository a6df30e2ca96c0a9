import type { Artifact } from '../../../shared/artifacts/artifact.ts';
import { artifactStatus } from '../../../shared/artifacts/concerns.ts';
import { FAULTS, standingOf, type Standing } from '../../../shared/artifacts/standing.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { blockedBy, CURRENT, type Forest, type Verdict } from './tree.ts';

function verdictOf({ status }: Artifact, { state, message, reference }: Standing): Verdict {
  if (FAULTS.includes(state)) return blockedBy(message);
  const [reason, fix] = message.split(' until: ');
  if (state === 'Paused') return { state: 'blocked', reason, fix };
  if (reference === undefined) return blockedBy(message);
  if (reference !== status.reference) return { state: 'behind', reason: `it is due to become ${reference}` };
  if (state === 'Held') return { state: 'held', reason, fix };
  // `spec.reference` is what its author asks for, so an Artifact that has it is as current as it can be.
  return state === 'Pinned' ? CURRENT : { ...CURRENT, reason: message };
}

export async function addArtifacts(context: Context, forest: Forest, namespace: string): Promise<void> {
  const observed = await artifactStatus.observe(context, namespace);
  for (const artifact of observed.artifacts) {
    const { kind, metadata } = artifact.object;
    const link = forest.add({ kind, ...metadata }, verdictOf(artifact, standingOf(artifact, observed)));
    link.value = artifact.status.reference;
  }
}
