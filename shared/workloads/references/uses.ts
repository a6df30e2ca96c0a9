import type { Cluster } from '../../kube/client/cluster.ts';
import { readIn } from '../../kube/client/read-many.ts';
import type { ResourceId } from '../../kube/objects/key.ts';
import { type KubeObject, placeholder } from '../../kube/objects/kube-object.ts';
import type { NameTest } from '../../kube/objects/name-patterns.ts';
import { isPlainObject, valueAt } from '../../kube/values/fields.ts';
import { OTHER_USERS, referrerResources } from '../kinds.ts';
import { readStamp, sourceId } from '../marks.ts';
import { explicitRefsOf } from './explicit-refs.ts';
import { ObjectReferences } from './references.ts';
import type { TemplateRule } from './template-rules.ts';

/** A ControllerRevision keeps its owner's template under `data`. */
function asReferrer(object: KubeObject): KubeObject {
  const data = valueAt(object, ['data']);
  if (object.kind !== 'ControllerRevision' || !isPlainObject(data)) return object;
  return { ...data, apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: object.metadata };
}

export interface UseSettings {
  referrers: ResourceId[];
  templateRules: TemplateRule[];
}

/** The names that one object uses for objects like `like`. */
function namesUsedBy(object: KubeObject, like: KubeObject, { templateRules }: UseSettings): string[] {
  // A rule may match the source by name or annotation and so not its versions: its fields count for all.
  const rules = templateRules.map((rule) => ({ ...rule, resourceMatchers: [{ allMatcher: {} }] }));
  const fields = new ObjectReferences(asReferrer(object), rules).to(like).map(({ value }) => value);
  // After a re-apply only our mark names the version, and `bind` is about to put it back.
  const stamped = Object.entries(readStamp(object)).flatMap(([id, value]) =>
    id.startsWith(sourceId(like.kind, '')) ? value : [],
  );
  // An explicit ref that cannot be read may still mean a version: every word in it counts.
  const unread =
    explicitRefsOf(object).faults.length > 0 ? Object.values(object.metadata.annotations ?? {}) : [];
  return [...fields, ...stamped, ...unread.flatMap((text) => text.split(/[^a-z0-9.-]+/))];
}

/** Workloads are read before their revisions and Pods, which is the way that names travel. */
async function forEachKind(
  settings: UseSettings,
  read: (resource: ResourceId) => Promise<unknown>,
): Promise<void> {
  await Promise.all(referrerResources(settings).map(read));
  await Promise.all(OTHER_USERS.map(read));
}

/**
 * The names that something in the namespace uses for objects like `like`. A failed list throws unless `onError`
 * takes it, so it never counts as "unused".
 */
export async function namesInUse(
  cluster: Cluster,
  settings: UseSettings,
  like: KubeObject,
  onError?: (error: unknown) => unknown,
): Promise<Set<string>> {
  const names = new Set<string>();
  await forEachKind(settings, (resource) =>
    readIn(cluster, { resource, namespaces: [like.metadata.namespace] }, (object) => {
      for (const name of namesUsedBy(object, like, settings)) names.add(name);
    }).catch(onError),
  );
  return names;
}

/** Those of the namespaces in which nothing uses a name that passes, for an object of this kind. */
export async function namespacesNotUsing(
  cluster: Cluster,
  settings: UseSettings,
  { kind, isNamed }: { kind: string; isNamed: NameTest },
  namespaces: string[],
): Promise<Set<string>> {
  const unused = new Set(namespaces);
  await forEachKind(settings, (resource) =>
    readIn(cluster, { resource, namespaces: unused }, (object) => {
      const { namespace = '' } = object.metadata;
      if (namesUsedBy(object, placeholder(kind, object.metadata), settings).some(isNamed))
        unused.delete(namespace);
    }),
  );
  return unused;
}
