import type { Cluster } from '../../kube/client/cluster.ts';
import type { ResourceId } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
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

/**
 * The names that something in the namespace uses for objects like `like`. A failed list throws unless `onError`
 * takes it, so it never counts as "unused". Workloads are read before their revisions and Pods, which is the way that names travel.
 */
export async function namesInUse(
  cluster: Cluster,
  settings: UseSettings,
  like: KubeObject,
  onError?: (error: unknown) => unknown,
): Promise<Set<string>> {
  const { namespace } = like.metadata;
  const names = new Set<string>();
  // A rule may match the source by name or annotation and so not its versions: its fields count for all.
  const rules = settings.templateRules.map((rule) => ({ ...rule, resourceMatchers: [{ allMatcher: {} }] }));
  const collect = async (resource: ResourceId): Promise<void> => {
    for await (const object of cluster.scan(resource, { namespace })) {
      const references = new ObjectReferences(asReferrer(object), rules).to(like);
      for (const { value } of references) names.add(value);
      // After a re-apply only our mark names the version, and `bind` is about to put it back.
      for (const [id, value] of Object.entries(readStamp(object)))
        if (id.startsWith(sourceId(like.kind, ''))) names.add(value);
      // An explicit ref that cannot be read may still mean a version: every word in it counts.
      if (explicitRefsOf(object).faults.length === 0) continue;
      for (const word of Object.values(object.metadata.annotations ?? {})
        .join(' ')
        .split(/[^a-z0-9.-]+/))
        names.add(word);
    }
  };
  await Promise.all(referrerResources(settings).map((resource) => collect(resource).catch(onError)));
  await Promise.all(OTHER_USERS.map((resource) => collect(resource).catch(onError)));
  return names;
}
