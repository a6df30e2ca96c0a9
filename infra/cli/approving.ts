import { withNewest } from '../../shared/kube/objects/actions.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { placeholder } from '../../shared/kube/objects/kube-object.ts';
import { ROLLOUT } from '../../shared/kube/objects/metadata.ts';
import { STAGED_ROLLOUTS } from '../../shared/kube/objects/resources.ts';
import { stringAt } from '../../shared/kube/values/fields.ts';
import { InputError } from '../../shared/kube/values/input-error.ts';
import { policyOf } from '../../shared/rollouts/plans/batches.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { mustWrite } from '../../shared/runtime/loop/converge.ts';
import { commandFor } from '../../shared/runtime/plan.ts';
import { readRolloutRecord, type RolloutRecord, storeSpec } from '../../shared/sources/stages/record.ts';
import { approvalOf, describeEvidence, describeValue } from '../../shared/sources/stages/spec.ts';
import { actionNow } from './caller.ts';
import type { ObjectArgument } from './object-argument.ts';

// An approver reads and writes the record alone. So they need no right to the source, and no setting can mislead them.

export interface Approval {
  stage: string;
  run: number;
  /** What it is for, as rows of a table. */
  facts: string[][];
  isNew: boolean;
}

function stageToApprove(
  { object, spec }: RolloutRecord,
  { label }: ObjectArgument,
  named: string | undefined,
): string {
  const said = (field: string): string | undefined => stringAt(object, ['status', field]);
  const stage =
    named ??
    (said('reason') === 'AwaitingApproval' && said('candidate') === describeValue(spec.candidate ?? {})
      ? said('stage')
      : undefined);
  if (stage === undefined)
    throw new InputError(
      `${label} is not waiting for approval: ${said('message') ?? 'its run has just begun'}`,
      'to approve a stage ahead of time, pass --stage',
    );
  const gated = policyOf(spec)?.stages.flatMap(({ name, approval }) => (approval ? name : [])) ?? [];
  if (gated.includes(stage)) return stage;
  throw new InputError(
    `--stage: ${stage} needs no approval`,
    `those that do are: ${gated.join(', ') || 'none'}`,
  );
}

async function readRun(
  context: Context,
  target: ObjectArgument,
  run: number | undefined,
): Promise<RolloutRecord> {
  const { resource, key, label } = target;
  const own = await readRolloutRecord(context, key);
  if (!own)
    throw new InputError(
      `${label} is not staged${key.namespace ? ` in namespace ${key.namespace}` : ''}`,
      `check its name, or annotate it with ${ROLLOUT}=canary`,
    );
  const spec = own.group?.spec ?? own.spec;
  const see = `see: ${commandFor('status', placeholder(resource.kind, key))}`;
  if (!spec.candidate) throw new InputError(`no rollout of ${label} is running`, see);
  if (run !== undefined && run !== spec.run)
    throw new InputError(
      `run ${run} of ${label} is not running: run ${spec.run} is, with ${describeValue(spec.candidate)}`,
      `nothing was approved; ${see}`,
    );
  return { object: own.object, spec };
}

export async function approve(
  context: Context,
  target: ObjectArgument,
  asked: { stage?: string; run?: number },
): Promise<Approval> {
  let approval: Approval = { stage: '', run: -1, facts: [], isNew: false };
  const isNew = await mustWrite(context, async (hadConflict) => {
    // An approval is for the change that its author saw, so not for one that has come since.
    const record = await readRun(context, target, hadConflict ? approval.run : asked.run);
    const { object, spec } = record;
    const { run, candidate = {}, progress } = spec;
    const [stage, value] = [
      stageToApprove(record, target, hadConflict ? approval.stage : asked.stage),
      describeValue(candidate),
    ];
    const evidence = progress?.evidence ? describeEvidence(progress.evidence) : 'none yet';
    approval = {
      stage,
      run,
      isNew: false,
      facts: [
        ['value', value],
        ['change', progress?.change ?? 'not on record'],
        ['evidence', evidence],
      ],
    };
    if (spec.approvals.includes(approvalOf(spec, stage))) return undefined;
    const actions = withNewest(await actionNow(context, 'approve', { run, stage, value }), spec.actions);
    const next = { ...spec, approvals: [...spec.approvals, approvalOf(spec, stage)], actions };
    return storeSpec(keyOf(STAGED_ROLLOUTS, object.metadata), record, next, {
      summary: `approve ${target.label}`,
    })[0];
  });
  return { ...approval, isNew };
}
