import type { Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { listed } from '../../kube/values/text.ts';
import { locate, type LookUpFault } from '../../registries/client/address.ts';
import { beatOf, Repository } from '../../registries/client/answers.ts';
import { chooseImage, platformsLost } from '../../registries/client/choice.ts';
import { pullSecretsOf, readLogins } from '../../registries/client/logins.ts';
import { highestTag } from '../../registries/tag-rule.ts';
import type { ImagePush } from '../../registries/webhooks/published.ts';
import type { Context } from '../../runtime/context.ts';
import type { Concern } from '../../runtime/loop/reconcile.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { WORKLOADS } from '../../workloads/kinds.ts';
import { parseImage } from '../../workloads/references/image.ts';
import {
  type Artifact,
  isImageOf,
  lookUpCondition,
  readArtifact,
  resolvedPin,
  tagToResolve,
} from './artifact.ts';
import { matchesOn } from './claims.ts';
import {
  type Finding,
  isLookedUp,
  lastHeardOf,
  noMatchingTag,
  type ObservedLookUp,
  planLookUp,
  whyNotPolled,
} from './look-up-plan.ts';
import { follows, type ObservedPush, planPush } from './push-plan.ts';

/** A new spec gets an answer of its own, unless one is this recent. */
const FRESH_MS = 1000;
/** How long an answer lasts where nothing is polled, but a first value is still missing. */
const UNPOLLED_MS = 60_000;

/** An Artifact's repository with its namespace's logins, or why it cannot be asked. */
export async function openRepository(
  context: Context,
  artifact: Artifact,
): Promise<Repository | LookUpFault> {
  const { repository = '', pullSecret, object } = artifact;
  const base = locate(repository, context.config.registryHosts);
  if (!(base instanceof URL)) return base;
  const names = pullSecret
    ? [pullSecret]
    : await pullSecretsOf(context, await workloadsOf(context, artifact));
  const logins = await readLogins(context, repository, { namespace: object.metadata.namespace, names });
  if (logins.length > 0 || pullSecret === undefined) return new Repository(base, logins, context);
  return {
    reason: 'LoginRefused',
    message: `spec.pullSecret: no Secret ${pullSecret} with a login for ${repository} can be read`,
    fix: context.config.secrets
      ? 'make it with kubectl create secret docker-registry'
      : 'turn on the setting secrets',
  };
}

async function workloadsOf({ cluster }: Context, artifact: Artifact): Promise<KubeObject[]> {
  const { namespace } = artifact.object.metadata;
  const lists = await Promise.all(WORKLOADS.map((resource) => cluster.list(resource, { namespace })));
  return lists.flat().filter((workload) => matchesOn(workload, [artifact]).length > 0);
}

/** Before its first reference, that is what a workload names. */
async function runningImage(context: Context, artifact: Artifact): Promise<string | undefined> {
  const { reference } = artifact.status;
  if (isImageOf(artifact.repository, reference)) return reference;
  const workloads = await workloadsOf(context, artifact);
  return workloads.flatMap((workload) => matchesOn(workload, [artifact]))[0]?.fields[0]?.value;
}

/** While nothing is new, one list and one HEAD. */
async function find(context: Context, artifact: Artifact, since: number): Promise<Finding> {
  const { rule, pin } = artifact;
  const repository = (rule && whyNotPolled(rule)) ?? (await openRepository(context, artifact));
  if (!(repository instanceof Repository)) return { fault: repository };
  const contest = {
    current: pin ? undefined : await runningImage(context, artifact),
    since: (tag: string) => Math.max(since, lastHeardOf(artifact, tag)),
  };
  if (!rule || rule.by === 'tag') {
    const tag = rule?.value ?? tagToResolve(artifact);
    return chooseImage(repository, { ...contest, best: (except) => (except.size === 0 ? tag : undefined) });
  }
  const tags = await repository.tags(since);
  if (tags.fault) return { fault: tags.fault };
  const best = (except: ReadonlySet<string>): string | undefined =>
    highestTag(
      rule,
      tags.value.filter((tag) => !except.has(tag)),
    );
  const choice = await chooseImage(repository, { ...contest, best });
  return {
    tags,
    ...choice,
    fault: choice.image ? undefined : (choice.fault ?? noMatchingTag(rule, tags.value)),
  };
}

function hasFirstValue(artifact: Artifact, isNewSpec: boolean): boolean {
  if (artifact.pin) return resolvedPin(artifact) !== undefined;
  return !isNewSpec && lookUpCondition(artifact.object)?.status === 'True';
}

function canBePolled({ repository = '', rule }: Artifact, { registryHosts }: Config): boolean {
  return locate(repository, registryHosts) instanceof URL && !(rule && whyNotPolled(rule));
}

async function observeLookUp(
  context: Context,
  artifact: Artifact,
): Promise<Pick<ObservedLookUp, 'finding' | 'nextPoll'>> {
  const { object, repository = '', pin, status } = artifact;
  const now = Date.now();
  const retryAt = Date.parse(status.retryAfter ?? '');
  if (retryAt > now) return { nextPoll: retryAt };
  const interval = pin ? 0 : (artifact.poll ?? context.config.pollInterval);
  const isNewSpec = lookUpCondition(object)?.observedGeneration !== object.metadata.generation;
  if (interval === 0 && hasFirstValue(artifact, isNewSpec)) return {};
  const beat = beatOf(repository, interval || UNPOLLED_MS, now);
  const finding = await find(context, artifact, isNewSpec ? Math.max(beat.last, now - FRESH_MS) : beat.last);
  return { finding, nextPoll: interval > 0 && canBePolled(artifact, context.config) ? beat.next : undefined };
}

/** One Artifact asks its registry. When it last did is not stored, so a poll that finds nothing new writes nothing. */
export const lookUp: Concern<ObservedLookUp> = {
  keyOf: (key) => key,
  async observe(context, key) {
    const object = await context.cluster.get(key);
    const artifact = object && readArtifact(object);
    const applies = artifact !== undefined && isLookedUp(artifact, context.config.registryHosts);
    return { artifact, applies, ...(applies && (await observeLookUp(context, artifact))), now: Date.now() };
  },
  plan: planLookUp,
  name: 'look-up',
};

/** The push with its digest, where the registry tells it. Undefined if the registry has no such tag. */
export async function withDigest(
  push: ImagePush,
  repository: Repository | LookUpFault,
  since: number,
): Promise<ImagePush | undefined> {
  if (!(repository instanceof Repository)) return push;
  const { value, fault } = await repository.digest(push.tag, since);
  if (fault) return fault.reason === 'NotFound' ? undefined : push;
  return { ...push, reference: `${push.reference}@${value}` };
}

/** A pipeline may push each platform under the tag before it joins them. A push that cannot be checked is taken. */
async function platformsLacking(
  reference: string,
  artifact: Artifact,
  repository: Awaited<ReturnType<typeof openRepository>>,
): Promise<string[]> {
  const digest = parseImage(reference)?.digest;
  if (!digest || !(repository instanceof Repository)) return [];
  return (await platformsLost(repository, artifact.status.reference, digest)).value ?? [];
}

/** One push, noted on one Artifact. `heardAt` is when it reached us. */
export const pushNote: Concern<ObservedPush, { key: Key; push: ImagePush; heardAt: number }> = {
  async observe(context, { key, push, heardAt }) {
    const object = await context.cluster.get(key);
    const artifact = object && readArtifact(object);
    if (!artifact || !follows(artifact, push)) return { artifact, push, now: Date.now() };
    const repository = await openRepository(context, artifact);
    const exact = parseImage(push.reference)?.digest ? push : await withDigest(push, repository, heardAt);
    const lost = exact ? await platformsLacking(exact.reference, artifact, repository) : [];
    if (lost.length > 0)
      context.log.warn(`${push.reference} is passed over: it has no image for ${listed(lost)}`);
    return {
      artifact: exact && lost.length === 0 ? artifact : undefined,
      push: exact ?? push,
      now: Date.now(),
    };
  },
  plan: planPush,
};
