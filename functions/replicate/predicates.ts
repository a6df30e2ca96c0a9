import { ACCEPT_FROM, ACCEPT_IMAGES_FROM, ADOPT_FROM } from '../../shared/copies/marks.ts';
import { rolesOf } from '../../shared/copies/rule.ts';
import { authoredState, whenChanged, type Predicate } from '../../shared/events/predicate.ts';
import { CONTENT_DIGEST } from '../../shared/kube/objects/content-digest.ts';
import { contentOwners, FIELD_MANAGER } from '../../shared/kube/objects/field-owners.ts';
import { keyOf, type ResourceId } from '../../shared/kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../shared/kube/objects/kube-object.ts';
import { annotation, isPaused } from '../../shared/kube/objects/metadata.ts';
import {
  ARTIFACTS,
  configResources,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  SECRETS,
  STAGED_ROLLOUTS,
} from '../../shared/kube/objects/resources.ts';
import { isRestoredNamespace } from '../../shared/kube/objects/restore.ts';
import { digest } from '../../shared/kube/values/digest.ts';
import { mayNameMember } from '../../shared/members/fleet.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';

const UNTOUCHED = 'untouched ';

/** While we own all of a copy's content, this moves with anyone's write but our own, so a fan-out causes no events. */
function copyFingerprint(copy: KubeObject): string | undefined {
  const { uid, labels, annotations, ownerReferences, managedFields = [], resourceVersion } = copy.metadata;
  const ours = managedFields.find(({ manager }) => manager === FIELD_MANAGER);
  if (!ours || contentOwners(copy).some(({ entry }) => entry !== ours)) return resourceVersion;
  const lasting = { ...labels, [CONTENT_DIGEST]: undefined };
  // As text, which spares each watch event the sorting of keys: the API server keeps their order.
  const state = digest(
    JSON.stringify([uid, lasting, annotations, ownerReferences, isTerminating(copy), ours.fieldsV1]),
  );
  return managedFields.length === 1 ? UNTOUCHED + state : state;
}

function configFingerprint(object: KubeObject, resource: ResourceId, config: Config): string | undefined {
  const { labels = {}, resourceVersion } = object.metadata;
  // Of a member's record, only a pause is not our own writing.
  if (mayNameMember(config, keyOf(resource, object.metadata), labels))
    return resource === SECRETS ? resourceVersion : isPaused(object) ? 'paused' : undefined;
  const { pushes, offers, pulls, origin } = rolesOf(object, config.compat);
  if (pushes || offers || pulls) return resourceVersion;
  return origin === undefined ? annotation(object, ADOPT_FROM) : copyFingerprint(object);
}

/** Its status need not be heard of: a new reference also changes an annotation. */
function artifactFingerprint(object: KubeObject): string | undefined {
  const { pushes, origin = annotation(object, ADOPT_FROM) } = rolesOf(object, []);
  return pushes || origin !== undefined ? authoredState(object) : undefined;
}

export function replicationPredicates(config: Config): Predicate[] {
  const configPredicates = configResources(config).map((resource): Predicate<string> => {
    // Any deletion may free a name that a source is waiting for.
    const changes = whenChanged(resource, (object) => configFingerprint(object, resource, config), {
      everyDeletion: true,
    });
    return {
      ...changes,
      notice: (verb, before, after) =>
        verb === 'create' && after?.startsWith(UNTOUCHED) ? undefined : changes.notice(verb, before, after),
    };
  });
  return [
    ...configPredicates,
    whenChanged(ARTIFACTS, artifactFingerprint, { everyDeletion: true }),
    whenChanged(REPLICATED_CONFIG_MAPS, authoredState),
    whenChanged(STAGED_ROLLOUTS, authoredState),
    whenChanged(NAMESPACES, (namespace) =>
      digest([
        namespace.metadata.uid,
        namespace.metadata.labels,
        annotation(namespace, ACCEPT_FROM),
        annotation(namespace, ACCEPT_IMAGES_FROM),
        isPaused(namespace),
        isRestoredNamespace(namespace),
        isTerminating(namespace),
      ]),
    ),
  ];
}
