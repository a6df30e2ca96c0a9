import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { patchIfChanged } from '../../kube/objects/write.ts';
import {
  compareTags,
  isAttachment,
  matchesRule,
  whyPassedOver,
  type TagRule,
} from '../../registries/tag-rule.ts';
import type { ImagePush } from '../../registries/webhooks/published.ts';
import { nothingToDo, type Plan } from '../../runtime/plan.ts';
import { parseImage } from '../../workloads/references/image.ts';
import { isImageOf, withStatus, type Artifact, type ArtifactStatus, type NotedPush } from './artifact.ts';

const KEPT_PUSHES = 20;
const KEPT_PASSED_OVER = 5;

export interface ObservedPush {
  artifact?: Artifact;
  push: ImagePush;
  now: number;
}

export function follows({ repository, rule }: Artifact, push: Pick<ImagePush, 'reference' | 'tag'>): boolean {
  return rule !== undefined && isImageOf(repository, push.reference) && matchesRule(rule, push.tag);
}

/** Best first. The sort is stable, so of two equals the one that is ahead stays ahead. */
export function ranked(rule: TagRule, pushes: NotedPush[]): NotedPush[] {
  return [...pushes].sort(
    (one, other) => compareTags(rule, other.tag, one.tag) || Date.parse(other.time) - Date.parse(one.time),
  );
}

/** When a push has waited out `minAge`. What the Artifact already stands at need not. */
export function ripeAt({ minAge, status }: Artifact, { reference, seen, time }: NotedPush): number {
  return minAge && reference !== status.latest ? Date.parse(seen ?? time) + minAge : 0;
}

/** Drops the worst. If only that one has waited out `minAge`, drops a newer one: else a stream of pushes would let none through. */
function trimmed(artifact: Artifact, pushes: NotedPush[], now: number): NotedPush[] {
  if (pushes.length <= KEPT_PUSHES) return pushes;
  const best = pushes.slice(0, KEPT_PUSHES);
  return best.some((push) => ripeAt(artifact, push) <= now) ? best : pushes.filter((_, index) => index !== 1);
}

/** A tag's digest is never given up for the bare tag, which a node may have cached as anything. */
function preferringDigests(pushes: NotedPush[]): NotedPush[] {
  const exact = pushes.filter(({ reference }) => parseImage(reference)?.digest);
  return pushes.filter((push) => exact.includes(push) || !exact.some(({ tag }) => tag === push.tag));
}

function isNews({ status }: Artifact, { reference, pushedAt }: ImagePush): boolean {
  const known = status.pushes.filter((noted) => noted.reference === reference);
  // Without a time, an image that comes a second time cannot be told from a redelivery.
  if (pushedAt === undefined)
    return known.length === 0 && !status.history.some((entry) => entry.reference === reference);
  const times = [...known.map(({ time }) => time), status.ignorePushesUntil ?? []].flat();
  return times.every((time) => pushedAt > Date.parse(time));
}

/**
 * `status.pushes` with one more, or undefined if that changes nothing. The list is the same in whatever order
 * pushes come, except that of two with the same time the later to arrive is ahead.
 */
export function withPush(artifact: Artifact, push: ImagePush, now: number): NotedPush[] | undefined {
  const { rule, status } = artifact;
  if (!rule || !isNews(artifact, push)) return undefined;
  const { reference, tag, pushedAt = now } = push;
  const last = status.pushes.find((other) => other.tag === tag);
  const seen = (last?.reference === reference && last.seen) || new Date(now).toISOString();
  const noted = { reference, tag, time: new Date(pushedAt).toISOString(), seen };
  const others = status.pushes.filter((other) => other.reference !== reference);
  const pushes = trimmed(artifact, ranked(rule, preferringDigests([noted, ...others])), now);
  return pushes.includes(noted) ? pushes : undefined;
}

/** Why the Artifact ignores a push to its repository. Only for semver and regexp, where the reason is not obvious. */
export function whyLeft({ repository, rule }: Artifact, { reference, tag }: ImagePush): string | undefined {
  const explains = rule?.by === 'semver' || rule?.by === 'regexp';
  return explains && isImageOf(repository, reference) && !isAttachment(tag)
    ? whyPassedOver(rule, tag)
    : undefined;
}

/** Those whose reason holds under the rule of today. */
export function stillPassedOver({ rule, status }: Artifact): ArtifactStatus['passedOver'] {
  return status.passedOver.filter(({ tag, why }) => rule && whyPassedOver(rule, tag) === why);
}

/** Notes a push in the status and nothing else: the status plan decides what it means. */
export function planPush({ artifact, push, now }: ObservedPush): Plan {
  if (!artifact) return nothingToDo();
  const { object, status } = artifact;
  const { reference, tag } = push;
  const note = (fields: Partial<ArtifactStatus>, summary: string): Plan => ({
    writes: patchIfChanged({
      resource: ARTIFACTS,
      subresource: 'status',
      object,
      desired: withStatus(object, fields),
      summary,
    }),
    statuses: [],
  });
  const pushes = follows(artifact, push) && withPush(artifact, push, now);
  if (pushes) return note({ pushes }, `note the push of ${reference}`);
  const why = whyLeft(artifact, push);
  if (!why || status.passedOver.some((other) => other.tag === tag)) return nothingToDo();
  const passedOver = [{ tag, why }, ...status.passedOver].slice(0, KEPT_PASSED_OVER);
  // Final, since racing notes would push each other off so short a list.
  return { ...note({ passedOver }, `pass over ${reference}: ${why}`), final: true };
}
