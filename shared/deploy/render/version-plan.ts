import { sameContent } from '../../kube/objects/content.ts';
import { describeObject, isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { digest } from '../../kube/values/digest.ts';
import { InputError } from '../../kube/values/input-error.ts';
import type { SpinnakerArtifact } from '../../registries/spinnaker-artifact.ts';
import {
  KAPP,
  nextVersionName,
  parseVersionName,
  requestedScheme,
  reusable,
  SPINNAKER,
  SPINNAKER_VERSIONED,
  stemOf,
  type Scheme,
} from '../../sources/versions/scheme.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { APP_DIGEST, APP_VERSION_OF } from '../app/app.ts';
import { NONCE, standInAction } from '../input/annotations.ts';
import { identityOf, isConfig, kindName, type Manifest } from '../input/manifest.ts';
import { isKappVersionFor, kappAppOf } from '../kapp/marks.ts';
import { Binder, type Inputs } from './artifact-matcher.ts';
import { artifactOf } from './object-artifacts.ts';

const SPINNAKER_DEFAULTS = ['ConfigMap', 'Secret', 'Pod', 'ReplicaSet.apps'];

export interface Naming extends Inputs {
  /** `none` versions nothing, whatever the annotations say. */
  scheme: Scheme['name'] | 'none';
  /** The same for every delivery of one request. */
  id: string;
}

/** What exists under the names that one manifest's versions would have. */
export interface AppFamily {
  /** The app's own versions, whole. */
  versions: KubeObject[];
  /** Everyone's. */
  names: string[];
}

/** A manifest, bound and named. */
export interface Resolved<Written extends Manifest = Manifest> {
  manifest: Written;
  /** Bound, under the name that its author gave it. */
  plain: KubeObject;
  version?: KubeObject;
  artifact: SpinnakerArtifact;
}

export function deployScheme(object: KubeObject, scheme: Naming['scheme']): Scheme | undefined {
  if (scheme === 'none' || standInAction(object)) return undefined;
  // The cluster fills a token Secret in, so it could never equal its manifest.
  const isToken = object.type === 'kubernetes.io/service-account-token';
  const byDefault = scheme === 'spinnaker' && !isToken && SPINNAKER_DEFAULTS.includes(kindName(object));
  const unsaid = annotation(object, SPINNAKER_VERSIONED) === undefined;
  return requestedScheme(object) ?? (byDefault && unsaid ? SPINNAKER : undefined);
}

export function numberOf(object: KubeObject): number {
  return parseVersionName(object.metadata.name)?.number ?? -1;
}

/** Config values are compared with the live version itself, so no digest of a Secret is ever stored. */
function digestOf(object: KubeObject, scheme: Scheme, requestId: string): string {
  const { metadata, ...body } = object;
  const shape = isConfig(object) ? { ...body, data: null, binaryData: null } : body;
  if (scheme === KAPP) return digest([shape, metadata.labels ?? {}, metadata.annotations ?? {}]);
  // Spinnaker gives every deploy a ReplicaSet of its own.
  return digest([shape, kindName(object) === 'ReplicaSet.apps' ? requestId : null]);
}

function versionOf(plain: KubeObject, scheme: Scheme, family: AppFamily, requestId: string): KubeObject {
  const base = plain.metadata.name;
  const ours = family.versions.flatMap((live) => {
    const parsed = parseVersionName(live.metadata.name);
    return parsed?.stem === stemOf(base) ? { ...parsed, live } : [];
  });
  const sum = digestOf(plain, scheme, requestId);
  const same = reusable(ours, scheme).find(
    ({ live }) =>
      (annotation(live, APP_DIGEST) === sum || (kappAppOf(live) && isKappVersionFor(live, plain))) &&
      !isTerminating(live) &&
      (!isConfig(live) || sameContent(live, plain)),
  );
  const name = same?.live.metadata.name ?? nextVersionName(base, scheme, family.names);
  const version = {
    ...(isConfig(plain) && { immutable: true }),
    ...plain,
    metadata: { ...plain.metadata, name },
  };
  return withMetadata(version, { annotations: { [APP_VERSION_OF]: base, [APP_DIGEST]: sum } });
}

/** Binds and names every manifest. One that names a versioned object is resolved after it, so changes cascade. */
export function planAppVersions<Written extends Manifest>(
  { manifests, rules }: { manifests: Written[]; rules: readonly TemplateRule[] },
  naming: Naming,
  families: ReadonlyMap<string, AppFamily> = new Map(),
): { resolved: Resolved<Written>[]; bound: SpinnakerArtifact[] } {
  const done = new Map<Written, Resolved<Written>>();
  const open = new Set<Written>();
  const unversioned = new Map(
    manifests
      .filter(({ object }) => !deployScheme(object, naming.scheme))
      .map((one) => [one, artifactOf(one.object, one.object.metadata.name, '', naming.account)]),
  );
  const own = manifests
    // Left unversioned, a manifest that asks for versions must not hide the artifact of an earlier deploy.
    .filter(({ object }) => naming.scheme !== 'none' || !requestedScheme(object))
    .map((one) => ({ object: one.object, artifact: () => unversioned.get(one) ?? resolve(one).artifact }));
  const binder = new Binder(own, naming, rules);

  function resolve(manifest: Written): Resolved<Written> {
    const known = done.get(manifest);
    if (known) return known;
    const { object, origin } = manifest;
    if (open.has(manifest))
      throw new InputError(
        `${origin}: versioned ${describeObject(object)} names itself, directly or through others`,
      );
    open.add(manifest);
    let plain = binder.bind(manifest);
    if (naming.scheme !== 'none' && annotation(object, NONCE) !== undefined)
      plain = withMetadata(plain, { annotations: { [NONCE]: digest(naming.id) } });
    const scheme = deployScheme(object, naming.scheme);
    const family = families.get(identityOf(object)) ?? { versions: [], names: [] };
    const version = scheme && versionOf(plain, scheme, family, naming.id);
    const suffix = version ? scheme.suffix(numberOf(version)).slice(1) : '';
    const artifact =
      unversioned.get(manifest) ??
      artifactOf(object, (version ?? plain).metadata.name, suffix, naming.account);
    const resolved = { manifest, plain, version, artifact };
    done.set(manifest, resolved);
    return resolved;
  }

  const resolved = manifests.map(resolve);
  binder.requireBound();
  return { resolved, bound: [...binder.bound] };
}
