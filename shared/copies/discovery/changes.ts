import pLimit from 'p-limit';
import { honoursPeers } from '../../compat/replicators.ts';
import type { Change } from '../../events/change.ts';
import { FEW_NAMESPACES } from '../../kube/client/read-many.ts';
import { formatKey, type Key, keyOf, type ResourceId, sameResource } from '../../kube/objects/key.ts';
import { COPY_FROM } from '../../kube/objects/metadata.ts';
import { ARTIFACTS, CONFIG_MAPS, REPLICATED_CONFIG_MAPS } from '../../kube/objects/resources.ts';
import { labelValue } from '../../kube/values/digest.ts';
import type { Context } from '../../runtime/context.ts';
import { parseVersionName } from '../../sources/versions/scheme.ts';
import { COPY_OF, homeOf, originOf, pullLabel, PULLS, SOURCE } from '../marks.ts';
import { addListed } from './survey.ts';
import type { WorkList } from './work-list.ts';

/** Keeps a selector, and so the URL, short. */
const VALUES_PER_LIST = 50;
const LABEL_VALUE = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;

function inChunks(keys: Key[]): Key[][] {
  const count = Math.ceil(keys.length / VALUES_PER_LIST);
  return Array.from({ length: count }, (_, at) =>
    keys.slice(at * VALUES_PER_LIST, (at + 1) * VALUES_PER_LIST),
  );
}

const oneOf = (name: string, values: string[]): string => `${name} in (${[...new Set(values)].join(',')})`;

/** Works out what changes to one kind of source mean. Lists are shared by the whole batch. */
export class KindChanges {
  /** Gone, or with nothing on them that tells what they were before. */
  private readonly unexplained: Key[] = [];
  private readonly pullable: Key[] = [];

  constructor(
    private readonly context: Context,
    private readonly work: WorkList,
    private readonly resource: ResourceId,
  ) {}

  async add(changes: (Change & Key)[]): Promise<void> {
    const many = changes.length > FEW_NAMESPACES;
    await pLimit(this.context.config.concurrency).map(changes, (change) => this.addOne(change, many));
    await Promise.all([this.addWaitingSources(), this.addFormerSources(), this.addPullers()]);
  }

  private async addOne(change: Change & Key, trustLabels: boolean): Promise<void> {
    const key = keyOf(this.resource, change);
    const gone = change.verb === 'delete';
    const home = change.labels?.[COPY_FROM];
    if (trustLabels && home && !gone) return this.work.place(key, home);
    const object = gone && trustLabels ? undefined : await this.context.cluster.getMetadata(key);
    const roles = object && this.work.object(this.resource, object);
    if (roles?.offers) this.pullable.push(key);
    const explained = roles && (change.verb === 'create' || roles.pushes || roles.origin !== undefined);
    if (gone || !explained) this.addUnexplained(key);
  }

  private addUnexplained(key: Key): void {
    // Versions come and go all the time, and no source or copy has such a name.
    const isVersion = !sameResource(key, ARTIFACTS) && parseVersionName(key.name);
    if (isVersion || ![key.name, key.namespace ?? ''].every((part) => LABEL_VALUE.test(part))) return;
    this.unexplained.push(key);
    this.pullable.push(key);
  }

  /** It may have been a copy, or have stood in the way of one. */
  private async addWaitingSources(): Promise<void> {
    const [first] = this.unexplained;
    if (!first) return;
    const name = this.unexplained.every((key) => key.name === first.name) ? first.name : undefined;
    const { cluster } = this.context;
    const sources = await Promise.all([
      cluster.listMetadata(this.resource, { name, labelSelector: SOURCE }),
      sameResource(this.resource, CONFIG_MAPS) ? cluster.listMetadata(REPLICATED_CONFIG_MAPS, { name }) : [],
    ]);
    for (const { metadata } of sources.flat())
      for (const key of this.unexplained)
        if (key.name === metadata.name) this.work.place(key, homeOf(metadata));
  }

  /** It may have been a source: then its copies say so. */
  private async addFormerSources(): Promise<void> {
    for (const keys of inChunks(this.unexplained)) {
      const homes = oneOf(COPY_FROM, keys.map(homeOf));
      const names = keys.map(({ name }) => labelValue(name));
      const query = { labelSelector: `${homes},${oneOf(COPY_OF, names)}`, metadataOnly: true };
      const changed = new Set(keys.map(formatKey));
      for await (const copy of this.context.cluster.scan(this.resource, query)) {
        const source = keyOf(this.resource, { namespace: originOf(copy), name: copy.metadata.name });
        if (changed.has(formatKey(source))) this.work.push(source);
      }
    }
  }

  private async addPullers(): Promise<void> {
    if (!honoursPeers(this.context.config.compat)) return;
    for (const keys of inChunks(this.pullable))
      await addListed(this.context, this.work, this.resource, {
        labelSelector: oneOf(PULLS, keys.map(pullLabel)),
      });
  }
}
