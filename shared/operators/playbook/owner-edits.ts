import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import type { EventReason } from '../../kube/objects/notice.ts';
import type { ApiResource } from '../../kube/objects/resources.ts';
import { patchIfChanged, type Patch } from '../../kube/objects/write.ts';
import type { Context } from '../../runtime/context.ts';
import { writeOnce } from '../../runtime/loop/converge.ts';
import { complain } from '../../runtime/loop/notices.ts';
import type { Watched } from '../owners/finder.ts';
import { readOwner } from '../owners/state.ts';
import { withFinalizer, withRunState, type RunState } from './owner-status-plan.ts';

/** Our writes to the owner of one run. They never touch a later object of the same name. */
export class OwnerEdits {
  constructor(
    private readonly context: Context,
    private readonly watched: Watched & { resource: ApiResource },
    private readonly owner: KubeObject,
  ) {}

  async setFinalizer(name: string, wanted: boolean): Promise<void> {
    const summary = `${wanted ? 'add' : 'remove'} the finalizer ${name}`;
    const fault = await this.patch({ summary }, (live) => withFinalizer(live, name, wanted));
    if (fault) throw new Error(`cannot ${summary} on ${describeObject(this.owner)}: ${fault}`);
  }

  /** A status that cannot be written is reported, and does not stand in the way of the playbook. */
  async show(state: RunState): Promise<void> {
    const intent = { summary: `its run is ${state.phase}`, subresource: 'status' } as const;
    const fault = await this.patch(intent, (live) => withRunState(live, state, Date.now()));
    const fix = 'Give its CRD a status subresource that we may patch, or set manageStatus: false';
    if (fault) await this.tell('StatusNotWritten', `cannot write its status: ${fault}. ${fix}`);
  }

  async tell(reason: EventReason, message: string): Promise<void> {
    await complain(this.context, { object: this.owner, reason, message }).catch(() => undefined);
  }

  private async patch(
    intent: Pick<Patch, 'summary' | 'subresource'>,
    edit: (live: KubeObject) => KubeObject,
  ): Promise<string | undefined> {
    const { context, watched } = this;
    const { failed } = await writeOnce(context, async () => {
      const object = await readOwner(context, watched);
      if (!object || object.metadata.uid !== this.owner.metadata.uid) return undefined;
      return patchIfChanged({ ...intent, resource: watched.resource, object, desired: edit(object) })[0];
    });
    return failed?.message;
  }
}
