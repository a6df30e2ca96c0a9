// Which Prometheus knows about which target. A member may have one of its own. In the shared one, a label tells clusters apart.
import pLimit from 'p-limit';
import { placeName } from '../../kube/objects/kube-object.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import { listed } from '../../kube/values/text.ts';
import { MEMBERS_AT_ONCE } from '../../members/reach.ts';
import { inMember } from '../../runtime/loop/notices.ts';
import type { Config } from '../../runtime/settings/config.ts';
import type { ObservedStaged } from '../observation.ts';
import { alertsQuery } from './alerts-plan.ts';
import type { AlertSeries, QueryValues } from './answers.ts';
import type { Endpoint } from './endpoint.ts';
import { QueryFailed, queryPrometheus } from './prometheus.ts';
import { anyOf, requestsFor, valuesByTarget } from './query-plan.ts';
import { variablesIn, type AlertRules } from './schema.ts';
import type { Subject } from './subjects-plan.ts';

const REQUESTS_AT_ONCE = 4;
/** To tell an outage from the change, a few members that do not have the change are enough. */
const UNCHANGED_SERVERS = 2;

interface Server {
  endpoint: Endpoint | undefined;
  /** Set if it is one member's own. */
  member?: string;
  subjects: Subject[];
}

function serversFor({ prometheus }: Config, subjects: Subject[], others: string[] = []): Server[] {
  const own = new Map(Object.entries(prometheus?.members ?? {}));
  const ownerOf = ({ target: { member } }: Subject): string | undefined =>
    member && own.has(member.name) ? member.name : undefined;
  const asked = new Set(subjects.map(ownerOf));
  const more = others.filter((name) => own.has(name) && !asked.has(name)).slice(0, UNCHANGED_SERVERS);
  return [...asked, ...more].map((member) => ({
    endpoint: member === undefined ? prometheus : own.get(member),
    member,
    subjects: subjects.filter((subject) => ownerOf(subject) === member),
  }));
}

/** One that fails leaves a gap, and what the others say still counts. Throws if none answers. */
async function askEach<Item>(
  servers: Server[],
  ask: (server: Server) => Promise<Item[]>,
): Promise<{ items: Item[]; gap?: string }> {
  const failed: { server: Server; error: unknown }[] = [];
  const items = await pLimit(MEMBERS_AT_ONCE).map(servers, (server) =>
    ask(server).catch((error: unknown) => {
      if (server.subjects.length > 0) failed.push({ server, error });
      return [];
    }),
  );
  const [first] = failed.sort((one, other) => servers.indexOf(one.server) - servers.indexOf(other.server));
  const gap =
    first &&
    (first.server.member ? inMember(first.server.member, messageOf(first.error)) : messageOf(first.error));
  if (gap && failed.length === servers.length) throw new QueryFailed(gap);
  return { items: items.flat(), gap };
}

const membersAmong = (subjects: Subject[]): string[] => [
  ...new Set(subjects.flatMap(({ target }) => target.member?.name ?? [])),
];

/** Those of which the shared Prometheus has no series. Their alerts would look like none. */
export async function unscraped({ prometheus }: Config, members: string[]): Promise<string | undefined> {
  const asked = members.filter((name) => !Object.hasOwn(prometheus?.members ?? {}, name));
  if (!prometheus || asked.length === 0) return undefined;
  const { clusterLabel } = prometheus;
  const known = await queryPrometheus(
    prometheus,
    `count by (${clusterLabel}) (up{${clusterLabel}=~"${anyOf(asked)}"})`,
  );
  const missing = asked.filter((name) => !known.some(({ labels }) => labels[clusterLabel] === name));
  return missing.length > 0
    ? `Prometheus has no series up whose ${clusterLabel} is ${listed(missing)} (see prometheus.clusterLabel and prometheus.members)`
    : undefined;
}

/** Each series has the target's place, such as `eu/shop`, for its namespace. */
export async function askAlerts(
  config: Config,
  { members, staging, now }: ObservedStaged,
  { rules, subjects, inHub }: { rules: AlertRules; subjects: Subject[]; inHub: string[] },
): Promise<AlertSeries> {
  const { fleet = [], chosen = [] } = members ?? {};
  const namespaces = new Set(subjects.map(({ target }) => target.namespace.metadata.name));
  const inMembers = chosen
    .flatMap((member) => [...namespaces].map((namespace) => placeName(member, namespace)))
    .filter((name) => !staging.admitted.has(name) && !staging.superseded.has(name));
  const unchanged = [...inHub, ...inMembers];
  const query = alertsQuery(rules, subjects, unchanged, now);
  const [{ items, gap }, unknown] = await Promise.all([
    askEach(serversFor(config, subjects, chosen), async ({ endpoint, member }) =>
      (await queryPrometheus(endpoint, query)).map(({ labels, value }) => {
        const cluster =
          member ?? fleet.find((name) => name === labels[config.prometheus?.clusterLabel ?? '']);
        return {
          value,
          labels: {
            ...labels,
            [rules.labels.namespace]: placeName(cluster, labels[rules.labels.namespace] ?? ''),
          },
        };
      }),
    ),
    unscraped(config, membersAmong(subjects)).catch(messageOf),
  ]);
  return { series: items, unchanged, gap: gap ?? unknown };
}

export async function askQuery(config: Config, query: string, subjects: Subject[]): Promise<QueryValues> {
  const variables = variablesIn(query);
  const { items, gap } = await askEach(serversFor(config, subjects), async (server) => {
    if (
      !server.member &&
      membersAmong(server.subjects).length > 0 &&
      variables.length > 0 &&
      !variables.includes('cluster')
    )
      throw new QueryFailed(
        'it must also select by $cluster, since other clusters have namespaces of the same names',
      );
    const values = await pLimit(REQUESTS_AT_ONCE).map(
      requestsFor(query, server.subjects, config.clusterName),
      async (request) => valuesByTarget(request, await queryPrometheus(server.endpoint, request.query)),
    );
    return values.flat();
  });
  return { values: new Map(items), gap };
}
