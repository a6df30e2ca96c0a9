import * as z from 'zod';
import { digest } from '../values/digest.ts';
import { listAt } from '../values/fields.ts';
import { parseJson } from '../values/text.ts';
import type { KubeObject } from './kube-object.ts';
import { annotation, withMetadata } from './metadata.ts';

/** On whatever a command has paused, held or resumed: the last such actions as JSON, the newest first. */
export const ACTIONS = 'kube-ripple.dev/actions';
export const KEPT_ACTIONS = 20;

/** What a person did with a command. The format is stored. */
export const actionSchema = z.object({
  verb: z.enum(['approve', 'retry', 'expedite', 'rollback', 'pause', 'resume']).describe('What was done.'),
  by: z.string().optional().describe('The user, as the API server knows them.'),
  at: z.string().describe('When.'),
  run: z.int().optional().describe('The run that it was about.'),
  stage: z.string().optional().describe('The stage that was approved.'),
  value: z.string().optional().describe('The version or image that it was about.'),
});
export type Action = z.infer<typeof actionSchema>;

export function actionsOn(object: KubeObject | undefined): Action[] {
  const written = parseJson((object && annotation(object, ACTIONS)) ?? '');
  return listAt(written, []).flatMap((item) => actionSchema.safeParse(item).data ?? []);
}

export function withNewest(action: Action, earlier: Action[] = []): Action[] {
  return [action, ...earlier].slice(0, KEPT_ACTIONS);
}

/** The newest first, and each once: a source that has left a group has that one's actions too. */
export function mergeActions(...lists: (Action[] | undefined)[]): Action[] {
  const distinct = new Map(lists.flatMap((list = []) => list.map((one) => [digest(one), one] as const)));
  return [...distinct.values()].sort((one, other) => other.at.localeCompare(one.at));
}

export function withAction(object: KubeObject, action: Action): KubeObject {
  return withMetadata(object, {
    annotations: { [ACTIONS]: JSON.stringify(withNewest(action, actionsOn(object))) },
  });
}
