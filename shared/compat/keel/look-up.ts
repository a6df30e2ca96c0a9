import { modeOf } from '../../binding/mode.ts';
import { binding } from '../../binding/observe.ts';
import { BIND_REASONS, type Referrer } from '../../binding/plans/namespace.ts';
import type { ScanQuery } from '../../kube/client/cluster.ts';
import { keyOf, type Key } from '../../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { ARTIFACTS, EVENTS, NAMESPACES } from '../../kube/objects/resources.ts';
import { InputError, orFault } from '../../kube/values/input-error.ts';
import { locate, type LookUpFault } from '../../registries/client/address.ts';
import { beatOf, Repository } from '../../registries/client/answers.ts';
import { pullSecretsOf, readLogins } from '../../registries/client/logins.ts';
import { isAttachment } from '../../registries/tag-rule.ts';
import { tallyAs } from '../../reporting/metrics/tally.ts';
import type { Context } from '../../runtime/context.ts';
import { EVENT_LABEL } from '../../runtime/loop/notices.ts';
import { reconcile, type Concern } from '../../runtime/loop/reconcile.ts';
import { mergeReports, runTasks, type Report, type Task } from '../../runtime/loop/task.ts';
import { earliest, problem } from '../../runtime/plan.ts';
import { isImageOf, readArtifact, type Artifact } from '../../sources/artifacts/artifact.ts';
import { withDigest } from '../../sources/artifacts/look-up.ts';
import type { ImagePush } from '../../sources/artifacts/push-plan.ts';
import { ROLLED_AT } from '../../workloads/marks.ts';
import { parseImage, type Image } from '../../workloads/references/image.ts';
import { imageReferences } from '../../workloads/references/references.ts';
import {
  hasKeelPolicy,
  KEEL_KINDS,
  readKeelSettings,
  type KeelField,
  type KeelSettings,
} from './settings.ts';
import { needsRestart, planKeel, type KeelWorkload, type ObservedKeel, type Update } from './update-plan.ts';

/** A namespace, for a poll or for one push. */
interface Occasion {
  namespace: string;
  push?: ImagePush & { heardAt: number };
}

interface Follower {
  object: KubeObject;
  settings: KeelSettings;
}

type Learnt = Partial<Pick<KeelWorkload, 'nextPoll'>> & { update?: Update; fault?: LookUpFault };

async function repositoryOf(
  context: Context,
  { object, settings }: Follower,
  { repository }: Image,
): Promise<Repository | LookUpFault> {
  const base = locate(repository, context.config.registryHosts);
  if (!(base instanceof URL)) return base;
  const names = [settings.pullSecret ?? [], await pullSecretsOf(context, [object])].flat();
  const logins = await readLogins(context, repository, { namespace: object.metadata.namespace, names });
  return new Repository(base, logins, context.config);
}

async function hear(
  context: Context,
  follower: Follower,
  field: KeelField,
  push: Required<Occasion>['push'],
): Promise<Learnt> {
  const { policy } = follower.settings;
  const { tag, reference, pushedAt, heardAt } = push;
  if (!isImageOf(field.image.repository, reference) || isAttachment(tag) || !policy.takes(field.tag, tag))
    return {};
  const exact = parseImage(reference)?.digest
    ? push
    : await withDigest(push, await repositoryOf(context, follower, field.image), heardAt);
  if (!exact) return {};
  const content = parseImage(exact.reference)?.digest ?? String(pushedAt ?? heardAt);
  return { update: { field, tag, pushed: true, content: policy.takes(tag, tag) ? content : undefined } };
}

async function pollDigest(
  repository: Repository,
  object: KubeObject,
  field: KeelField,
  since: number,
): Promise<Learnt> {
  const ask = async (from: number): Promise<Learnt> => {
    const { value: content, fault } = await repository.digest(field.tag, from);
    return fault ? { fault } : { update: { field, tag: field.tag, content } };
  };
  const learnt = await ask(since);
  // A shared answer may be older than the push that the workload has recorded.
  return learnt.update && needsRestart(object, learnt.update) ? ask(Date.now()) : learnt;
}

async function poll(context: Context, follower: Follower, field: KeelField): Promise<Learnt> {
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
  const tag = policy.choose(
    field.tag,
    tags.filter((one) => !isAttachment(one)),
  );
  return { nextPoll, fault, update: tag === undefined ? undefined : { field, tag } };
}

async function observeWorkload(
  context: Context,
  referrer: Referrer,
  artifacts: Artifact[],
  { push }: Occasion,
): Promise<KeelWorkload[]> {
  const { object } = referrer;
  const mode = modeOf(object, context.config);
  const optedOut = mode.by === 'fault' || (mode.by === 'annotation' && mode.name === 'off');
  const settings =
    optedOut || isTerminating(object) ? undefined : orFault(() => readKeelSettings(object, artifacts));
  if (!settings) return [];
  if (settings instanceof InputError) {
    const fault = { ...settings.fault, message: `${settings.fault.message}, so its images stay as they are` };
    return [{ ...referrer, updates: [], problems: [problem(object, 'NotHonoured', fault)] }];
  }
  const follower = { object, settings };
  const learnt = await Promise.all(
    settings.fields.map((field) =>
      push ? hear(context, follower, field, push) : poll(context, follower, field),
    ),
  );
  const problems = [
    ...settings.ignored.map((key) =>
      problem(object, 'NotHonoured', { message: `${key} is not honoured`, fix: 'watch our Events instead' }),
    ),
    ...learnt.flatMap(({ fault }) => (fault ? problem(object, 'LookUpFailed', fault) : [])),
  ];
  const updates = learnt.flatMap(({ update }) => update ?? []);
  return [{ ...referrer, updates, problems, nextPoll: earliest(learnt.map(({ nextPoll }) => nextPoll)) }];
}

async function observe(context: Context, occasion: Occasion): Promise<ObservedKeel> {
  const { cluster, config } = context;
  const { namespace: name } = occasion;
  const lists = KEEL_KINDS.map(async (resource) =>
    (await cluster.list(resource, { namespace: name })).map((object) => ({ resource, object })),
  );
  const all = (await Promise.all(lists)).flat();
  const own = all.filter(({ object }) => hasKeelPolicy(object));
  const pace = {
    startedAt: all.map(({ object }) => Date.parse(annotation(object, ROLLED_AT) ?? '')),
    maxRollouts: config.dryRun ? Infinity : config.maxRollouts,
    rolloutIntervalMs: config.rolloutInterval,
  };
  if (own.length === 0) return { ...pace, workloads: [], now: Date.now() };
  const [namespace, objects] = await Promise.all([
    cluster.getMetadata(keyOf(NAMESPACES, { name })),
    cluster.list(ARTIFACTS, { namespace: name }),
  ]);
  const artifacts = objects.map(readArtifact);
  const workloads = (
    await Promise.all(own.map((one) => observeWorkload(context, one, artifacts, occasion)))
  ).flat();
  const mayBeFighting = workloads.some(({ updates }) => updates.some(({ field, tag }) => tag !== field.tag));
  const labelSelector = `${EVENT_LABEL}=${BIND_REASONS.rolls}`;
  const events = mayBeFighting ? await cluster.list(EVENTS, { namespace: name, labelSelector }) : [];
  return { ...pace, namespace, workloads, events, now: Date.now() };
}

/** With no key, so a push waits for its wave in this invocation: no later look could find it again. */
const pushes: Concern<ObservedKeel, Occasion> = { observe, plan: planKeel };
const polls: Concern<ObservedKeel, Occasion> = {
  ...pushes,
  keyOf: ({ namespace }) => keyOf(NAMESPACES, { name: namespace }),
  tally: tallyAs('keel'),
};

export function keelTask(namespace: string, push?: Occasion['push']): Task {
  return {
    id: `keel/${namespace}`,
    async run(context) {
      const report = await reconcile(context, push ? pushes : polls, { namespace, push });
      if (report.written.length === 0) return report;
      // It hands the fields back to whoever applied them.
      return mergeReports([report, await reconcile(context, binding, { namespace })]);
    },
  };
}

/** The workloads that have a policy of Keel's, and that pass the test. */
async function keelWorkloads(
  { cluster, allows }: Context,
  query: ScanQuery,
  counts: (object: KubeObject) => boolean,
): Promise<Key[]> {
  const keys: Key[] = [];
  for (const resource of KEEL_KINDS)
    for await (const object of cluster.scan(resource, query))
      if (allows(object.metadata.namespace) && hasKeelPolicy(object) && counts(object))
        keys.push(keyOf(resource, object.metadata));
  return keys;
}

export async function keelSweep(context: Context, only?: string): Promise<Task[]> {
  const keys = await keelWorkloads(context, { namespace: only, metadataOnly: true }, () => true);
  return keys.map(({ namespace = '' }) => keelTask(namespace));
}

export async function keelPush(context: Context, push: ImagePush): Promise<Report> {
  const heard = { ...push, heardAt: Date.now() };
  const { repository } = parseImage(push.reference) ?? {};
  const keys = await keelWorkloads(context, {}, (object) =>
    imageReferences(object).some(({ value }) => isImageOf(repository, value)),
  );
  return runTasks(
    context,
    keys.map(({ namespace = '' }) => keelTask(namespace, heard)),
  );
}
