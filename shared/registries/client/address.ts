import type { Fault } from '../../kube/values/input-error.ts';

/** Docker Hub serves its API and its tokens from hosts of their own. */
const DOCKER_HUB = { api: 'registry-1.docker.io', tokens: 'auth.docker.io' };

export const LOOK_UP_FAULTS = [
  'HostNotAllowed',
  'LoginRefused',
  'RateLimited',
  'NotFound',
  'RegistryFailed',
  'CannotPoll',
] as const;

export interface LookUpFault extends Fault {
  reason: (typeof LOOK_UP_FAULTS)[number];
  /** When the registry will take requests again. */
  retryAt?: number;
}

/** A look-up has no answer. It never quotes the registry, whose words may hold a token. */
export class LookUpError extends Error {
  constructor(readonly fault: LookUpFault) {
    super(fault.message);
  }
}

export function registryFailed(message: string, fix = 'it is tried again'): LookUpError {
  return new LookUpError({ reason: 'RegistryFailed', message, fix });
}

/** Where a repository's API is, ending in a slash; or why we may not go there. */
export function locate(repository: string, registryHosts: readonly string[]): URL | LookUpFault {
  const [named = '', ...path] = repository.split('/');
  const host = named === 'docker.io' ? DOCKER_HUB.api : named;
  const allowed = ['https', 'http']
    .map((scheme) => `${scheme}://${host}/v2/${path.join('/')}/`)
    .find((url) => URL.canParse(url) && registryHosts.includes(new URL(url).origin));
  if (allowed) return new URL(allowed);
  return {
    reason: 'HostNotAllowed',
    message: `kube-ripple may not call ${host}`,
    fix: `add ${host === DOCKER_HUB.api ? `${host} and ${DOCKER_HUB.tokens}` : host} to the setting registryHosts`,
  };
}
