import * as z from 'zod';
import { parseResource } from '../kube/objects/key.ts';
import { durationSchema } from '../kube/values/duration.ts';
import { countSetting, listSetting, textSetting } from '../kube/values/setting.ts';
import type { Settings } from '../runtime/settings/config.ts';
import { templateRuleSchema } from './references/template-rules.ts';

const resourceSetting = textSetting
  .regex(/^[a-z0-9][a-z0-9.-]*$/, 'must be plural.group in lower case, such as widgets.example.com')
  .transform(parseResource);

export const workloadSettings = {
  referrers: listSetting(resourceSetting)
    .default([])
    .describe('More kinds to bind, as plural.group: by explicit refs and by templateRules.'),
  templateRules: z
    .array(templateRuleSchema)
    .default([])
    .describe("More fields that name config, in kapp's format."),
  maxRollouts: countSetting
    .default(20)
    .describe('How many workloads of one namespace start to roll in one wave.'),
  rolloutInterval: durationSchema.prefault('10s').describe('The pause between two waves of rollouts.'),
};

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof workloadSettings> {}
}
