import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { originOf } from '../../../shared/copies/marks.ts';
import {
  asStored,
  authored,
  isConfig,
  kindName,
  type Manifest,
} from '../../../shared/deploy/input/manifest.ts';
import { contentOf, sameContent, withData } from '../../../shared/kube/objects/content.ts';
import { differingKeys } from '../../../shared/kube/objects/history.ts';
import { formatKey, keyOf } from '../../../shared/kube/objects/key.ts';
import {
  describeObject,
  groupOf,
  placeholder,
  type KubeObject,
} from '../../../shared/kube/objects/kube-object.ts';
import { APP, BODY_COPIES, label, withMetadata } from '../../../shared/kube/objects/metadata.ts';
import {
  ARTIFACTS,
  configResources,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  ROLLOUT_POLICIES,
  type ApiResource,
} from '../../../shared/kube/objects/resources.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { listed } from '../../../shared/kube/values/text.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { referrerResources } from '../../../shared/workloads/kinds.ts';
import { afterApply } from './merge.ts';
import { remarkOn, type Remarked } from './report.ts';

/** One manifest, applied in pretence. */
export interface Applied {
  resource: ApiResource;
  before?: KubeObject;
  after: KubeObject;
}

export interface Applying {
  namespace: string;
  replace?: boolean;
}

const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;

/** The kinds that set something off, or follow. */
async function followedKinds({ cluster, config }: Context): Promise<ApiResource[]> {
  const referrers = await Promise.all(referrerResources(config).map((id) => cluster.resolve(id)));
  const own = [NAMESPACES, ROLLOUT_POLICIES, REPLICATED_CONFIG_MAPS, ARTIFACTS, ...configResources(config)];
  return [...own, ...referrers.filter((kind) => kind !== undefined)];
}

/** Why the API server would not take the new content. */
function whyRefused(before: KubeObject, after: KubeObject): string | undefined {
  if (!isConfig(before) || sameContent(before, after)) return undefined;
  if (contentOf(before).type !== contentOf(after).type) return 'the type of a Secret cannot change';
  return before.immutable === true ? 'it is immutable' : undefined;
}

function notesOn(before: KubeObject, written: KubeObject, after: KubeObject): string[] {
  const what = describeObject(before);
  const kept = isConfig(after)
    ? differingKeys(contentOf(written), contentOf(after)).map((key) => key.slice(1))
    : [];
  const [app, home] = [
    label(before, APP),
    isConfig(before) && !sameContent(before, after) && originOf(before),
  ];
  return [
    kept.length > 0 &&
      `${what} keeps ${listed(kept)}, which no earlier apply set; --replace shows it without.`,
    app &&
      `The app ${app} has objects here. For what its deploy would do: kube-ripple deploy -a ${app} --dry-run`,
    home && `${what} is a copy from ${home}, so an edit of it is put back.`,
  ].filter((note) => typeof note === 'string');
}

/** Writes manifests into a dry run. */
export class Applier {
  readonly applied = new Map<string, Applied>();
  readonly warnings: Remarked[] = [];
  readonly notes = new Set<string>();

  constructor(
    private readonly context: Context,
    private readonly options: Applying,
  ) {}

  async applyAll(manifests: Manifest[]): Promise<void> {
    const kinds = await followedKinds(this.context);
    for (const manifest of manifests) await this.checkKind(manifest);
    const placed = manifests.flatMap((manifest) => {
      const resource = kinds.find((kind) => kindName(kind) === kindName(manifest.object));
      return resource ? { resource, written: this.placed(resource, manifest) } : [];
    });
    const { cluster, config } = this.context;
    await pLimit(config.concurrency).map(placed, ({ resource, written }) =>
      cluster.get(keyOf(resource, written.metadata)),
    );
    for (const { resource, written } of placed) await this.apply(resource, written);
    for (const name of new Set(placed.flatMap(({ written }) => written.metadata.namespace ?? [])))
      await this.ensureNamespace(name);
  }

  /** A misspelt kind must not pass for one that sets nothing off. Only a group with a dot can come with a later CRD. */
  private async checkKind({ object: { apiVersion, kind }, origin }: Manifest): Promise<void> {
    if (await this.context.cluster.resolve({ apiVersion, kind })) return;
    const unserved = `cluster does not serve ${kind} in ${apiVersion}`;
    if (groupOf(apiVersion).includes('.')) this.notes.add(`The ${unserved}, so those are left out.`);
    else throw new InputError(`${origin}: kind: the ${unserved}; check the spelling of both`);
  }

  private placed(resource: ApiResource, manifest: Manifest): KubeObject {
    const {
      metadata: { namespace = this.options.namespace, ...metadata },
      ...body
    } = asStored(manifest);
    if (!OBJECT_NAME.test(metadata.name))
      throw new InputError(
        `${manifest.origin}: metadata.name: must be lower-case letters, digits, inner dashes and dots`,
      );
    const object = { ...body, metadata: resource.namespaced ? { ...metadata, namespace } : metadata };
    if (resource === NAMESPACES)
      return withMetadata(object, { labels: { 'kubernetes.io/metadata.name': metadata.name } });
    return withMetadata(object, {
      annotations: Object.fromEntries(BODY_COPIES.map((name) => [name, undefined])),
    });
  }

  private async apply(resource: ApiResource, written: KubeObject): Promise<void> {
    const { cluster } = this.context;
    const key = keyOf(resource, written.metadata);
    const live = await cluster.get(key);
    const merged = afterApply(live, written);
    const after = this.options.replace && isConfig(written) ? withData(merged, contentOf(written)) : merged;
    const refusal = live && whyRefused(live, after);
    if (refusal)
      return void this.warnings.push(
        remarkOn(written, 'WriteRefused', `the API server would refuse it, since ${refusal}`),
      );
    for (const note of live ? notesOn(live, written, after) : []) this.notes.add(note);
    if (live && isDeepStrictEqual(authored(live), authored(after))) return;
    const { generation = 0 } = after.metadata;
    const metadata = {
      ...after.metadata,
      generation: generation + Number(!isDeepStrictEqual(live?.spec, after.spec)),
    };
    await cluster.write({
      verb: 'apply',
      resource,
      object: { ...after, metadata },
      fieldManager: 'preview',
      summary: 'the manifest',
    });
    // An object may come twice, and the later one then goes over the earlier.
    const { before } = this.applied.get(formatKey(key)) ?? { before: live };
    this.applied.set(formatKey(key), { resource, before, after });
  }

  private async ensureNamespace(name: string): Promise<void> {
    const { cluster, allows } = this.context;
    if (!allows(name))
      this.notes.add(`The "namespaces" setting leaves out ${name}, so nothing follows there.`);
    else if (!(await cluster.getMetadata(keyOf(NAMESPACES, { name })))) {
      this.notes.add(`There is no namespace ${name}; it is taken as made first.`);
      await this.apply(
        NAMESPACES,
        this.placed(NAMESPACES, { object: placeholder(NAMESPACES.kind, { name }), origin: '--namespace' }),
      );
    }
  }
}
