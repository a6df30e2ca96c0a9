import { formatKey, formatResource, keyOf } from '../../kube/objects/key.ts';
import { placeholder } from '../../kube/objects/kube-object.ts';
import { CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { replacement } from '../../kube/objects/write.ts';
import { EACH } from '../../kube/values/fields.ts';
import type { Context } from '../context.ts';
import { mustWrite } from '../loop/converge.ts';
import type { Config } from './config.ts';

/** The settings that decide what a plan says. Addresses, paths and tokens are never taken from a cluster. */
export const PLAN_SETTINGS = [
  'namespaces',
  'secrets',
  'grace',
  'compat',
  'trustedSources',
  'trustedImageSources',
  'referrers',
  'templateRules',
  'maxRollouts',
  'rolloutInterval',
  'stateNamespace',
] satisfies (keyof Config)[];

/** No tenant can write there, and every cluster has it. With several installations, it is that of the last to start. */
export const PUBLISHED_SETTINGS = keyOf(CONFIG_MAPS, {
  namespace: 'kube-public',
  name: 'kube-ripple-settings',
});

/** Back in the form of a config file. */
function asWritten(config: Config): string {
  const { grace, rolloutInterval, referrers } = config;
  const settings = {
    ...Object.fromEntries(PLAN_SETTINGS.map((key) => [key, config[key]])),
    grace: `${grace}ms`,
    rolloutInterval: `${rolloutInterval}ms`,
    referrers: referrers.map(formatResource),
  };
  const step = (one: unknown): unknown =>
    one === EACH ? { allIndexes: true } : typeof one === 'number' ? { index: one } : one;
  return JSON.stringify(
    settings,
    (key, value: unknown) => (key === 'path' && Array.isArray(value) ? value.map(step) : value),
    2,
  );
}

/** Leaves the settings where commands find them, however the functions were deployed. */
export async function publishSettings(context: Context): Promise<void> {
  await mustWrite(context, async () => {
    const read = await context.cluster.get(PUBLISHED_SETTINGS);
    const desired = {
      ...(read ?? placeholder(CONFIG_MAPS.kind, PUBLISHED_SETTINGS)),
      data: { 'config.yaml': asWritten(context.config) },
    };
    return replacement(
      { resource: CONFIG_MAPS, summary: `store ${formatKey(PUBLISHED_SETTINGS)}` },
      read,
      desired,
    );
  });
}
