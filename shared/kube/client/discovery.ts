import * as z from 'zod';
import type { ResourceId } from '../objects/key.ts';
import { groupOf } from '../objects/kube-object.ts';
import { identifies, knownResource, type ApiResource, type KindId } from '../objects/resources.ts';
import { hasStatus } from './http/api-error.ts';
import type { Transport } from './http/transport.ts';

const GROUP_VERSION = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/;
const REMEMBER_MS = 600_000;

const version = z.object({ groupVersion: z.string() });
const groupSchema = z.object({ versions: z.array(version), preferredVersion: version.optional() });
const resourcesSchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

export function apiRoot(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
}

/** Maps kinds to URLs. A hit is remembered; a miss is asked again, so a new CRD is seen at once. */
export class Discovery {
  private readonly found = new Map<string, { resource: ApiResource; until: number }>();

  constructor(private readonly transport: Transport) {}

  async resolve(id: ResourceId | KindId, signal?: AbortSignal): Promise<ApiResource | undefined> {
    if (isComplete(id)) return id;
    const name = 'resource' in id ? `${id.group} ${id.resource}` : `${id.apiVersion}/${id.kind}`;
    const remembered = this.found.get(name);
    const cached =
      knownResource(id) ?? (remembered && remembered.until > Date.now() ? remembered.resource : undefined);
    if (cached) return cached;
    const versions = 'resource' in id ? await this.versionsOf(id.group, signal) : [id.apiVersion];
    for (const apiVersion of versions) {
      const resource = (await this.resourcesOf(apiVersion, signal)).find((served) => identifies(id, served));
      if (!resource) continue;
      this.found.set(name, { resource, until: Date.now() + REMEMBER_MS });
      return resource;
    }
    return undefined;
  }

  /** After a 404 on a whole collection: the version that we remember may no longer be served. */
  forget(resource: ResourceId): boolean {
    const stale = [...this.found].filter(([, entry]) => identifies(resource, entry.resource));
    for (const [name] of stale) this.found.delete(name);
    return stale.length > 0;
  }

  private async versionsOf(group: string, signal?: AbortSignal): Promise<string[]> {
    if (group === '') return ['v1'];
    if (!GROUP_VERSION.test(`${group}/v1`)) return [];
    const served = groupSchema.optional().parse(await this.read(`/apis/${group}`, signal));
    const versions = [served?.preferredVersion ?? [], served?.versions ?? []].flat();
    return [...new Set(versions.map(({ groupVersion }) => groupVersion))];
  }

  private async resourcesOf(apiVersion: string, signal?: AbortSignal): Promise<ApiResource[]> {
    if (!GROUP_VERSION.test(apiVersion)) return [];
    const served = resourcesSchema.optional().parse(await this.read(apiRoot(apiVersion), signal));
    return (served?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced }) => ({
        group: groupOf(apiVersion),
        resource: name,
        apiVersion,
        kind,
        namespaced,
      }));
  }

  private read(path: string, signal?: AbortSignal): Promise<unknown> {
    return this.transport.send({ path, signal }).catch((error: unknown) => {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    });
  }
}

function isComplete(id: ResourceId | KindId): id is ApiResource {
  return 'resource' in id && 'apiVersion' in id && 'kind' in id && 'namespaced' in id;
}
