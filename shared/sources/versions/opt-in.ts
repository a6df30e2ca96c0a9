import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, APP, asksForStages, label } from '../../kube/objects/metadata.ts';
import type { Fault } from '../../kube/values/input-error.ts';
import { parseFlag } from '../../kube/values/text.ts';
import {
  KAPP,
  KAPP_VERSIONED,
  requestedScheme,
  SPINNAKER_VERSIONED,
  VERSION_OF,
  type Scheme,
} from './scheme.ts';

/** The tool that deployed this object and binds it from its own manifests, if any. */
export function deployedBy(object: KubeObject): string | undefined {
  if (label(object, APP) !== undefined) return 'kube-ripple deploy';
  if (label(object, 'kapp.k14s.io/app') ?? annotation(object, 'kapp.k14s.io/identity')) return 'kapp';
  return annotation(object, 'artifact.spinnaker.io/type') ? 'Spinnaker' : undefined;
}

/** Whether `version` has anything to do with, or say about, this object as a source. */
export function asksForVersions(object: KubeObject): boolean {
  if (label(object, VERSION_OF) !== undefined || deployedBy(object)) return false;
  const spinnaker = annotation(object, SPINNAKER_VERSIONED);
  return (
    asksForStages(object) ||
    annotation(object, KAPP_VERSIONED) !== undefined ||
    (spinnaker !== undefined && parseFlag(spinnaker) !== false)
  );
}

/** Undefined for an object that is not a source, or whose annotation cannot be read. */
export function schemeOf(object: KubeObject | undefined): Scheme | undefined {
  if (!object || !asksForVersions(object)) return undefined;
  return requestedScheme(object) ?? (asksForStages(object) ? KAPP : undefined);
}

/** What is wrong with the annotation that turns versioning on. While it is, nothing is guessed. */
export function schemeFault(source: KubeObject): Fault | undefined {
  if (!asksForVersions(source) || schemeOf(source)) return undefined;
  const written = annotation(source, SPINNAKER_VERSIONED) ?? '';
  return {
    message: `annotation ${SPINNAKER_VERSIONED} is "${written.slice(0, 40)}"`,
    fix: 'set it to "true" or "false"',
  };
}

/** How many versions to keep, the current one included. With a fault, all of them. */
export function retentionOf(source: KubeObject, scheme: Scheme): { keep: number; fault?: Fault } {
  const written = annotation(source, scheme.keepAnnotation);
  if (written === undefined) return { keep: scheme.keepByDefault };
  if (/^\+?\d+$/.test(written) && Number(written) >= 1) return { keep: Number(written) };
  const fix = 'set it to a whole number of at least 1, such as "5". Until then no version is pruned';
  return {
    keep: Infinity,
    fault: { message: `annotation ${scheme.keepAnnotation} is "${written.slice(0, 40)}"`, fix },
  };
}
