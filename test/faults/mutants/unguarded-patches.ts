import * as real from '../../../shared/kube/client/requests.ts';

export * from '../../../shared/kube/client/requests.ts';

export function writeRequest(resource, write) {
  const request = real.writeRequest(resource, { ...write, isWhole: false });
  if (write.verb !== 'patch') return request;
  return { ...request, body: request.body.filter(({ path }) => path !== '/metadata/resourceVersion') };
}
