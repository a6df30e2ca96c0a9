import * as z from 'zod';
import { keyOf, type Key } from '../../kube/objects/key.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, withMetadata } from '../../kube/objects/metadata.ts';
import { LEASES, type KindId } from '../../kube/objects/resources.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { mustWrite } from '../../runtime/loop/converge.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { emptyLease, leaseWrites } from '../owners/leases.ts';
import { distinctKinds, groupKind } from './dependent-kinds.ts';
import type { Watch } from './watches.ts';

const KINDS = 'kube-ripple.dev/learned-kinds';
const learnedSchema = z.record(z.string(), z.array(z.object({ apiVersion: z.string(), kind: z.string() })));

/** The kinds that playbooks have made beyond those that their watches name, by the owner's `Kind.group`. */
export type Learned = z.infer<typeof learnedSchema>;

function learnedIn(lease: KubeObject | undefined): Learned {
  return learnedSchema.safeParse(parseJson((lease && annotation(lease, KINDS)) ?? '')).data ?? {};
}

/** They are kept in one Lease for the installation. If it is lost, each kind's next run brings it back. */
function keyFor({ stateNamespace, installation }: Config): Key {
  return keyOf(LEASES, {
    namespace: stateNamespace,
    name: ['ripple-kinds', installation ?? []].flat().join('-'),
  });
}

export async function readLearned({ cluster, config }: Context): Promise<Learned> {
  return learnedIn(await cluster.get(keyFor(config)));
}

/** Stores those of the kinds that are new, and says whether there were any. */
export function learn(context: Context, watch: Watch, made: KindId[]): Promise<boolean> {
  const key = keyFor(context.config);
  return mustWrite(context, async () => {
    const lease = await context.cluster.get(key);
    const learned = learnedIn(lease);
    const known = learned[groupKind(watch)] ?? [];
    // The version that the playbook uses now wins: the earlier one may no longer be served.
    const kinds = distinctKinds([...made, ...known]).sort((one, other) =>
      groupKind(one).localeCompare(groupKind(other)),
    );
    const annotations = { [KINDS]: JSON.stringify({ ...learned, [groupKind(watch)]: kinds }) };
    return leaseWrites(lease, withMetadata(lease ?? emptyLease('kinds', key), { annotations }))[0];
  });
}
