import { keelNamespaces, keelPush } from '../../shared/compat/keel/look-up.ts';
import { ARTIFACT_PUBLISHED } from '../../shared/events/event.ts';
import { formatKey, keyOf, type Key } from '../../shared/kube/objects/key.ts';
import { ARTIFACTS } from '../../shared/kube/objects/resources.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import {
  readPublished,
  type ImagePush,
  type Notification,
} from '../../shared/registries/webhooks/published.ts';
import {
  isFromArtifactRegistry,
  readArtifactRegistry,
} from '../../shared/registries/webhooks/self-hosted.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { reconcileTask } from '../../shared/runtime/loop/reconcile.ts';
import { runTasks, type Task } from '../../shared/runtime/loop/task.ts';
import type { Command } from '../../shared/runtime/module.ts';
import { readArtifact } from '../../shared/sources/artifacts/artifact.ts';
import { pushNote } from '../../shared/sources/artifacts/look-up.ts';
import { follows, whyLeft } from '../../shared/sources/artifacts/push-plan.ts';
import { followTask } from './tasks.ts';

/** A push from further in the future would outrank every real one for too long. */
const LONGEST_CLOCK_LEAD_MS = 24 * 3_600_000;

/** The Artifacts that follow a push, and those that will say why they do not. */
async function audienceOf(
  { cluster, allows }: Context,
  push: ImagePush,
): Promise<{ keys: Key[]; others: Key[] }> {
  const keys: Key[] = [];
  const others: Key[] = [];
  for await (const object of cluster.scan(ARTIFACTS)) {
    if (!allows(object.metadata.namespace)) continue;
    const artifact = readArtifact(object);
    if (follows(artifact, push)) keys.push(keyOf(ARTIFACTS, object.metadata));
    else if (whyLeft(artifact, push)) others.push(keyOf(ARTIFACTS, object.metadata));
  }
  return { keys, others };
}

async function take(
  context: Context,
  push: ImagePush,
): Promise<{ keys: Key[]; isTaken: boolean; failures: string[] }> {
  const heardAt = Date.now();
  const { keys, others } = await audienceOf(context, push);
  const withPolicies = await keelNamespaces(context, { image: push.reference });
  const note = (key: Key): Task => reconcileTask(formatKey(key), pushNote, { key, push, heardAt });
  // No sweep may find a push again, so it is noted even while everything is paused. Nothing acts on the note.
  const noted = await runTasks({ ...context, paused: () => Promise.resolve(false) }, [
    ...keys.map(note),
    ...withPolicies.map((namespace) =>
      reconcileTask(`keel/${namespace}`, keelPush, { namespace, push: { ...push, heardAt } }),
    ),
  ]);
  const acted = await runTasks(context, [
    ...[...keys.flatMap(({ namespace }) => namespace ?? []), ...withPolicies].map((namespace) =>
      followTask(namespace, true),
    ),
    ...others.map(note),
  ]);
  if (acted.requeues.length > 0) await context.timer?.('bind', acted.requeues, context.signal);
  return {
    keys,
    isTaken: keys.length > 0 || noted.written.length > 0,
    failures: [...noted.failures, ...acted.failures],
  };
}

async function takeAll(context: Context, { pushes, ignored }: Notification): Promise<object> {
  const early = pushes.find(({ pushedAt = 0 }) => pushedAt > Date.now() + LONGEST_CLOCK_LEAD_MS);
  if (early)
    throw new InputError(`the push of ${early.reference} is dated over a day ahead; set the sender's clock`);
  const followedBy = new Set<string>();
  const reasons = [...ignored];
  const failed: string[] = [];
  for (const push of pushes) {
    const { keys, isTaken, failures } = await take(context, push);
    if (!isTaken) reasons.push(`no Artifact follows ${push.reference}`);
    for (const { namespace = '', name } of keys) followedBy.add(`${namespace}/${name}`);
    failed.push(...failures);
  }
  if (failed.length > 0) throw new Error(failed.slice(0, 3).join('; '));
  for (const reason of reasons.slice(0, 10)) context.log.info(`ignored: ${reason}`);
  return { followedBy: [...followedBy], ignored: reasons };
}

export const pushCommands: Command[] = [
  {
    accepts: ({ type }) => type === ARTIFACT_PUBLISHED,
    run: async (context, event) => takeAll(context, readPublished(event)),
  },
  {
    accepts: isFromArtifactRegistry,
    run: async (context, event) => takeAll(context, readArtifactRegistry(event)),
  },
];
