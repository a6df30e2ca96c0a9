import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { KINDS } from '../../workloads/kinds.ts';
import { APP_VERSION_OF } from '../app/app.ts';

const OTHER_KINDS = '*';

/** What is named comes before what names it. Webhooks come last: one whose server is not up blocks writes. */
const WAVES = [
  'Namespace',
  'CustomResourceDefinition',
  'ResourceQuota LimitRange NetworkPolicy PriorityClass RuntimeClass IngressClass StorageClass',
  'ServiceAccount Role ClusterRole PersistentVolume',
  'ConfigMap Secret PersistentVolumeClaim RoleBinding ClusterRoleBinding',
  'Service PodDisruptionBudget',
  KINDS.map(({ resource }) => resource.kind).join(' '),
  OTHER_KINDS,
  'APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicyBinding',
].map((kinds) => kinds.split(' '));

function waveOf(object: KubeObject): number {
  const find = (kind: string): number => WAVES.findIndex((kinds) => kinds.includes(kind));
  if (find(object.kind) >= 0) return find(object.kind);
  // Another kind is versioned because something names it, as config is.
  return find(annotation(object, APP_VERSION_OF) ? 'ConfigMap' : OTHER_KINDS);
}

/** Whether it is of the kinds that workloads rest on: those before Services. */
export function isFoundation(object: KubeObject): boolean {
  return waveOf(object) < WAVES.findIndex((kinds) => kinds.includes('Service'));
}

export function isOtherKind(object: KubeObject): boolean {
  return WAVES[waveOf(object)]?.includes(OTHER_KINDS) === true;
}

export function comesBefore(one: KubeObject, other: KubeObject): boolean {
  return waveOf(one) < waveOf(other);
}

/** In the order of applying; the items of one wave do not depend on each other. Deleting goes in reverse. */
export function inWaves<Item extends { object: KubeObject }>(items: readonly Item[]): Item[][] {
  return WAVES.map((_, wave) => items.filter(({ object }) => waveOf(object) === wave)).filter(
    (wave) => wave.length > 0,
  );
}
