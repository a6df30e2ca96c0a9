import { textSetting } from '../../shared/kube/values/setting.ts';
import type { Module } from '../../shared/runtime/module.ts';
import type { Settings } from '../../shared/runtime/settings/config.ts';

const settings = {
  ingestToken: textSetting.optional().describe('A token for registries, which only `ingest` takes.'),
};

declare module '../../shared/runtime/settings/config.ts' {
  interface Config extends Settings<typeof settings> {}
}

export const ingestModule: Module = {
  name: 'ingest',
  usesToken: true,
  settings,
  grants: [],
  create: async (setup) => (await import('./webhooks.ts')).create(setup),
};
