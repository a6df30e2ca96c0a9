import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { formatPath, isPlainObject, setAt, stringAt, type Path } from '../../kube/values/fields.ts';
import { InputError, sentence } from '../../kube/values/input-error.ts';
import { DOCKER_IMAGE, type SpinnakerArtifact } from '../../registries/spinnaker-artifact.ts';
import { podTemplatePath } from '../../workloads/kinds.ts';
import { explicitRefsOf } from '../../workloads/references/explicit-refs.ts';
import { parseImage } from '../../workloads/references/image.ts';
import {
  imageReferences,
  ObjectReferences,
  repoint,
  type Reference,
} from '../../workloads/references/references.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { isConfig, type Manifest } from '../input/manifest.ts';
import { objectOf, referenceOf } from './object-artifacts.ts';

/** On a pod template: the versions that the workload's explicit refs name, so that a new one rolls the pods. */
export const EXPLICIT_VERSIONS = 'kube-ripple.dev/explicit-versions';

export const IMAGE_MATCHES = ['match-name-and-tag', 'match-name-only'] as const;

export interface Inputs {
  /** Of manifests and artifacts that name none. */
  namespace: string;
  artifacts: SpinnakerArtifact[];
  requiredArtifacts: SpinnakerArtifact[];
  account?: string;
  imageMatch?: (typeof IMAGE_MATCHES)[number];
}

/** Something that a field may name. The artifact is asked for only once a field does. */
export interface Target {
  object: KubeObject;
  artifact(): SpinnakerArtifact;
}

/** A field reaches into another namespace only where it says so. */
function reaches(referrer: KubeObject, reference: Reference, target: KubeObject): boolean {
  const stated = reference.explicit
    ? explicitRefsOf(referrer).refs.get(String(reference.path.at(-1)))?.namespace
    : stringAt(referrer, [...reference.path.slice(0, -1), 'namespace']);
  const [from, to] = [referrer.metadata.namespace, target.metadata.namespace];
  return Boolean(stated) || from === undefined || to === undefined || from === to;
}

/** Spinnaker's rule: a field whose type and value match an artifact's type and name gets its reference. */
export class Binder {
  readonly bound = new Set<SpinnakerArtifact>();
  private readonly targets = new Map<string, Target[]>();
  private readonly images = new Map<string | undefined, SpinnakerArtifact>();

  /** The first match wins: the deploy's own objects, then required artifacts, then optional ones. */
  constructor(
    own: Target[],
    private readonly inputs: Inputs,
    private readonly rules: readonly TemplateRule[],
  ) {
    for (const target of own) this.add(target);
    for (const artifact of [...inputs.requiredArtifacts, ...inputs.artifacts]) {
      const repository = artifact.type === DOCKER_IMAGE && parseImage(artifact.name ?? '')?.repository;
      if (repository && !this.images.has(repository)) this.images.set(repository, artifact);
      const object = objectOf(artifact, inputs.namespace);
      const account = stringAt(artifact, ['metadata', 'account']);
      if (object && (!account || !inputs.account || account === inputs.account))
        this.add({ object, artifact: () => artifact });
    }
  }

  private add(target: Target): void {
    const { name } = target.object.metadata;
    this.targets.set(name, [...(this.targets.get(name) ?? []), target]);
  }

  /** A bound copy. */
  bind({ object, origin }: Manifest): KubeObject {
    const [fault] = explicitRefsOf(object).faults.map(sentence);
    if (fault) throw new InputError(`${origin}: ${fault}`);
    const copy = structuredClone(object);
    for (const reference of imageReferences(object)) {
      const image = parseImage(reference.value);
      if (this.inputs.imageMatch === 'match-name-only' && (image?.tag ?? image?.digest)) continue;
      const artifact = this.images.get(image?.repository);
      if (artifact) this.set(copy, reference, artifact);
    }
    const explicit = this.matches(object).flatMap(([reference, target]) => {
      const value = this.set(copy, reference, target.artifact());
      return reference.explicit && value !== reference.value ? value : [];
    });
    const template = podTemplatePath(object);
    if (explicit.length > 0 && template && !['Pod', 'Job'].includes(object.kind))
      setAt(copy, [...template, 'metadata', 'annotations', EXPLICIT_VERSIONS], explicit.sort().join(','));
    return copy;
  }

  private matches(object: KubeObject): [Reference, Target][] {
    const references = new ObjectReferences(object, this.rules);
    const byField = new Map<string, [Reference, Target]>();
    for (const target of references.names.flatMap((name) => this.targets.get(name) ?? [])) {
      for (const reference of references.to(target.object)) {
        const field = JSON.stringify(reference.path);
        if (reference.value !== target.object.metadata.name || byField.has(field)) continue;
        if (reaches(object, reference, target.object)) byField.set(field, [reference, target]);
      }
    }
    return [...byField.values()];
  }

  private set(object: KubeObject, reference: Reference, artifact: SpinnakerArtifact): string {
    const value = referenceOf(artifact) ?? reference.value;
    if (value !== reference.value) repoint(object, reference, value);
    this.bound.add(artifact);
    return value;
  }

  /** Call it once every manifest is bound. */
  requireBound(): void {
    const spell = (artifact: SpinnakerArtifact): string =>
      `${artifact.type ?? '(no type)'} ${artifact.name ?? '(no name)'} (${referenceOf(artifact) ?? 'no reference'})`;
    const place = (artifact: SpinnakerArtifact): string =>
      `${spell(artifact)} ${objectOf(artifact, this.inputs.namespace)?.metadata.namespace ?? ''}`;
    const bound = new Set([...this.bound].map(place));
    const unbound = this.inputs.requiredArtifacts.filter((artifact) => !bound.has(place(artifact)));
    if (unbound.length === 0) return;
    throw new InputError(
      `no field took the required ${unbound.map(spell).join(', ')}; check the type, name and location, or make it optional`,
    );
  }
}

/** A warning for each image that an artifact is for, in a kind whose image fields we do not know. */
export function unboundImages({ object, origin }: Manifest, artifacts: SpinnakerArtifact[]): string[] {
  const repositories = artifacts.flatMap(({ type, name = '' }) =>
    type === DOCKER_IMAGE ? (parseImage(name)?.repository ?? []) : [],
  );
  if (repositories.length === 0 || isConfig(object) || imageReferences(object).length > 0) return [];
  const find = (value: unknown, path: Path): Path[] => {
    if (typeof value === 'string')
      return path.at(-1) === 'image' && repositories.includes(parseImage(value)?.repository ?? '')
        ? [path]
        : [];
    const entries = Array.isArray(value)
      ? [...value.entries()]
      : Object.entries(isPlainObject(value) ? value : {});
    return entries.flatMap(([step, inner]) => find(inner, [...path, step]));
  };
  return find(object, []).map(
    (path) =>
      `${origin}: ${formatPath(path)} is not bound, as the images of a ${object.kind} are not known; write it in`,
  );
}
