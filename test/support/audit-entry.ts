import { parseResource } from '../../shared/objects/key.ts';

const CLUSTER_SCOPED = /^(namespaces|nodes|replicatedconfigmaps|customresourcedefinitions|clusterrole)/;

/** GKE's entry for a request, without bodies: `auditEntry('patch', 'deployments.apps', 'shop/web/scale')`. */
export function auditEntry(verb, kind, path, { payload = {}, ...rest } = {}) {
  const { group, resource } = parseResource(kind);
  const parts = path.split('/').filter(Boolean);
  const scope = CLUSTER_SCOPED.test(resource) ? [] : ['namespaces', parts.shift()];
  const domain = group.includes('.') ? group.split('.').reverse() : ['io.k8s', group || 'core'];
  return {
    logName: 'projects/sample-project/logs/cloudaudit.googleapis.com%2Factivity',
    resource: { type: 'k8s_cluster', labels: { location: 'europe-west1', cluster_name: 'main' } },
    protoPayload: {
      '@type': 'type.googleapis.com/google.cloud.audit.AuditLog',
      serviceName: 'k8s.io',
      methodName: [...domain, 'v1', resource, ...parts.slice(1), verb].join('.'),
      resourceName: [group || 'core', 'v1', ...scope, resource, ...parts].join('/'),
      authenticationInfo: { principalEmail: 'someone@example.com' },
      status: {},
      ...payload,
    },
    ...rest,
  };
}
