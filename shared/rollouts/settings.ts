import * as z from 'zod';
import { durationSchema } from '../kube/values/duration.ts';
import { flagSetting, textSetting } from '../kube/values/setting.ts';
import type { Settings } from '../runtime/settings/config.ts';
import { endpointFields, endpointSetting, googleField } from './checks/endpoint.ts';

export const rolloutSettings = {
  healthInterval: durationSchema
    .refine((ms) => ms >= 100, 'must be at least 100ms')
    .prefault('10s')
    .describe(
      'How often the Pods of a running rollout are read. Just after a small step, it is every second.',
    ),
  groupSettle: durationSchema
    .prefault('10s')
    .describe('Edits of the sources of a rollout group that are this close together make one run.'),
  prometheus: endpointSetting({
    ...endpointFields,
    google: googleField,
    clusterLabel: textSetting
      .regex(/^[a-zA-Z_]\w*$/, 'must be the name of a label')
      .default('cluster')
      .describe("The label that holds a member cluster's name."),
    members: z
      .record(z.string(), endpointSetting({ ...endpointFields, google: googleField }), {
        error: 'must be a map from members to URLs',
      })
      .default({})
      .describe('For each member cluster that has a Prometheus of its own, where that is.'),
    delay: durationSchema
      .prefault('2m')
      .describe(
        'How long a fault takes to show there. No batch passes until its Pods have been ready that long.',
      ),
  })
    .optional()
    .describe(
      'Where alerts and queries are asked: a base URL, or `{url, headers, tokenFile, google, delay, clusterLabel, members}`.',
    ),
  judgeByAlerts: flagSetting
    .default(false)
    .describe('Whether new alerts hold and fail a rollout. It is on once `prometheus` is set.'),
  hooks: z
    .record(z.string(), endpointSetting(endpointFields), { error: 'must be a map from names to URLs' })
    .default({})
    .describe('The hooks that a policy may name: for each name a URL, or `{url, headers, tokenFile}`.'),
};

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof rolloutSettings> {}
}
