import { durationSchema } from '../kube/values/duration.ts';
import {
  countSetting,
  listSetting,
  namespaceGlobs,
  originSetting,
  textSetting,
} from '../kube/values/setting.ts';
import type { Settings } from '../runtime/settings/config.ts';

const SHORTEST_POLL_MS = 1000;

export const pollSchema = durationSchema.refine(
  (ms) => ms === 0 || ms >= SHORTEST_POLL_MS,
  'must be at least 1s, or 0 for no polling',
);

const aliasSetting = textSetting
  .regex(
    /^[^\s=/]+\s*=\s*[^\s=/]+$/,
    'must be PUSHED=PULLED, two hosts such as registry.internal:5000=registry.example.com',
  )
  .transform((text) => {
    const [pushed = '', pulled = ''] = text.split('=').map((host) => host.trim().toLowerCase());
    return { pushed, pulled };
  });

export const artifactSettings = {
  artifactHistory: countSetting
    .refine((count) => count >= 2 && count <= 200, 'must be from 2 to 200')
    .default(20)
    .describe('How many references an Artifact remembers, the current one included.'),
  registryAliases: listSetting(aliasSetting)
    .default([])
    .describe('PUSHED=PULLED, for a registry that the cluster knows by another host than its pushers do.'),
  registryHosts: listSetting(originSetting)
    .default([])
    .describe('The registries that may be called, with their token realms. https unless written out.'),
  googleRegistries: listSetting(
    textSetting.transform((text) => text.toLowerCase().replace(/^https?:\/\/|\/+$/g, '')),
  )
    .default([])
    .describe('HOST or HOST/PATH: repositories that any namespace may look up with our Google identity.'),
  trustedImageSources: namespaceGlobs
    .default([])
    .describe('Globs of the namespaces whose Artifacts every namespace accepts copies from.'),
  pollInterval: pollSchema
    .prefault('5m')
    .describe('How often an Artifact asks its registry, unless it says. 0: only for its first value.'),
  registryTimeout: durationSchema
    .refine((ms) => ms > 0, 'must be more than 0')
    .prefault('20s')
    .describe('How long one request to a registry may take.'),
};

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof artifactSettings> {}
}
