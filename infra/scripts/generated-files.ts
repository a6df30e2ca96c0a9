import { stringify } from 'yaml';
import { WEBHOOK_SETTINGS, webhookRules } from '../../shared/binding/webhook.ts';
import { formatResource } from '../../shared/objects/key.ts';
import { configSchema, variableOf } from '../../shared/runtime/config.ts';
import { PAUSE_SWITCH } from '../../shared/runtime/pause.ts';
import { followedKinds } from '../access/followed.ts';
import { GRANTS } from '../access/grants.ts';
import { CRD_MANIFESTS } from '../cli/crds.ts';
import { jsonSchemas } from './json-schemas.ts';

const HEADER = '# Written by `npm run generate`. Do not edit.\n';

function yaml(value: unknown): string {
  // Helm reads YAML 1.1, where more words are booleans.
  return HEADER + stringify(value, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });
}

/** One line for each entry of each list, so that a change of rights reads well in a diff. */
function table(lists: Record<string, object[]>): string {
  const lines = Object.entries(lists).flatMap(([name, rows]) => [
    `${name}:${rows.length > 0 ? '' : ' []'}`,
    ...rows.map((row) => `  - ${JSON.stringify(row)}`),
  ]);
  return `${HEADER}${lines.join('\n')}\n`;
}

/** Every file that is made from the source, by its path in the project. Add new ones here. */
export async function generatedFiles(): Promise<Record<string, string>> {
  const forBoth = Object.entries({
    'grants.yaml': table(GRANTS),
    'followed.yaml': table(await followedKinds()),
    'names.yaml': yaml({
      pauseSwitch: { resource: formatResource(PAUSE_SWITCH), name: PAUSE_SWITCH.name },
      variables: Object.fromEntries(Object.keys(configSchema.shape).map((key) => [key, variableOf(key)])),
    }),
  });
  return {
    ...Object.fromEntries(forBoth.map(([name, text]) => [`infra/chart/generated/${name}`, text])),
    ...Object.fromEntries(forBoth.map(([name, text]) => [`terraform/generated/${name}`, text])),
    'infra/chart/generated/webhook.yaml': yaml({
      ...WEBHOOK_SETTINGS,
      rules: webhookRules({ referrers: [] }),
    }),
    'infra/chart/generated/crds.yaml': yaml({ items: CRD_MANIFESTS }),
    ...jsonSchemas(),
  };
}
