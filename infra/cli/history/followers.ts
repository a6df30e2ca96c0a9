import { CLUSTER_HOME, homeInHub, originOf } from '../../../shared/copies/marks.ts';
import { copiedResources } from '../../../shared/copies/policy.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { byNamespace } from '../../../shared/kube/client/read-many.ts';
import { idOf, type KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { asksForMembers, COPY_FROM } from '../../../shared/kube/objects/metadata.ts';
import { listed } from '../../../shared/kube/values/text.ts';
import { chosenBy, MEMBERS_LEFT_OUT, readFleet } from '../../../shared/members/fleet.ts';
import { inEachMember, type MemberContext } from '../../../shared/members/reach.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { WORKLOADS } from '../../../shared/workloads/kinds.ts';
import { remark } from '../terminal.ts';

/** A workload in a member cluster, beside a copy of this source. */
export interface Follower {
  /** As `idOf` writes it. */
  source: string;
  member: string;
  workload: KubeObject;
}

async function followersIn({ cluster, config, remote }: MemberContext): Promise<Follower[]> {
  const workloads = byNamespace(
    (await Promise.all(WORKLOADS.map((resource) => cluster.listMetadata(resource)))).flat(),
  );
  const lists = copiedResources(config).map(async (resource) =>
    (await cluster.listMetadata(resource, { labelSelector: COPY_FROM })).flatMap((copy) => {
      const [home, { namespace, name }] = [homeInHub(originOf(copy)), copy.metadata];
      if (home === undefined) return [];
      const source = idOf(
        home === CLUSTER_HOME ? { kind: home, name } : { kind: copy.kind, namespace: home, name },
      );
      return (workloads.get(namespace) ?? []).map((workload) => ({ source, member: remote.name, workload }));
    }),
  );
  return (await Promise.all(lists)).flat();
}

/** In the members that any of these objects asks for. It says which are left out. */
export async function readFollowers(hub: Context, objects: KubeObject[]): Promise<Follower[]> {
  const sources = objects.filter(asksForMembers);
  if (sources.length === 0) return [];
  const fleet = hub.config.secrets ? await readFleet(hub).catch(unlessForbidden) : undefined;
  if (!fleet) remark(MEMBERS_LEFT_OUT);
  const members = [...new Set(sources.flatMap((source) => chosenBy(source, fleet ?? [], hub.config)))];
  const answers = await inEachMember(hub, { members, fleet }, followersIn);
  const missing = answers.flatMap(({ joined, fault }) => (fault ? joined.name : []));
  if (missing.length > 0)
    remark(`The workloads of ${listed(missing)} are not counted, for lack of an answer.`);
  return answers.flatMap(({ value = [] }) => value);
}
