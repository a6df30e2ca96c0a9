import { durationSchema } from '../kube/values/duration.ts';
import {
  countSetting,
  listSetting,
  namespaceGlobs,
  originSetting,
  textSetting,
} from '../kube/values/setting.ts';
import type { Settings } from '../runtime/settings/config.ts';

/** The config keys of the `deploy` function. The command acts with its user's own rights and needs none of them. */
export const manifestSettings = {
  deployNamespaces: namespaceGlobs
    .default([])
    .describe('Globs of the namespaces that the deploy function may write to. Empty: the function is off.'),
  deployClusterKinds: listSetting(textSetting)
    .default([])
    .describe('The cluster-scoped kinds that the deploy function may write, as Kind or Kind.group.'),
  deployHosts: listSetting(originSetting)
    .default([])
    .describe('The hosts from which manifests may be fetched, redirects included. https unless written out.'),
  deployBuckets: listSetting(textSetting)
    .default([])
    .describe('The Cloud Storage buckets from which manifests may be fetched.'),
  deployMaxBytes: countSetting.default(4_194_304).describe('The most bytes of manifests in one request.'),
  deployFetchTimeout: durationSchema
    .refine((ms) => ms > 0, 'must be more than 0')
    .prefault('30s')
    .describe('How long fetching one manifest may take, redirects included.'),
  githubToken: textSetting.optional().describe('Sent to githubApi, and to no other host, for github/file.'),
  githubApi: originSetting.prefault('api.github.com').describe("The host of GitHub's API."),
  storageApi: originSetting.prefault('storage.googleapis.com').describe("The host of Cloud Storage's API."),
};

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof manifestSettings> {}
}
