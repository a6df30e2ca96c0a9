import { parseResource } from '../../shared/kube/objects/key.ts';
import { logEntryOf } from './log-entries.ts';

/** GKE's entry for `auditEntry('patch', 'deployments.apps', 'shop/web/scale')`; cluster-scoped: `/name`. */
export function auditEntry(verb, kind, path, { payload = {}, ...rest } = {}) {
  const { group, resource } = parseResource(kind);
  const [namespace, name, subresource] = path.split('/');
  const entry = logEntryOf({
    verb,
    objectRef: { apiGroup: group || undefined, resource, namespace, name, subresource },
  });
  return { ...entry, protoPayload: { ...entry.protoPayload, ...payload }, ...rest };
}
