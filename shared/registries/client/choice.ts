import { listed } from '../../kube/values/text.ts';
import { parseImage } from '../../workloads/references/image.ts';
import type { LookUpFault } from './address.ts';
import type { Lookup, Repository } from './answers.ts';

/** Each costs a request or three. */
const MOST_TRIED = 10;

export interface Choice {
  image?: { askedAt: number; tag: string; digest: string };
  fault?: LookUpFault;
  /** Each better tag that was not taken, with the reason. */
  passedOver?: string[];
}

/** The platforms that the image `current` runs on, and the one with this digest does not. */
export async function platformsLost(
  repository: Repository,
  current: string | undefined,
  digest: string,
): Promise<Lookup<string[]>> {
  const running = parseImage(current ?? '');
  const none = { askedAt: Date.now(), value: [] };
  const known = running && (running.digest ?? (await repository.digest(running.tag ?? 'latest', 0)).value);
  if (known === undefined || known === digest) return none;
  const [before, after] = await Promise.all([repository.platforms(known), repository.platforms(digest)]);
  if (before.fault) return before;
  if (after.fault ?? after.value.length === 0) return after;
  return { ...none, value: before.value.filter((platform) => !after.value.includes(platform)) };
}

export interface Contest {
  /** The best tag but for these. */
  best: (except: ReadonlySet<string>) => string | undefined;
  /** The image that runs now. */
  current?: string;
  /** An answer about a tag may be an earlier one, if it was asked for at this time or later. */
  since: (tag: string) => number;
}

/** The best tag whose image exists, and runs wherever the current one does. A list may name a tag whose image is gone. */
export async function chooseImage(
  repository: Repository,
  { best, current, since }: Contest,
): Promise<Choice> {
  const tried = new Set<string>();
  const passedOver: string[] = [];
  for (let tag = best(tried); tag !== undefined && tried.size < MOST_TRIED; tag = best(tried.add(tag))) {
    const { askedAt, value: digest, fault } = await repository.digest(tag, since(tag));
    if (fault && fault.reason !== 'NotFound') return { fault };
    const lost = digest === undefined ? undefined : await platformsLost(repository, current, digest);
    if (lost?.fault) return { fault: lost.fault };
    if (digest !== undefined && lost?.value.length === 0)
      return { image: { askedAt, tag, digest }, passedOver };
    passedOver.push(lost ? `${tag} has no image for ${listed(lost.value)}` : `there is no such tag ${tag}`);
  }
  if (passedOver.length === 0) return {};
  return { fault: { reason: 'NotFound', message: listed(passedOver), fix: 'push it, or correct the name' } };
}
