import { formatKey, type Key, keyOf } from '../kube/objects/key.ts';
import { placeholder } from '../kube/objects/kube-object.ts';
import { SECRETS } from '../kube/objects/resources.ts';
import type { Write } from '../kube/objects/write.ts';
import type { Context } from '../runtime/context.ts';
import { mustWrite } from '../runtime/loop/converge.ts';
import type { Config } from '../runtime/settings/config.ts';

/**
 * An empty Secret, whose uid salts the digests of Secrets that must outlive their own uid. Only those who may read
 * Secrets in our namespace can learn it. If it is lost, a Secret that is made again just then restarts its readers once.
 */
export function saltKey({ stateNamespace }: Pick<Config, 'stateNamespace'>): Key {
  return keyOf(SECRETS, { namespace: stateNamespace, name: 'kube-ripple-salt' });
}

export async function makeSalt(context: Context): Promise<void> {
  const key = saltKey(context.config);
  if (!context.config.secrets) return;
  await mustWrite(context, async () =>
    (await context.cluster.getMetadata(key))
      ? undefined
      : {
          verb: 'create',
          resource: SECRETS,
          object: placeholder(SECRETS.kind, key),
          summary: `store ${formatKey(key)}`,
        },
  );
}

export async function removeSalt({ cluster, config }: Context): Promise<Write[]> {
  const object = config.secrets ? await cluster.getMetadata(saltKey(config)) : undefined;
  return object ? [{ verb: 'delete', resource: SECRETS, object, summary: 'nothing reads it any more' }] : [];
}
