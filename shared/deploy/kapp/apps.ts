import * as z from 'zod';
import { formatResource } from '../../kube/objects/key.ts';
import { label } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS, type ApiResource } from '../../kube/objects/resources.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { DNS_LABEL } from '../input/manifest.ts';
import type { KappApp, Live } from '../observation.ts';
import { KAPP_APP, kappAppOf } from './marks.ts';

const IS_APP = 'kapp.k14s.io/is-app';
const IS_CHANGE = 'kapp.k14s.io/is-app-change';
const CHANGE_OF_NAME = 'kapp.k14s.io/app-change-app';
const CHANGE_OF_LABEL = 'kapp.k14s.io/app-change-app-label';

const specSchema = z.object({
  labelValue: z.string(),
  usedGVs: z.array(z.object({ Group: z.string(), Version: z.string() })).default([]),
  usedGKs: z.array(z.object({ Group: z.string(), Kind: z.string() })).nullish(),
  lastChange: z.object({ namespaces: z.array(z.string()).default([]) }).optional(),
});
type Spec = z.infer<typeof specSchema>;

async function objectsOf({ cluster }: Context, spec: Spec, known: ApiResource[]): Promise<Live[]> {
  const resources = new Map(known.map((resource) => [formatResource(resource), resource]));
  for (const { Group, Kind: kind } of spec.usedGKs ?? [])
    for (const { Version } of spec.usedGVs.filter((used) => used.Group === Group)) {
      const resource = await cluster.resolve({
        apiVersion: [Group, Version].filter(Boolean).join('/'),
        kind,
      });
      if (resource) resources.set(formatResource(resource), resource);
    }
  const namespaces = spec.lastChange?.namespaces.filter((name) => DNS_LABEL.test(name)) ?? [];
  const objects: Live[] = [];
  for (const resource of resources.values())
    for (const namespace of resource.namespaced ? namespaces : [undefined]) {
      const labelSelector = `${KAPP_APP}=${spec.labelValue}`;
      const labelled = await cluster.list(resource, { namespace, labelSelector });
      objects.push(...labelled.filter(kappAppOf).map((object) => ({ resource, object })));
    }
  return objects;
}

/** Those with these labels whose record is in `namespace`. Old releases of kapp list no kinds, so `known` ones are read too. */
export async function readKappApps(
  context: Context,
  namespace: string,
  ids: string[],
  known: ApiResource[],
): Promise<KappApp[]> {
  if (ids.length === 0) return [];
  const apps: KappApp[] = [];
  const changes = await context.cluster.list(CONFIG_MAPS, { namespace, labelSelector: IS_CHANGE });
  for (const record of await context.cluster.list(CONFIG_MAPS, { namespace, labelSelector: IS_APP })) {
    const spec = specSchema.safeParse(parseJson(stringAt(record, ['data', 'spec']) ?? '')).data;
    if (!spec || !ids.includes(spec.labelValue)) continue;
    const name = record.metadata.name.replace(/\.apps\.k14s\.io$/, '');
    const own = changes.filter(
      (one) => label(one, CHANGE_OF_LABEL) === spec.labelValue || label(one, CHANGE_OF_NAME) === name,
    );
    apps.push({
      name,
      id: spec.labelValue,
      records: [record, ...own].map((object) => ({ resource: CONFIG_MAPS, object })),
      objects: await objectsOf(context, spec, known),
    });
  }
  return apps;
}
