import { randomUUID } from 'node:crypto';

const GRPC_CODES = { 400: 3, 403: 7, 404: 5, 409: 10, 422: 3 };

/** A native audit event as GKE writes it to Cloud Logging. */
export function logEntryOf({
  verb,
  objectRef,
  responseStatus,
  requestURI = '',
  requestObject,
  responseObject,
}) {
  const { apiGroup = 'core', apiVersion = 'v1', resource, subresource } = objectRef;
  const name = objectRef.name ?? responseObject?.metadata?.name;
  const builtIn = !apiGroup.includes('.') || apiGroup.endsWith('.k8s.io');
  const prefix = builtIn
    ? `io.k8s.${apiGroup.replace('.k8s.io', '')}`
    : apiGroup.split('.').reverse().join('.');
  const scope = objectRef.namespace && resource !== 'namespaces' ? ['namespaces', objectRef.namespace] : [];
  const code = responseStatus?.code ?? 200;
  return {
    insertId: randomUUID(),
    logName: 'projects/test/logs/cloudaudit.googleapis.com%2Factivity',
    resource: {
      type: 'k8s_cluster',
      labels: { project_id: 'test', location: 'local', cluster_name: 'test' },
    },
    labels: requestURI.includes('dryRun=All') ? { 'command.gke.io/dryRun': 'All' } : {},
    protoPayload: {
      '@type': 'type.googleapis.com/google.cloud.audit.AuditLog',
      serviceName: 'k8s.io',
      methodName: [prefix, apiVersion, resource, subresource, verb].filter(Boolean).join('.'),
      resourceName: [apiGroup, apiVersion, ...scope, resource, name, subresource].filter(Boolean).join('/'),
      status: code < 300 ? {} : { code: GRPC_CODES[code] ?? 13 },
      request: Array.isArray(requestObject) ? undefined : requestObject,
      response: responseObject,
    },
  };
}

/** The body that a push subscription posts. `data` is JSON, unless it is a Buffer. */
export function pushBody(data, attributes = undefined) {
  const bytes = Buffer.isBuffer(data) || data === undefined ? data : Buffer.from(JSON.stringify(data));
  return {
    subscription: 'projects/test/subscriptions/ripple',
    message: {
      data: bytes?.toString('base64'),
      attributes,
      messageId: randomUUID(),
      publishTime: new Date().toISOString(),
    },
  };
}
