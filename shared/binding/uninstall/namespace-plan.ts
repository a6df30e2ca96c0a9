import { describeObject, isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { withMetadata } from '../../kube/objects/metadata.ts';
import type { Create, Write } from '../../kube/objects/write.ts';
import type { UninstallChoices } from '../../runtime/module.ts';
import type { Family } from '../../sources/versions/family.ts';
import { newVersion, SALT, type Version, VERSION_SOURCE } from '../../sources/versions/version.ts';
import { readStamp } from '../../workloads/marks.ts';
import { decideImages } from '../decisions/image.ts';
import type { ObservedNamespace } from '../plans/namespace.ts';
import { type Frozen, planUnbinding, shieldedFrom, type Unbinding } from './workload-plan.ts';

/** What uninstalling means in one namespace: the next writes, and the whole of it in words. */
export interface NamespaceUnbinding {
  namespace: string;
  writes: Write[];
  /** What the user must mend first. */
  obstacles: string[];
  unbindings: Unbinding[];
  remade: string[];
  repointed: string[];
  /** Workloads whose new Pods would get other content once `admit` is gone. */
  shielded: string[];
  staying: string[];
  images: string[];
}

/** From the newest version that something still names. */
function remake(family: Family, version: Version): Create {
  const { apiVersion, kind, metadata, ...body } = withMetadata(
    newVersion(version.object, family.key.name, 0),
    {
      annotations: { [VERSION_SOURCE]: undefined, [SALT]: undefined },
    },
  );
  const object = {
    apiVersion,
    kind,
    metadata: { ...metadata, labels: undefined },
    ...body,
    immutable: undefined,
  };
  return { verb: 'create', resource: family.key, object, summary: `from ${version.name}` };
}

function remakes(leaving: Frozen[]): Map<Family, Create> {
  const orphans = new Set(leaving.flatMap(({ family }) => (family.source ? [] : family)));
  return new Map(
    [...orphans].flatMap((family) => {
      const version = family.versions.find((one) => leaving.some((frozen) => frozen.version === one));
      return version ? [[family, remake(family, version)] as const] : [];
    }),
  );
}

function obstaclesTo(
  { object, frozen }: Unbinding,
  remade: Map<Family, Create>,
  choices: UninstallChoices,
): string[] {
  const messages = frozen.flatMap(({ family, name, id, stays }) => {
    if (stays) return [];
    if (family.source && isTerminating(family.source)) return `${id} is being deleted; wait until it is gone`;
    return family.source || remade.has(family) ? [] : `${name} and ${id} are both gone; create ${id}`;
  });
  if (!choices.secrets && Object.keys(readStamp(object)).some((id) => id.startsWith('secret/')))
    messages.push('it is bound to a Secret, but the "secrets" setting is off; set RIPPLE_SECRETS=true');
  return messages.map((message) => `${describeObject(object)}: ${message}`);
}

function describeRepoint({ object, frozen, rolls }: Unbinding): string[] {
  const moves = frozen.flatMap(({ name, family, stays }) => (stays ? [] : `${name} -> ${family.key.name}`));
  const effect = object.kind === 'CronJob' ? 'from its next Job' : rolls ? 'rolls' : 'no pods roll';
  return moves.length > 0 ? [`${describeObject(object)}: ${moves.join(', ')} (${effect})`] : [];
}

export function planNamespaceUnbinding(
  { namespace, referrers, inputs, unreadable = [] }: ObservedNamespace,
  choices: UninstallChoices,
): NamespaceUnbinding {
  const living =
    !namespace || isTerminating(namespace) ? [] : referrers.filter(({ object }) => !isTerminating(object));
  const unbindings = living.map((referrer) => planUnbinding(referrer, inputs, choices.keepPinned));
  const remade = remakes(unbindings.flatMap(({ frozen }) => frozen.filter(({ stays }) => !stays)));
  // A source that is made again has the content of one version, so those on another will stay.
  const families = inputs.families.map((family) => ({
    ...family,
    source: family.source ?? remade.get(family)?.object,
  }));
  const outcomes =
    remade.size > 0
      ? living.map((one) => planUnbinding(one, { ...inputs, families }, choices.keepPinned))
      : unbindings;
  const imagesOf = (object: KubeObject): string[] =>
    decideImages(object, inputs.artifacts).flatMap(({ fields }) => fields.map(({ value }) => value));
  const obstacles = (unbinding: Unbinding): string[] => obstaclesTo(unbinding, remade, choices);
  const free = unbindings.filter((unbinding) => obstacles(unbinding).length === 0);
  return {
    namespace: namespace?.metadata.name ?? '',
    unbindings,
    writes: [...remade.values(), ...free.flatMap(({ write }) => write ?? [])],
    obstacles: [...unreadable, ...unbindings.flatMap(obstacles)],
    remade: [...remade.values()].map(({ object, summary }) => `${describeObject(object)}, ${summary}`),
    repointed: outcomes.flatMap(describeRepoint),
    shielded: living.flatMap(({ object }) => shieldedFrom(object, inputs)),
    staying: outcomes.flatMap(({ object, frozen }) =>
      frozen.flatMap(({ name, stays }) =>
        stays ? `${describeObject(object)}: ${name}, since ${stays}` : [],
      ),
    ),
    images: living.flatMap(({ object }) =>
      [...new Set(imagesOf(object))].map((image) => `${describeObject(object)}: ${image}`),
    ),
  };
}
