// `--member`: a command acts in a member cluster, with the hub's account there.
import { sentence } from '../../../shared/kube/values/input-error.ts';
import { readFleet } from '../../../shared/members/fleet.ts';
import { isFault, memberNamed, reach, type MemberContext } from '../../../shared/members/reach.ts';
import { describeFault, memberKey } from '../../../shared/members/record.ts';
import { withContext, type Context, type Runtime } from '../../../shared/runtime/context.ts';

export async function contextOfMember(hub: Context, name: string): Promise<MemberContext> {
  const context = await reach(hub, memberNamed(await readFleet(hub), name));
  if (isFault(context))
    throw new Error(sentence({ message: describeFault(name, context), fix: context.fix }));
  return context;
}

/** Runs `work` in the cluster that the flags mean. */
export function inChosenCluster<Result>(
  runtime: Runtime,
  { member }: { member?: string },
  work: (context: Context) => Promise<Result>,
): Promise<Result> {
  return withContext(runtime, async (hub) =>
    work(member === undefined ? hub : await contextOfMember(hub, member)),
  );
}

/** No event tells the functions of a write in a member, so the command itself does what follows from it. */
export async function followUp({ remote, config }: Context): Promise<void> {
  if (!remote) return;
  const { serveFleet } = await import('../../../shared/fleet/serve.ts');
  const [failure] = (await serveFleet(remote.hub, [], [memberKey(config, remote.name)])).failures;
  if (failure) throw new Error(`the next sweep has to finish this: ${failure}`);
}
