import { readFileSync } from 'node:fs';
import {
  configSchema,
  crdManifests,
  FUNCTION_NAMES,
  functionsWhere,
  roles,
} from '../../functions/catalog.ts';
import manifest from '../../package.json' with { type: 'json' };
import { webhooks } from '../../shared/binding/admission/webhook.ts';
import { formatResource } from '../../shared/kube/objects/key.ts';
import { toYaml } from '../../shared/kube/yaml/write.ts';
import { variableOf } from '../../shared/runtime/settings/config.ts';
import { PAUSE_SWITCH } from '../../shared/runtime/stops/pause-switch.ts';
import { followedKinds } from './followed-kinds.ts';
import { jsonSchemas } from './json-schemas.ts';
import { peopleRoles } from './people-roles.ts';
import { referencePage } from './reference.ts';

const HEADER = '# Written by `npm run generate`. Do not edit.\n';

function yaml(value: unknown): string {
  return HEADER + toYaml(value);
}

/** One line for each entry of each list, so that a change of rights reads well in a diff. */
function table(lists: Record<string, object[]>): string {
  const lines = Object.entries(lists).flatMap(([name, rows]) => [
    `${name}:${rows.length > 0 ? '' : ' []'}`,
    ...rows.map((row) => `  - ${JSON.stringify(row)}`),
  ]);
  return `${HEADER}${lines.join('\n')}\n`;
}

/** A file that is written by hand, with the version of package.json wherever `pattern` matches. */
function withVersion(path: string, pattern: RegExp): Record<string, string> {
  const text = readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
  return { [path]: text.replace(pattern, manifest.version) };
}

/** Every file that is made from the source, by its path in the project. Add new ones here. */
export async function generatedFiles(): Promise<Record<string, string>> {
  const forBoth = Object.entries({
    'webhooks.yaml': yaml({ webhooks: webhooks({ referrers: [] }) }),
    'grants.yaml': table(roles()),
    'followed.yaml': table(await followedKinds()),
    'names.yaml': yaml({
      functions: FUNCTION_NAMES,
      controllers: functionsWhere(({ follows }) => follows === 'always'),
      operatorControllers: functionsWhere(({ follows }) => follows === 'with-watches'),
      tokenHolders: functionsWhere(({ usesToken }) => usesToken),
      pauseSwitch: { resource: formatResource(PAUSE_SWITCH), name: PAUSE_SWITCH.name },
      variables: Object.fromEntries(Object.keys(configSchema.shape).map((key) => [key, variableOf(key)])),
    }),
  });
  return {
    ...Object.fromEntries(forBoth.map(([name, text]) => [`infra/chart/generated/${name}`, text])),
    ...Object.fromEntries(forBoth.map(([name, text]) => [`terraform/generated/${name}`, text])),

    'infra/chart/generated/crds.yaml': yaml({ items: await crdManifests() }),
    'infra/chart/generated/roles.yaml': yaml({ apiVersion: 'v1', kind: 'List', items: peopleRoles() }),
    ...jsonSchemas(),
    ...withVersion('infra/chart/Chart.yaml', /(?<=^(version|appVersion): ).*/gm),
    ...withVersion('docs/install.md', /(?<=REGISTRY\/kube-ripple:)\S+/g),
    'docs/reference.md': await referencePage(),
  };
}
