import { CLUSTER_HOME, homeInHub, originOf } from '../../../shared/copies/marks.ts';
import { copiedResources } from '../../../shared/copies/policy.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { byNamespace } from '../../../shared/kube/client/read-many.ts';
import { historyOn, type HistoryEntry } from '../../../shared/kube/objects/history.ts';
import { idOf, type KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { asksForMembers, COPY_FROM } from '../../../shared/kube/objects/metadata.ts';
import { configResources } from '../../../shared/kube/objects/resources.ts';
import { listed } from '../../../shared/kube/values/text.ts';
import { chosenBy, MEMBERS_LEFT_OUT, readFleet } from '../../../shared/members/fleet.ts';
import { inEachMember, type MemberContext } from '../../../shared/members/reach.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { VERSION_OF } from '../../../shared/sources/versions/scheme.ts';
import { WORKLOADS } from '../../../shared/workloads/kinds.ts';
import { remark } from '../terminal.ts';

/** A workload in a member cluster, beside a copy of this source. */
export interface Follower {
  /** As `idOf` writes it. */
  source: string;
  member: string;
  workload: KubeObject;
  rolls: HistoryEntry[];
}

/** Each is dated by the version that it rolled to, since a workload's first binding may come during a later change. */
export function rollsOf(workload: KubeObject, versions: KubeObject[] = []): HistoryEntry[] {
  return historyOn(workload).map((roll) => {
    const version = versions.find(
      ({ kind, metadata }) => metadata.name === roll.to && roll.source?.startsWith(kind.toLowerCase()),
    );
    return { ...roll, at: historyOn(version).find(({ at }) => at <= roll.at)?.at ?? roll.at };
  });
}

async function followersIn({ cluster, config, remote }: MemberContext): Promise<Follower[]> {
  const workloads = byNamespace(
    (await Promise.all(WORKLOADS.map((resource) => cluster.listMetadata(resource)))).flat(),
  );
  const versions = byNamespace(
    (
      await Promise.all(
        configResources(config).map((resource) =>
          cluster.listMetadata(resource, { labelSelector: VERSION_OF }),
        ),
      )
    ).flat(),
  );
  const lists = copiedResources(config).map(async (resource) =>
    (await cluster.listMetadata(resource, { labelSelector: COPY_FROM })).flatMap((copy) => {
      const [home, { namespace, name }] = [homeInHub(originOf(copy)), copy.metadata];
      if (home === undefined) return [];
      const source = idOf(
        home === CLUSTER_HOME ? { kind: home, name } : { kind: copy.kind, namespace: home, name },
      );
      return (workloads.get(namespace) ?? []).map((workload) => ({
        source,
        member: remote.name,
        workload,
        rolls: rollsOf(workload, versions.get(namespace)),
      }));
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
