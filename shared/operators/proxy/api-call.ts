import * as z from 'zod';
import type { ResourceId } from '../../kube/objects/key.ts';
import { objectMetaSchema, type KubeObject } from '../../kube/objects/kube-object.ts';
import { parseJson } from '../../kube/values/text.ts';
import { parseYaml } from '../../kube/yaml/read.ts';
import type { Context } from '../../runtime/context.ts';
import { isMarkedBy, withOwner } from '../owners/marks.ts';

/** What a URL of the API server is about. */
export interface Target extends ResourceId {
  namespace?: string;
  name?: string;
  subresource?: string;
}

/** Questions to the API server, which are posted like objects but never stored. */
const REVIEW_GROUPS = ['authentication.k8s.io', 'authorization.k8s.io'];

/** With `generateName` there is no name yet. */
const manifestSchema = z.looseObject({
  metadata: z.looseObject({
    ownerReferences: objectMetaSchema.shape.ownerReferences.nullable(),
    annotations: objectMetaSchema.shape.annotations.nullable(),
  }),
});

/** Undefined for discovery, versions and the like. */
export function targetOf(path: string): Target | undefined {
  const [root, ...steps] = decodeURIComponent(path).split('/').filter(Boolean);
  if (root !== 'api' && root !== 'apis') return undefined;
  const [group = '', , ...below] = root === 'api' ? ['', ...steps] : steps;
  const rest = below[0] === 'watch' ? below.slice(1) : below;
  const inNamespace =
    rest[0] === 'namespaces' && rest.length > 2 && !['status', 'finalize'].includes(rest[2] ?? '');
  const [resource, name, subresource] = inNamespace ? rest.slice(2) : rest;
  return resource
    ? { group, resource, namespace: inNamespace ? rest[1] : undefined, name, subresource }
    : undefined;
}

/** Undefined for a body that is neither JSON nor YAML; the API server has the last word on it. */
export function parseBody(body: Buffer, contentType = ''): unknown {
  try {
    return (
      parseJson(body.toString()) ??
      (contentType.includes('yaml') ? parseYaml(body.toString(), 'body') : undefined)
    );
  } catch {
    return undefined;
  }
}

/**
 * Whether this call must carry the owner's mark. An apply or a replacement drops whatever it leaves out, so
 * the mark is repeated on an object that has it. One that existed without it is never adopted.
 */
export async function needsMark(
  { cluster }: Context,
  owner: KubeObject,
  { method, contentType = '' }: { method?: string; contentType?: string },
  target: Target,
): Promise<boolean> {
  const { name, subresource, group } = target;
  if (subresource || REVIEW_GROUPS.includes(group)) return false;
  if (name === undefined) return method === 'POST';
  if (method !== 'PUT' && !(method === 'PATCH' && contentType.startsWith('application/apply-patch')))
    return false;
  const live = await cluster.getMetadata({ ...target, name });
  return !live || isMarkedBy(live, owner);
}

/** The manifest with the owner's mark; undefined if it is not a manifest. */
export function marked(manifest: unknown, { namespace }: Target, owner: KubeObject): object | undefined {
  const parsed = manifestSchema.safeParse(manifest).data;
  if (!parsed) return undefined;
  const { ownerReferences, annotations } = parsed.metadata;
  const metadata = {
    name: '',
    ownerReferences: ownerReferences ?? undefined,
    annotations: annotations ?? undefined,
  };
  const marks = withOwner({ apiVersion: '', kind: '', metadata }, namespace, owner).metadata;
  return {
    ...parsed,
    metadata: { ...parsed.metadata, ownerReferences: marks.ownerReferences, annotations: marks.annotations },
  };
}
