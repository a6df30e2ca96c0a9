import { durationSchema } from '../kube/values/duration.ts';
import type { Settings } from '../runtime/settings/config.ts';

export const rolloutSettings = {
  healthInterval: durationSchema
    .refine((ms) => ms >= 100, 'must be at least 100ms')
    .prefault('5s')
    .describe('How often the pods of a running rollout are checked.'),
};

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof rolloutSettings> {}
}
