import * as z from 'zod';
import { ALPHABETS } from '../kube/objects/name-patterns.ts';
import { listSetting, namespaceGlobs, textSetting } from '../kube/values/setting.ts';

const clusterSecretsSchema = z.strictObject(
  {
    format: z.enum(['argo-cd', 'cluster-api'], { error: 'must be argo-cd or cluster-api' }),
    namespace: textSetting.regex(
      ALPHABETS.namespace.plain,
      'must be the name of the namespace that has them',
    ),
  },
  { error: 'must be a map with format and namespace, such as {format: argo-cd, namespace: argocd}' },
);

export const memberSettings = {
  clusterSecrets: listSetting(clusterSecretsSchema)
    .default([])
    .describe('Whose Secrets name member clusters too: a list of `{format, namespace}`.'),
  secretsToMembers: namespaceGlobs
    .default([])
    .describe('Globs of the namespaces whose Secrets may be copied to member clusters.'),
  hubId: textSetting
    .optional()
    .describe("Marks our copies in member clusters. Default: the uid of the hub's kube-system."),
};

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof memberSettings> {}
}
