import { contentOf } from '../../kube/objects/content.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, COPY_FROM, label } from '../../kube/objects/metadata.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import { digest, labelValue } from '../../kube/values/digest.ts';
import { parseVersionName, type Scheme, stemOf, VERSION_OF } from './scheme.ts';

/** A label. Each time a version becomes current, it gets a number above all its siblings'. */
export const SEQUENCE = 'kube-ripple.dev/sequence';
/** Of fifteen digits, which a number holds exactly. */
export const HIGHEST_SEQUENCE = 999_999_999_999_999;
/** An annotation: the source's full name, which may be too long for the label. */
export const VERSION_SOURCE = 'kube-ripple.dev/version-source';
/** An annotation on a version of a copy: the home of that copy's source, which may revoke it. */
export const VERSION_FROM = 'kube-ripple.dev/version-from';
/** An annotation on a Secret's version: what its digest in a rollout's record is salted with. */
export const SALT = 'kube-ripple.dev/salt';
/** An annotation: when the version stopped being current. `grace` counts from here. */
export const SUPERSEDED_AT = 'kube-ripple.dev/superseded-at';

/** An annotation on a version that a hold made current: the sequence that it had before, which is its place in history. */
export const RELEASED_SEQUENCE = 'kube-ripple.dev/released-sequence';

/** Beside that one: the hold reaches the source's copies too. */
export const HELD = 'kube-ripple.dev/held';

/** The API server accepts a token Secret only if it names its account. */
const REQUIRED_ANNOTATIONS = ['kubernetes.io/service-account.name', 'kubernetes.io/service-account.uid'];

export interface Version {
  object: KubeObject;
  name: string;
  sourceName: string;
  scheme: Scheme;
  number: number;
  sequence: number;
  supersededAt?: number;
}

/** Undefined unless name, labels and annotations all fit together: any one of them is easy to forge. */
export function readVersion(object: KubeObject): Version | undefined {
  const { name } = object.metadata;
  const sourceName = annotation(object, VERSION_SOURCE) ?? '';
  const parsed = parseVersionName(name);
  const sequence = label(object, SEQUENCE) ?? '';
  if (parsed?.stem !== stemOf(sourceName) || label(object, VERSION_OF) !== labelValue(sourceName))
    return undefined;
  if (!/^\d{1,15}$/.test(sequence)) return undefined;
  const supersededAt = Date.parse(annotation(object, SUPERSEDED_AT) ?? '') || undefined;
  return {
    object,
    name,
    sourceName,
    scheme: parsed.scheme,
    number: parsed.number,
    sequence: Number(sequence),
    supersededAt,
  };
}

/**
 * Inherits content only. The source's labels and annotations would make Helm, Argo CD or Flux prune it, and an
 * ownerReference would let garbage collection take config that is in use.
 */
export function newVersion(source: KubeObject, name: string, sequence: number): KubeObject {
  const { namespace, name: sourceName, annotations = {} } = source.metadata;
  const required = Object.entries(annotations).filter(([key]) => REQUIRED_ANNOTATIONS.includes(key));
  const home = label(source, COPY_FROM);
  return {
    apiVersion: 'v1',
    kind: source.kind,
    metadata: {
      name,
      namespace,
      labels: { [VERSION_OF]: labelValue(sourceName), [SEQUENCE]: String(sequence) },
      annotations: {
        ...Object.fromEntries(required),
        [VERSION_SOURCE]: sourceName,
        ...(home && { [VERSION_FROM]: home }),
        ...(source.kind === SECRETS.kind && { [SALT]: digest([SALT, source.metadata.uid], 32) }),
      },
    },
    immutable: true,
    ...contentOf(source),
  };
}

/** The label of a Namespace in which a Pod may need a version that its template does not name. It lets `admit` hear of those. */
export const HAS_VERSIONS = 'kube-ripple.dev/has-versions';
