import * as z from 'zod';
import { isPlainObject, stringAt } from '../../kube/values/fields.ts';
import { parseInput } from '../../kube/values/input-error.ts';
import { formatImage } from '../../workloads/references/image.ts';
import {
  ignoring,
  instantSchema,
  mergeNotifications,
  pushOf,
  requireImage,
  type Notification,
} from './published.ts';

const dockerHubSchema = z.object({
  repository: z.object({ repo_name: z.string() }),
  push_data: z.object({ tag: z.string().nullish(), pushed_at: z.number().min(0).max(1e11).nullish() }),
});

const quaySchema = z.object({
  docker_url: z.string(),
  // Older versions send a map from each tag to an image id, which is no digest.
  updated_tags: z.union([z.array(z.string()), z.record(z.string(), z.unknown()).transform(Object.keys)]),
});

const gitHubPackageSchema = z.object({
  package_version: z.object({
    package_url: z.string(),
    container_metadata: z.object({
      tag: z.object({ name: z.string().nullish(), digest: z.string().nullish() }).nullish(),
    }),
  }),
});

const ecrSchema = z.object({
  account: z.string(),
  region: z.string(),
  time: instantSchema,
  detail: z.object({
    'repository-name': z.string(),
    'image-digest': z.string(),
    'image-tag': z.string().nullish(),
  }),
});

function pushed(origin: string, image: Parameters<typeof formatImage>[0], pushedAt?: number): Notification {
  return pushOf(requireImage(formatImage(image), origin), pushedAt);
}

function fromDockerHub(body: unknown): Notification {
  const { repository, push_data: push } = parseInput(dockerHubSchema, body, 'Docker Hub');
  const image = { name: `docker.io/${repository.repo_name}`, tag: push.tag ?? undefined };
  return pushed('Docker Hub', image, push.pushed_at ? Math.round(push.pushed_at * 1000) : undefined);
}

function fromQuay(body: unknown): Notification {
  const { docker_url: name, updated_tags: tags } = parseInput(quaySchema, body, 'Quay');
  return mergeNotifications(tags.map((tag) => pushed('Quay', { name, tag })));
}

/** Its times are those of the package and of the digest, which a new tag need not move. */
function fromGitHub({
  action,
  package: named,
  registry_package: published = named,
}: Record<string, unknown>): Notification {
  if (action !== 'published' && action !== 'updated') return ignoring('this event of GitHub is not a push');
  if (stringAt(published, ['package_type'])?.toLowerCase() !== 'container')
    return ignoring('the package is not an image');
  const {
    package_url: url,
    container_metadata: { tag },
  } = parseInput(gitHubPackageSchema, published, 'GitHub: package').package_version;
  // The URL keeps the capitals of the owner's name, and ends in a colon if there is no tag.
  const { name } = requireImage(url.toLowerCase().replace(/:$/, ''), 'GitHub: package_url');
  return pushed('GitHub: tag', { name, tag: tag?.name ?? undefined, digest: tag?.digest ?? undefined });
}

function fromEcr(body: Record<string, unknown>): Notification {
  const told = (field: string): string | undefined => stringAt(body, ['detail', field]);
  if (
    body['detail-type'] !== 'ECR Image Action' ||
    told('action-type') !== 'PUSH' ||
    told('result') !== 'SUCCESS'
  )
    return ignoring('this event of ECR is not a successful push');
  const { account, region, time, detail } = parseInput(ecrSchema, body, 'ECR');
  const host = `${account}.dkr.ecr.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
  const name = `${host}/${detail['repository-name']}`;
  return pushed('ECR', { name, tag: detail['image-tag'] ?? undefined, digest: detail['image-digest'] }, time);
}

/** Reads a webhook of Docker Hub, Quay, GHCR or ECR. Undefined if it is none of theirs. */
export function readHostedWebhook(body: unknown): Notification | undefined {
  if (!isPlainObject(body)) return undefined;
  if ('push_data' in body) return fromDockerHub(body);
  if ('docker_url' in body)
    return 'updated_tags' in body ? fromQuay(body) : ignoring('this event of Quay is not a push');
  if ('package' in body || 'registry_package' in body) return fromGitHub(body);
  if ('hook_id' in body) return ignoring("GitHub's ping has arrived");
  return body.source === 'aws.ecr' ? fromEcr(body) : undefined;
}
