/** An image reference by the distribution grammar. */
export interface Image {
  /** In full, so that `nginx` and `docker.io/library/nginx` are one. */
  repository: string;
  /** The repository as it was written. */
  name: string;
  tag?: string;
  digest?: string;
}

const HOST = /^(?:[a-z0-9]+(?:(?:\.|-+)[a-z0-9]+)*|\[[0-9a-f:]+\])(?::\d+)?$/i;
const PATH_COMPONENT = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
// Shorter than the grammar's 32 digits is let through: Spinnaker's own documentation abbreviates.
const DIGEST = /^[A-Za-z][A-Za-z0-9]*(?:[-_+.][A-Za-z][A-Za-z0-9]*)*:[0-9a-fA-F]+$/;
const DOCKER_HUB = ['docker.io', 'index.docker.io', 'registry-1.docker.io'];
const MAX_NAME = 255;

function repositoryOf(name: string): string | undefined {
  const [first = '', ...rest] = name.split('/');
  const hasHost = rest.length > 0 && (/[.:A-Z]/.test(first) || first === 'localhost');
  const path = hasHost ? rest : [first, ...rest];
  if ((hasHost && !HOST.test(first)) || !path.every((component) => PATH_COMPONENT.test(component)))
    return undefined;
  const host = hasHost ? first.toLowerCase() : 'docker.io';
  if (!DOCKER_HUB.includes(host)) return [host, ...path].join('/');
  return ['docker.io', ...(path.length === 1 ? ['library'] : []), ...path].join('/');
}

/** Undefined if the text is not an image reference. */
export function parseImage(text: string): Image | undefined {
  const [tagged = '', digest, ...extra] = text.trim().split('@');
  const colon = tagged.lastIndexOf(':');
  const hasTag = colon > tagged.lastIndexOf('/');
  const name = hasTag ? tagged.slice(0, colon) : tagged;
  const tag = hasTag ? tagged.slice(colon + 1) : undefined;
  if (extra.length > 0 || name.length > MAX_NAME) return undefined;
  if ((tag !== undefined && !TAG.test(tag)) || (digest !== undefined && !DIGEST.test(digest)))
    return undefined;
  const repository = repositoryOf(name);
  return repository === undefined ? undefined : { repository, name, tag, digest };
}

export function formatImage({ name, tag, digest }: Omit<Image, 'repository'>): string {
  return `${name}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
}

export function isTag(text: string): boolean {
  return TAG.test(text);
}

/** Whether a container has this image. A policy webhook may have added the digest of its tag. */
export function isSameImage(running: string, wanted: string | undefined): boolean {
  const [tagged = ''] = running.split('@');
  return running === wanted || tagged === wanted || `${running}:latest` === wanted;
}
