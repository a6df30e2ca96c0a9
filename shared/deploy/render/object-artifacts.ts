import * as z from 'zod';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import {
  CONFIG_MAPS,
  DEPLOYMENTS,
  REPLICA_SETS,
  SECRETS,
  STATEFUL_SETS,
  type KindId,
} from '../../kube/objects/resources.ts';
import { isPlainObject, stringAt } from '../../kube/values/fields.ts';
import {
  DOCKER_IMAGE,
  spinnakerArtifactSchema,
  type SpinnakerArtifact,
} from '../../registries/spinnaker-artifact.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { matchesAny } from '../../workloads/references/template-rules.ts';
import { kindName } from '../input/manifest.ts';

const KUBERNETES = 'kubernetes/';
/** Kinds whose API version goes without saying. The artifacts of the others carry theirs in `metadata`. */
const USUAL_KINDS = [CONFIG_MAPS, SECRETS, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS];

function typeOf(object: KindId): string {
  if (matchesAny([{ customResourceMatcher: {} }], { ...object, metadata: { name: '' } }))
    return KUBERNETES + kindName(object);
  if (object.kind === 'HorizontalPodAutoscaler') return KUBERNETES + object.kind.toLowerCase();
  return KUBERNETES + object.kind.replace(/^[A-Z]+?(?=[A-Z][a-z]|[a-z])/, (start) => start.toLowerCase());
}

/** The output artifact of a manifest that is stored under the name `reference`. */
export function artifactOf(
  object: KubeObject,
  reference: string,
  version: string,
  account?: string,
): SpinnakerArtifact {
  const usual = USUAL_KINDS.some((resource) => kindName(resource) === kindName(object));
  const metadata = { ...(account && { account }), ...(!usual && { apiVersion: object.apiVersion }) };
  return {
    type: typeOf(object),
    name: object.metadata.name,
    location: object.metadata.namespace ?? '',
    version,
    reference,
    ...(Object.keys(metadata).length > 0 && { metadata }),
  };
}

/** Stands for the object that a `kubernetes/*` artifact names. With no `location`, it is in `namespace`. */
export function objectOf(artifact: SpinnakerArtifact, namespace: string): KubeObject | undefined {
  if (!artifact.type?.startsWith(KUBERNETES) || !artifact.name) return undefined;
  const [written = '', ...group] = artifact.type.slice(KUBERNETES.length).split('.');
  const kind = group.length > 0 ? written : written.replace(/^./, (first) => first.toUpperCase());
  const usual = group.length > 0 ? undefined : USUAL_KINDS.find((resource) => resource.kind === kind);
  const stated = stringAt(artifact, ['metadata', 'apiVersion']);
  // Our own artifact of a cluster-scoped object has an API version and an empty location.
  const fallback = stated && artifact.location === '' ? undefined : namespace;
  return {
    apiVersion: stated ?? usual?.apiVersion ?? [group.join('.'), 'v1'].filter(Boolean).join('/'),
    kind,
    metadata: {
      name: artifact.name,
      namespace: artifact.location === '' ? fallback : (artifact.location ?? fallback),
    },
  };
}

/** What a field gets. Where `reference` is left out, the name and the version spell it. */
export function referenceOf({ type, name, version, reference }: SpinnakerArtifact): string | undefined {
  if (reference) return reference;
  if (!name || !version) return undefined;
  if (type !== DOCKER_IMAGE) return `${name}-${version}`;
  return `${name}${version.includes(':') ? '@' : ':'}${version}`;
}

function faultOf(artifact: SpinnakerArtifact): [field: string, message: string] | undefined {
  if (artifact.type && !/^[\w./-]*\w$/.test(artifact.type))
    return ['type', 'is not a type, such as docker/image or kubernetes/configMap'];
  const isImage = artifact.type === DOCKER_IMAGE;
  if (!isImage && !artifact.type?.startsWith(KUBERNETES)) return undefined;
  const reference = referenceOf(artifact);
  if (!artifact.name) return ['name', 'is missing'];
  if (!reference) return ['reference', 'is missing; it is what the field will be set to'];
  if (!isImage) return /^[^\s/%]+$/.test(reference) ? undefined : ['reference', "is not an object's name"];
  if (!parseImage(artifact.name)) return ['name', 'is not an image name, such as gcr.io/shop/web'];
  return parseImage(reference) ? undefined : ['reference', 'is not an image, such as gcr.io/shop/web:1.2'];
}

/** `kubernetes/configmap` can mean only one thing, and would otherwise bind nothing in silence. */
function withUsualSpelling(artifact: SpinnakerArtifact): SpinnakerArtifact {
  const types = [DOCKER_IMAGE, ...USUAL_KINDS.map(typeOf)];
  const type = types.find((usual) => usual.toLowerCase() === artifact.type?.toLowerCase());
  return type ? { ...artifact, type } : artifact;
}

export function untypedArtifacts(artifacts: SpinnakerArtifact[]): string[] {
  return artifacts.flatMap(({ type, name }) =>
    type ? [] : `the artifact ${name ?? '(no name)'} has no type, and is ignored`,
  );
}

const inputSchema = spinnakerArtifactSchema.transform(withUsualSpelling).superRefine((artifact, context) => {
  const [field, message] = faultOf(artifact) ?? [];
  if (field) context.addIssue({ code: 'custom', path: [field], message });
});

/** One artifact, a list of them, or the whole answer of an earlier deploy. */
export const inputArtifactsSchema = z.preprocess(
  (value) => (isPlainObject(value) ? (value.artifacts ?? [value]) : (value ?? [])),
  z.array(inputSchema, { error: 'must be a list of artifacts' }),
);
