import { timestamp } from '../../kube/objects/conditions.ts';
import { contentOf } from '../../kube/objects/content.ts';
import { authorName, KEPT_CHANGES, keyChanges } from '../../kube/objects/history.ts';
import { digest } from '../../kube/values/digest.ts';
import { imageReferences } from '../../workloads/references/references.ts';
import { isConfig } from '../input/manifest.ts';
import type { DeployRequest } from '../request.ts';
import { isWrite, type Step } from '../step.ts';
import type { AppState, PastDeploy } from './record.ts';

const OBJECTS_NAMED = 20;
const LONGEST_LINE = 200;
/** The record is written again with each renewal of its lock. */
const MOST_BYTES = 32_768;

function changeOf({ action, object, before, after }: Step): PastDeploy['objects'][number] {
  const { kind, metadata } = object;
  const isCompared = isConfig(object) && action !== 'delete';
  return {
    action,
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    from: before?.metadata.name === metadata.name ? undefined : before?.metadata.name,
    ...(isCompared && keyChanges(before && contentOf(before), contentOf(after ?? object))),
    images: imageReferences(object)
      .map(({ value }) => value)
      .filter((image) => !before || imageReferences(before).every(({ value }) => value !== image))
      .slice(0, OBJECTS_NAMED),
  };
}

/** The first line of an error says what failed, and the last whether it was rolled back. */
function outcomeOfState({ phase, error = '' }: AppState): string {
  const lines = error.split('\n');
  const told = [...new Set([lines[0], lines.at(-1)])].map((line = '') => line.slice(0, LONGEST_LINE));
  return phase === 'failed' ? `failed: ${told.join(' ')}` : phase;
}

/** An app's deploys, the newest first. How the newest has ended is what the record says now. */
export function pastDeploys(state: AppState): PastDeploy[] {
  // Stored format 1 has only the time of the last one.
  const [newest = { n: 1, at: timestamp(state.sentAt), objects: [] }, ...earlier] = state.history ?? [];
  return [{ ...newest, outcome: outcomeOfState(state) }, ...earlier];
}

function withDeploy(before: AppState | undefined, steps: Step[], by: string | undefined): PastDeploy[] {
  const [last, ...earlier] = before ? pastDeploys(before) : [];
  const isCutShort = before?.phase === 'applying' || before?.phase === 'waiting';
  const writes = steps.filter(isWrite);
  const deploy = {
    n: (last?.n ?? 0) + 1,
    at: timestamp(Date.now()),
    by: authorName(by),
    objects: writes.slice(0, OBJECTS_NAMED).map(changeOf),
    moreObjects: Math.max(0, writes.length - OBJECTS_NAMED) || undefined,
  };
  const past = last ? [{ ...last, ...(isCutShort && { outcome: 'superseded before it ended' }) }] : [];
  const kept = [deploy, ...past, ...earlier].slice(0, KEPT_CHANGES);
  while (kept.length > 1 && JSON.stringify(kept).length > MOST_BYTES) kept.pop();
  return kept;
}

/** The history with a deploy that is starting. A later pass, or a redelivery, is the same deploy. */
export async function historyWith(
  request: DeployRequest,
  steps: Step[],
  before: AppState | undefined,
): Promise<AppState['history']> {
  return before?.request === digest(request.id)
    ? before.history
    : withDeploy(before, steps, await request.author?.());
}
