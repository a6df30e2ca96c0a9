import { googleAccessToken } from '../../kube/client/http/google-identity.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { decodeText } from '../../kube/values/text.ts';
import type { SpinnakerArtifact } from '../../registries/spinnaker-artifact.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { download, shownUrl, type Download } from './download.ts';
import type { ManifestText } from './read.ts';

export interface FetchRules extends Pick<
  Config,
  'deployMaxBytes' | 'deployFetchTimeout' | 'githubToken' | 'githubApi' | 'storageApi'
> {
  allowsOrigin(origin: string): boolean;
  allowsBucket(bucket: string): boolean;
}

function urlOf(reference: string, rules: FetchRules): URL {
  const url = /^https?:\/\//i.test(reference) && URL.canParse(reference) ? new URL(reference) : undefined;
  if (!url || url.username || url.password)
    throw new InputError(
      'the reference of a manifest artifact must be an http(s) URL with no user or password',
    );
  if (!rules.allowsOrigin(url.origin))
    throw new InputError(`${shownUrl(url)}: ${url.origin} is not in the deployHosts setting`);
  return url;
}

function githubFile({ reference = '', version }: SpinnakerArtifact, rules: FetchRules): Download {
  const url = urlOf(reference, rules);
  if (!/^(\/api\/v3)?\/repos\/[^/]+\/[^/]+\/contents\/./.test(url.pathname))
    throw new InputError(
      `${shownUrl(url)}: a github/file is https://api.github.com/repos/OWNER/REPO/contents/PATH`,
    );
  if (version) url.searchParams.set('ref', version);
  const token = url.origin === rules.githubApi ? rules.githubToken : undefined;
  return { url, name: shownUrl(url), accept: 'application/vnd.github.raw+json', token };
}

async function gcsObject({ reference = '' }: SpinnakerArtifact, rules: FetchRules): Promise<Download> {
  const [, bucket, path, generation] =
    /^(?:gs:\/\/)?([a-z0-9][\w.-]+)\/(.+?)(?:#(\d+))?$/.exec(reference) ?? [];
  if (!bucket || !path || /^\.\.?$/.test(path))
    throw new InputError('a gcs/object is gs://BUCKET/PATH, or gs://BUCKET/PATH#GENERATION');
  const name = `gs://${bucket}/${path}`;
  if (!rules.allowsBucket(bucket))
    throw new InputError(`${name}: ${bucket} is not in the deployBuckets setting`);
  const object = encodeURIComponent(Buffer.from(path).toString());
  const url = new URL(`/storage/v1/b/${bucket}/o/${object}?alt=media`, rules.storageApi);
  if (generation) url.searchParams.set('generation', generation);
  return { url, name, token: await googleAccessToken() };
}

function embedded({ reference = '', name = 'embedded/base64' }: SpinnakerArtifact): {
  name: string;
  bytes: Buffer;
} {
  const text = reference.replace(/\s/g, '');
  if (!/^[A-Za-z0-9+/]+={0,2}$/.test(text) || text.length % 4 === 1)
    throw new InputError(`${name}: the reference is not base64`);
  return { name, bytes: Buffer.from(text, 'base64') };
}

async function locate(artifact: SpinnakerArtifact, rules: FetchRules): Promise<Download> {
  if (artifact.type === 'github/file') return githubFile(artifact, rules);
  if (artifact.type === 'gcs/object') return gcsObject(artifact, rules);
  if (artifact.type !== 'http/file') {
    const types = 'embedded/base64, http/file, github/file or gcs/object';
    throw new InputError(`the type of a manifest artifact must be ${types}, not "${artifact.type ?? ''}"`);
  }
  const url = urlOf(artifact.reference ?? '', rules);
  return { url, name: shownUrl(url) };
}

/** `inline` and the text of each artifact. The size limit holds for all of them together. */
export async function fetchSources(
  inline: ManifestText[],
  artifacts: SpinnakerArtifact[],
  rules: FetchRules,
): Promise<ManifestText[]> {
  let left = rules.deployMaxBytes;
  const spend = (name: string, bytes: number): void => {
    if ((left -= bytes) < 0)
      throw new InputError(`${name}: the manifests are larger than deployMaxBytes (${rules.deployMaxBytes})`);
  };
  for (const { name, text } of inline) spend(name, Buffer.byteLength(text));
  const sources = [...inline];
  for (const artifact of artifacts) {
    if (artifact.type === 'embedded/base64') {
      const { name, bytes } = embedded(artifact);
      spend(name, bytes.length);
      sources.push({ name, text: decodeText(bytes) });
      continue;
    }
    const wanted = await locate(artifact, rules);
    const allows = (origin: string): boolean => origin === wanted.url.origin || rules.allowsOrigin(origin);
    const bytes = await download(wanted, { allows, timeoutMs: rules.deployFetchTimeout, maxBytes: left });
    spend(wanted.name, bytes.length);
    sources.push({ name: wanted.name, text: decodeText(bytes) });
  }
  return sources;
}
