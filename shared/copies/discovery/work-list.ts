import { formatKey, keyOf, sameResource, type Key, type ResourceId } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, asksForMembers } from '../../kube/objects/metadata.ts';
import { CONFIG_MAPS } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import { ADOPT_FROM, CLUSTER_HOME, homeInHub, isHubLabel, sourceKey } from '../marks.ts';
import type { SourceScope } from '../observation.ts';
import { rolesOf, type Roles } from '../rule.ts';

/** Gathers what is to be reconciled, so that each source is reconciled once however many changes name it. */
export class WorkList {
  private readonly sources = new Map<string, { source: Key; namespaces?: Set<string> }>();
  private readonly sent = new Map<string, Key>();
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

  /** The sources that ask for copies in member clusters. */
  get toMembers(): Key[] {
    return [...this.sent.values()];
  }

  /** A source in all namespaces, and in the members that it asks for. */
  source(key: Key, object: KubeObject | undefined): void {
    this.push(key);
    if (asksForMembers(object) && this.context.allows(key.namespace)) this.sent.set(formatKey(key), key);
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
    // In a member that has an installation of its own, the hub's copies are the hub's.
    if (homeInHub(home) ?? isHubLabel(home)) return;
    if (home === copy.namespace || (home === CLUSTER_HOME && !sameResource(copy, CONFIG_MAPS))) return;
    this.push(sourceKey(copy, home, copy.name), copy.namespace);
  }

  /** Whatever an object takes part in. */
  object(resource: ResourceId, object: KubeObject): Roles {
    const key = keyOf(resource, object.metadata);
    const roles = rolesOf(object, this.context.config.compat);
    if (!this.context.allows(key.namespace)) return roles;
    if (roles.pushes) this.source(key, object);
    if (roles.pulls) this.pullers.set(formatKey(key), key);
    for (const home of [roles.origin, annotation(object, ADOPT_FROM)]) if (home) this.place(key, home);
    return roles;
  }
}
