import { listSetting, textSetting } from '../objects/setting.ts';

export const replicationSettings = {
  trustedSources: listSetting(textSetting)
    .default([])
    .describe('Globs of the namespaces whose sources every namespace accepts copies from.'),
};
