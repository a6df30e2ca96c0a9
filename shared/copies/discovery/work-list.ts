import { formatKey, keyOf, sameResource, type Key, type ResourceId } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { ADOPT_FROM, CLUSTER_HOME, sourceKey } from '../marks.ts';
import type { SourceScope } from '../observation.ts';
import { rolesOf, type Roles } from '../rule.ts';

/** Gathers what is to be reconciled, so that each source is reconciled once however many changes name it. */
export class WorkList {
  private readonly sources = new Map<string, { source: Key; namespaces?: Set<string> }>();
  private readonly pullers = new Map<string, Key>();

  constructor(private readonly context: Pick<Context, 'config' | 'allows'>) {}

  get pushes(): SourceScope[] {
    return [...this.sources.values()].map(({ source, namespaces }) => ({
      source,
      namespaces: namespaces && [...namespaces],
    }));
  }

  get pulls(): Key[] {
    return [...this.pullers.values()];
  }

  /** Without a namespace: in all. A source that we may not read is left alone, not taken for gone. */
  push(source: Key, namespace?: string): void {
    if (!this.context.allows(source.namespace)) return;
    const entry = this.sources.get(formatKey(source)) ?? { source, namespaces: new Set() };
    if (namespace === undefined) entry.namespaces = undefined;
    else entry.namespaces?.add(namespace);
    this.sources.set(formatKey(source), entry);
  }

  /** The place where the source with this home has, or would have, its copy. */
  place(copy: Key, home: string): void {
    if (home === copy.namespace || (home === CLUSTER_HOME && !sameResource(copy, CONFIG_MAPS))) return;
    this.push(sourceKey(copy, home, copy.name), copy.namespace);
  }

  /** Whatever an object takes part in. */
  object(resource: ResourceId, object: KubeObject): Roles {
    const key = keyOf(resource, object.metadata);
    const roles = rolesOf(object, this.context.config.compat);
    if (!this.context.allows(key.namespace)) return roles;
    if (roles.pushes) this.push(key);
    if (roles.pulls) this.pullers.set(formatKey(key), key);
    for (const home of [roles.origin, annotation(object, ADOPT_FROM)]) if (home) this.place(key, home);
    return roles;
  }
}
