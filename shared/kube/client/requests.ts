import * as z from 'zod';
import { FIELD_MANAGER } from '../objects/field-owners.ts';
import { objectMetaSchema, type KubeObject } from '../objects/kube-object.ts';
import { BODY_COPIES } from '../objects/metadata.ts';
import type { ApiResource } from '../objects/resources.ts';
import { operationsBetween, type Write } from '../objects/write.ts';
import { escapeForYaml } from '../yaml/scalars.ts';
import type { ScanQuery } from './cluster.ts';
import { apiRoot } from './discovery.ts';
import type { ApiRequest } from './http/transport.ts';

export const PAGE_SIZE = 500;
/** The API server counts a page in objects, so we stop reading one at this size and ask for fewer. */
export const PAGE_BYTES = 4 * 1024 * 1024;

const itemSchema = z.looseObject({ metadata: objectMetaSchema });
export const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string().optional(), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullable(),
});

export function pathOf(resource: ApiResource, at: { namespace?: string; name?: string }): string {
  const scope = resource.namespaced && at.namespace ? `/namespaces/${encodeURIComponent(at.namespace)}` : '';
  const name = at.name === undefined ? '' : `/${encodeURIComponent(at.name)}`;
  return `${apiRoot(resource.apiVersion)}${scope}/${resource.resource}${name}`;
}

export function acceptMetadata(
  kind: 'PartialObjectMetadata' | 'PartialObjectMetadataList',
): Record<string, string> {
  return { accept: `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json` };
}

/** List items and metadata-only answers do not name their kind, so it is put back. */
export function toObject(resource: ApiResource, item: unknown, metadataOnly = false): KubeObject {
  const { apiVersion, kind } = resource;
  const object = itemSchema.parse(item);
  if (!metadataOnly) return Object.assign(object, { apiVersion, kind });
  for (const name of BODY_COPIES) Reflect.deleteProperty(object.metadata.annotations ?? {}, name);
  return { apiVersion, kind, metadata: object.metadata };
}

export function listRequest(resource: ApiResource, query: ScanQuery, next?: string): ApiRequest {
  const fieldSelector = query.name && `metadata.name=${query.name.replace(/[\\,=]/g, '\\$&')}`;
  return {
    path: pathOf(resource, { namespace: query.namespace }),
    query: {
      limit: query.pageSize ?? PAGE_SIZE,
      continue: next,
      labelSelector: query.labelSelector,
      fieldSelector,
    },
    headers: query.metadataOnly ? acceptMetadata('PartialObjectMetadataList') : undefined,
    maxBytes: query.pageSize === 1 ? undefined : PAGE_BYTES,
  };
}

export function writeRequest(resource: ApiResource, write: Write): ApiRequest {
  const { namespace, uid, resourceVersion } = write.object.metadata;
  const path = pathOf(resource, write.object.metadata);
  const query = { fieldManager: (write.verb === 'delete' ? undefined : write.fieldManager) ?? FIELD_MANAGER };
  switch (write.verb) {
    case 'create':
      return { method: 'POST', path: pathOf(resource, { namespace }), query, body: write.object };
    case 'apply': {
      const headers = { 'content-type': 'application/apply-patch+yaml' };
      return {
        method: 'PATCH',
        path,
        query: { fieldManager: write.fieldManager, force: true },
        headers,
        // The API server reads this body as YAML, which allows fewer raw characters than JSON.
        body: Buffer.from(escapeForYaml(JSON.stringify(write.object))),
      };
    }
    case 'patch': {
      if (write.isWhole) {
        // The API server keeps the managedFields that an update leaves out.
        const metadata = { ...write.desired.metadata, uid, resourceVersion, managedFields: undefined };
        return { method: 'PUT', path, query, body: { ...write.desired, metadata } };
      }
      // A stale `replace` answers 409; a failed `test` would answer 422, like an invalid object.
      const guard = { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
      return {
        method: 'PATCH',
        path: write.subresource ? `${path}/${write.subresource}` : path,
        query,
        headers: { 'content-type': 'application/json-patch+json' },
        body: [guard, ...operationsBetween(write.object, write.desired)],
      };
    }
    case 'delete': {
      const deleteOptions = { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' };
      const eviction = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { namespace, name: write.object.metadata.name },
        deleteOptions,
      };
      return write.evicts
        ? { method: 'POST', path: `${path}/eviction`, body: eviction }
        : { method: 'DELETE', path, body: deleteOptions };
    }
  }
}
