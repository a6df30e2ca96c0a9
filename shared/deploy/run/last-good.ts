import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { keyOf } from '../../kube/objects/key.ts';
import { describeObject, type KubeObject, kubeObjectSchema } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { patchIfChanged, type Write } from '../../kube/objects/write.ts';
import { numberAt, setAt } from '../../kube/values/fields.ts';
import { InputError } from '../../kube/values/input-error.ts';
import type { Context } from '../../runtime/context.ts';
import { kindOf, podTemplatePath } from '../../workloads/kinds.ts';
import { belongsTo, marked, type App } from '../app/app.ts';
import { pack, Stash, type Packed } from '../app/stash.ts';
import { DELETE_STRATEGY } from '../input/annotations.ts';
import { authored, holdsData, identityOf, isConfig } from '../input/manifest.ts';
import type { WaitRule } from '../kapp/config.ts';
import { withoutKappMarks } from '../kapp/marks.ts';
import { inWaves } from '../plans/order.ts';
import { placeFault } from '../plans/place.ts';
import type { Step } from '../step.ts';
import { writeFor, type Run } from './carry-out.ts';
import { familyOf } from './observe.ts';
import { readinessReader } from './read-readiness.ts';
import { patchOf } from './step-writes.ts';

/** For each object that was written since the last good deploy: as it was then, or only its name if it is newer. */
const entriesSchema = z.array(z.object({ object: kubeObjectSchema, isNew: z.boolean() }));
type Entry = z.infer<typeof entriesSchema>[number];

/** Kept up by controllers, which count on them never going down. */
const COUNTERS = ['deployment.kubernetes.io/revision', 'deprecated.daemonset.template.generation'];

/** The app stays locked meanwhile, so a fix must not have to wait long. */
const RECOVERY_MS = 120_000;
const RECHECK_MS = 1000;
/** To record the outcome. */
const SPARE_MS = 10_000;

export function lastGoodStash(context: Context, app: App): Stash {
  return new Stash(context, app, 'last-good');
}

/** The function acts with more rights than those who can write in the namespace, so it insists on its own seal. */
async function readEntries({ context, request }: Run, seal: string | undefined): Promise<Entry[]> {
  if (seal === undefined) return [];
  const value = await lastGoodStash(context, request.app).read(
    request.sentAt === undefined ? undefined : seal,
  );
  return entriesSchema.safeParse(value).data ?? [];
}

/** Putting a Job back would run it again. Versions of config never change, and retention sees to new ones. */
function isUndoable({ action, object, marksOnly }: Step): boolean {
  const isFixed = kindOf(object)?.binding === 'fixed' || (isConfig(object) && familyOf(object) !== undefined);
  return ['create', 'update', 'replace'].includes(action) && !marksOnly && !isFixed;
}

/** What is stored under `seal`, and what these steps are about to change. Undefined if there is nothing to store. */
export async function packLastGood(
  run: Run,
  steps: Step[],
  seal: string | undefined,
): Promise<Packed | undefined> {
  const entries = await readEntries(run, seal);
  const known = new Set(entries.map(({ object }) => identityOf(object)));
  const added = steps
    .filter((step) => isUndoable(step) && !known.has(identityOf(step.object)))
    .map(({ live, object: { apiVersion, kind, metadata } }) => ({
      object: live
        ? marked(run.request.app, authored(withoutKappMarks(live)))
        : { apiVersion, kind, metadata: { namespace: metadata.namespace, name: metadata.name } },
      isNew: !live,
    }));
  if (added.length === 0) return undefined;
  const packed = pack(run.context, run.request.app, [...entries, ...added]);
  if (packed || !run.request.rollbackOnFailure) return packed;
  throw new InputError(
    'the objects that this deploy changes are too large to keep for a rollback',
    'deploy without one, or split the app',
  );
}

function restored(live: KubeObject, earlier: KubeObject): KubeObject {
  const { labels, annotations } = earlier.metadata;
  const counters = Object.fromEntries(COUNTERS.map((name) => [name, annotation(live, name)]));
  const object = {
    ...structuredClone(earlier),
    status: live.status,
    metadata: { ...live.metadata, labels, annotations },
  };
  if (live.metadata.managedFields?.some(({ subresource }) => subresource === 'scale'))
    setAt(object, ['spec', 'replicas'], numberAt(live, ['spec', 'replicas']));
  return withMetadata(object, { annotations: counters });
}

async function undo(run: Run, { object, isNew }: Entry): Promise<void> {
  const { context, request } = run;
  const resource = await context.cluster.resolve({ apiVersion: object.apiVersion, kind: object.kind });
  if (!resource || placeFault(context, request, resource, object.metadata)) return;
  const step: Step = { id: '', action: isNew ? 'delete' : 'update', resource, object };
  const summary = 'roll back';
  const decide = (live: KubeObject | undefined): Write | undefined => {
    if (!live || !belongsTo(request.app, live)) return undefined;
    if (!isNew) return patchIfChanged({ ...patchOf(step, live, restored(live, object)), summary })[0];
    const stays = holdsData(live) || annotation(live, DELETE_STRATEGY) === 'orphan';
    return stays ? undefined : { verb: 'delete', resource, object: live, summary };
  };
  await writeFor(run, step, decide, true);
}

/** The workloads that are not ready in the end, each with the reason. */
async function awaitRecovery(
  { context, request }: Run,
  entries: Entry[],
  rules: readonly WaitRule[],
): Promise<string[]> {
  const giveUpAt = Math.min(
    Date.now() + Math.min(RECOVERY_MS, request.timeout ?? Infinity),
    context.deadline - SPARE_MS,
  );
  for (;;) {
    const assess = readinessReader(context, rules);
    const behind: string[] = [];
    for (const {
      object: { apiVersion, kind, metadata },
    } of entries) {
      const resource = await context.cluster.resolve({ apiVersion, kind });
      const live = resource && (await context.cluster.get(keyOf(resource, metadata)));
      const readiness = live && (await assess(live));
      if (live && readiness?.state !== 'ready')
        behind.push(`${describeObject(live)}: ${readiness?.message ?? ''}`);
    }
    if (behind.length === 0 || Date.now() >= giveUpAt) return behind;
    await sleep(RECHECK_MS, undefined, { signal: context.signal });
  }
}

/** Undoes what was written since the last good deploy. Returns a line that says how that went. */
export async function rollBack(
  run: Run,
  seal: string | undefined,
  rules: readonly WaitRule[],
): Promise<string> {
  const entries = await readEntries(run, seal);
  if (entries.length === 0) return 'Not rolled back: nothing is known to go back to.';
  const waves = [
    ...inWaves(entries.filter(({ isNew }) => !isNew)),
    ...inWaves(entries.filter(({ isNew }) => isNew)).reverse(),
  ];
  const faults: string[] = [];
  for (const entry of waves.flat())
    await undo(run, entry).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      faults.push(error.message);
    });
  if (faults.length > 0) return `Rolled back in part: ${faults.join('\n')}`;
  const behind = await awaitRecovery(
    run,
    entries.filter(({ isNew, object }) => !isNew && podTemplatePath(object)),
    rules,
  );
  return behind.length > 0
    ? ['Rolled back, but these have not recovered:', ...behind].join('\n')
    : 'Rolled back to the last good deploy.';
}
