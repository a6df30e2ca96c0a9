import { keyOf } from '../../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { ARTIFACTS, NAMESPACES } from '../../kube/objects/resources.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import { locate, type LookUpFault } from '../../registries/client/address.ts';
import { beatOf, Repository } from '../../registries/client/answers.ts';
import { chooseImage } from '../../registries/client/choice.ts';
import { pullSecretsOf, readLogins } from '../../registries/client/logins.ts';
import { isAttachment } from '../../registries/tag-rule.ts';
import type { ImagePush } from '../../registries/webhooks/published.ts';
import type { Context } from '../../runtime/context.ts';
import type { Concern } from '../../runtime/loop/reconcile.ts';
import { earliest, problem } from '../../runtime/plan.ts';
import { isImageOf, readArtifact, type Artifact } from '../../sources/artifacts/artifact.ts';
import { withDigest } from '../../sources/artifacts/look-up.ts';
import { parseImage, type Image } from '../../workloads/references/image.ts';
import { imageReferences } from '../../workloads/references/references.ts';
import {
  hasKeelPolicy,
  KEEL_KINDS,
  readKeelSettings,
  type KeelField,
  type KeelSettings,
} from './settings.ts';
import { needsRestart, planKeel, type Heard, type KeelWorkload } from './update-plan.ts';
import { withUpdates, type FollowedImage } from './updates.ts';

/** A namespace, for a poll or for one push. */
interface Occasion {
  namespace: string;
  push?: ImagePush & { heardAt: number };
}

interface Follower {
  object: KubeObject;
  settings: KeelSettings;
}

interface Learnt {
  heard?: Heard;
  fault?: LookUpFault;
  nextPoll?: number;
}

async function repositoryOf(
  context: Context,
  { object, settings }: Follower,
  { repository }: Image,
): Promise<Repository | LookUpFault> {
  const base = locate(repository, context.config.registryHosts);
  if (!(base instanceof URL)) return base;
  const names = [settings.pullSecret ?? [], await pullSecretsOf(context, [object])].flat();
  const logins = await readLogins(context, repository, { namespace: object.metadata.namespace, names });
  return new Repository(base, logins, context);
}

async function hear(
  context: Context,
  follower: Follower,
  { field, update }: FollowedImage,
  push: Required<Occasion>['push'],
): Promise<Learnt> {
  const { policy } = follower.settings;
  const { tag, reference, pushedAt, heardAt } = push;
  if (
    !isImageOf(field.image.repository, reference) ||
    isAttachment(tag) ||
    !policy.takes(update?.tag ?? field.tag, tag)
  )
    return {};
  const exact = parseImage(reference)?.digest
    ? push
    : await withDigest(push, await repositoryOf(context, follower, field.image), heardAt);
  if (!exact) return {};
  const content = parseImage(exact.reference)?.digest ?? String(pushedAt ?? heardAt);
  return { heard: { tag, pushed: true, content: policy.takes(tag, tag) ? content : undefined } };
}

async function pollDigest(
  repository: Repository,
  object: KubeObject,
  field: KeelField,
  since: number,
): Promise<Learnt> {
  const ask = async (from: number): Promise<Learnt> => {
    const { value: content, fault } = await repository.digest(field.tag, from);
    return fault ? { fault } : { heard: { tag: field.tag, content } };
  };
  const learnt = await ask(since);
  // A shared answer may be older than the push that the workload has recorded.
  return learnt.heard && needsRestart(object, field, learnt.heard) ? ask(Date.now()) : learnt;
}

async function poll(context: Context, follower: Follower, { field, update }: FollowedImage): Promise<Learnt> {
  const { policy, pollMs } = follower.settings;
  if (pollMs === undefined) return {};
  const why = policy.cannotPoll?.(field.tag);
  if (why)
    return {
      fault: { reason: 'CannotPoll', message: why, fix: 'set keel.sh/matchTag to "true", or use a webhook' },
    };
  const repository = await repositoryOf(context, follower, field.image);
  if (!(repository instanceof Repository)) return { fault: repository };
  const { last, next: nextPoll } = beatOf(field.image.repository, pollMs, Date.now());
  if (!policy.choose) return { nextPoll, ...(await pollDigest(repository, follower.object, field, last)) };
  const { value: tags = [], fault } = await repository.tags(last);
  if (fault) return { nextPoll, fault };
  const { image, ...choice } = await chooseImage(repository, {
    best: (except) =>
      policy.choose?.(
        update?.tag ?? field.tag,
        tags.filter((one) => !isAttachment(one) && !except.has(one)),
      ),
    current: field.value,
    since: () => last,
  });
  return { nextPoll, fault: choice.fault, heard: image && { tag: image.tag } };
}

async function observeWorkload(
  context: Context,
  referrer: Pick<KeelWorkload, 'resource' | 'object'>,
  artifacts: Artifact[],
  { push }: Occasion,
): Promise<KeelWorkload[]> {
  const { object } = referrer;
  const settings = isTerminating(object) ? undefined : orFault(() => readKeelSettings(object, artifacts));
  if (!settings) return [];
  if (settings instanceof InputError) {
    const fault = { ...settings.fault, message: `${settings.fault.message}, so its images stay as they are` };
    return [{ ...referrer, images: [], problems: [problem(object, 'NotHonoured', fault)] }];
  }
  const follower = { object, settings };
  const learnt = await Promise.all(
    withUpdates(object, settings.fields).map(async (image) => ({
      ...image,
      ...(await (push ? hear(context, follower, image, push) : poll(context, follower, image))),
    })),
  );
  const problems = [
    ...settings.ignored.map((key) =>
      problem(object, 'NotHonoured', { message: `${key} is not honoured`, fix: 'watch our Events instead' }),
    ),
    ...learnt.flatMap(({ fault }) => (fault ? problem(object, 'LookUpFailed', fault) : [])),
  ];

  return [
    { ...referrer, images: learnt, problems, nextPoll: earliest(learnt.map(({ nextPoll }) => nextPoll)) },
  ];
}

async function observe(context: Context, occasion: Occasion): Promise<KeelWorkload[]> {
  const { cluster } = context;
  const { namespace } = occasion;
  const lists = KEEL_KINDS.map(async (resource) =>
    (await cluster.list(resource, { namespace }))
      .filter(hasKeelPolicy)
      .map((object) => ({ resource, object })),
  );
  const own = (await Promise.all(lists)).flat();
  const artifacts = own.length > 0 ? (await cluster.list(ARTIFACTS, { namespace })).map(readArtifact) : [];
  return (await Promise.all(own.map((one) => observeWorkload(context, one, artifacts, occasion)))).flat();
}

export const keelPush: Concern<KeelWorkload[], Occasion> = { observe, plan: planKeel };

export const keelPoll: typeof keelPush = {
  ...keelPush,
  name: 'keel',
  keyOf: ({ namespace }) => keyOf(NAMESPACES, { name: namespace }),
};

/** Those with a workload that has a policy of Keel's; given an image, one that runs its repository. */
export async function keelNamespaces(
  { cluster, config, allows }: Context,
  { namespace, image }: { namespace?: string; image?: string },
): Promise<string[]> {
  const found = new Set<string>();
  const { repository } = parseImage(image ?? '') ?? {};
  const counts = (object: KubeObject): boolean =>
    hasKeelPolicy(object) &&
    (!image || imageReferences(object).some(({ value }) => isImageOf(repository, value)));
  for (const resource of config.compat.includes('keel') ? KEEL_KINDS : [])
    for await (const object of cluster.scan(resource, { namespace, metadataOnly: !image }))
      if (counts(object)) found.add(object.metadata.namespace ?? '');
  return [...found].filter(allows);
}
