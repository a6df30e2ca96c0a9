// All work in a member begins with one small request, so that a dead one costs a few seconds and no more.
import pLimit from 'p-limit';
import type { Cluster } from '../kube/client/cluster.ts';
import { DryRunCluster } from '../kube/client/dry-run-cluster.ts';
import { hasStatus, unlessForbidden } from '../kube/client/http/api-error.ts';
import { keyOf } from '../kube/objects/key.ts';
import { describeObject } from '../kube/objects/kube-object.ts';
import { isPaused } from '../kube/objects/metadata.ts';
import { NAMESPACES } from '../kube/objects/resources.ts';
import { digest } from '../kube/values/digest.ts';
import { InputError, messageOf } from '../kube/values/input-error.ts';
import { nearestName } from '../kube/values/nearest.ts';
import { briefly, namespaceFilter, type Context, type Remote } from '../runtime/context.ts';
import { SharedReads } from '../runtime/loop/shared-reads.ts';
import { Member } from '../runtime/member.ts';
import { earliest } from '../runtime/plan.ts';
import type { Config } from '../runtime/settings/config.ts';
import { readInstallations } from '../runtime/settings/published.ts';
import { PAUSE_SWITCH } from '../runtime/stops/pause-switch.ts';
import { isMemberPaused, type Joined } from './fleet.ts';
import { memberKey, type MemberFault } from './record.ts';

const PROBE_MS = 5000;
/** A member that has left a probe unanswered for this long is not waited for by those who come next. */
const SILENT_MS = 1000;
const KUBE_SYSTEM = keyOf(NAMESPACES, { name: 'kube-system' });

/** What a warm instance knows of one member. */
class Connection {
  /** Set while its last probe has failed. */
  fault?: MemberFault;
  private probe?: { startedAt: number; uid: Promise<string> };
  private client?: Member;

  constructor(readonly revision: string) {}

  get isSilent(): boolean {
    return this.fault !== undefined || Date.now() - (this.probe?.startedAt ?? Infinity) > SILENT_MS;
  }

  memberFor(joined: Joined, config: Config): Member {
    return (this.client ??= new Member(joined.credentials(), config, joined.namespaces));
  }

  uidOf({ live }: Member, { requestTimeout }: Config): Promise<string> {
    this.probe ??= {
      startedAt: Date.now(),
      uid: uidOf(live.until(AbortSignal.timeout(Math.min(PROBE_MS, requestTimeout)))).finally(
        () => (this.probe = undefined),
      ),
    };
    return this.probe.uid;
  }
}

async function uidOf(cluster: Cluster): Promise<string> {
  const uid = (await cluster.getMetadata(KUBE_SYSTEM))?.metadata.uid;
  if (!uid) throw new InputError('its server has no namespace kube-system, so it is no API server');
  return uid;
}

const connections = (): Map<string, Connection> => new Map();
const ownUid = (): { uid?: string } => ({});
/** What a dry run has pretended to write in each member. */
const pretended = new WeakMap<Cluster, Map<string, DryRunCluster>>();

export function connectionTo({ member }: Context, { name, secret }: Joined): Connection {
  const [all, revision] = [member.cache(connections), digest(secret.data)];
  const known = all.get(name);
  const connection = known?.revision === revision ? known : new Connection(revision);
  all.set(name, connection);
  return connection;
}

export function forgetAllBut({ member }: Context, fleet: Joined[]): void {
  const all = member.cache(connections);
  for (const name of all.keys()) if (!fleet.some((joined) => joined.name === name)) all.delete(name);
}

export function dryRunsIn(hub: Cluster): Map<string, DryRunCluster> {
  const all = pretended.get(hub) ?? new Map<string, DryRunCluster>();
  pretended.set(hub, all);
  return all;
}

function renewal({ name, format, secret }: Joined): string {
  const join = `kube-ripple join ${name} --member-kubeconfig FILE`;
  return format === 'join' ? join : `correct ${describeObject(secret)}, or run: ${join}`;
}

export function memberFault(joined: Joined, error: unknown): MemberFault {
  const [since, message] = [Date.now(), messageOf(error)];
  if (error instanceof InputError)
    return {
      reason: 'MemberInvalid',
      since,
      message: error.fault.message,
      fix: error.fault.fix ?? renewal(joined),
    };
  if (hasStatus(error, 401, 403)) return { reason: 'MemberForbidden', since, message, fix: renewal(joined) };
  const fix = `it catches up once it answers; to go on without it: kube-ripple pause cluster/${joined.name}`;
  return { reason: 'MemberUnreachable', since, message, fix };
}

/** Why it cannot be a member beside these. Two names for one cluster would undo each other's stages, unless their namespaces differ. */
export function twinOf(
  { namespaces: own }: Pick<Joined, 'namespaces'>,
  others: Joined[],
  uid: string,
  hubUid: string,
): string | undefined {
  const overlaps = ({ namespaces }: Joined): boolean =>
    !namespaces || (own?.some((name) => namespaces.includes(name)) ?? true);
  const twin = others.find((other) => other.record?.uid === uid && !isMemberPaused(other) && overlaps(other));
  return uid === hubUid ? 'it is the hub itself' : twin && `it is the same cluster as ${twin.name}`;
}

export async function ownUidOf({ cluster, member }: Context): Promise<string> {
  return (member.cache(ownUid).uid ??= await uidOf(cluster));
}

export type MemberContext = Context & Required<Pick<Context, 'remote'>>;

function contextIn(hub: Context, member: Member, remote: Remote): MemberContext {
  const live = member.until(hub.signal);
  const dryRuns = hub.config.dryRun ? dryRunsIn(hub.cluster) : undefined;
  dryRuns?.set(remote.name, dryRuns.get(remote.name) ?? new DryRunCluster(live));
  const isPausedThere = briefly(async () => {
    const switches = [
      hub.cluster.getMetadata(memberKey(hub.config, remote.name)),
      live.getMetadata(PAUSE_SWITCH).catch(unlessForbidden),
    ];
    return (await Promise.all(switches)).some(isPaused);
  });
  return {
    ...hub,
    log: hub.log.child({ member: remote.name }),
    cluster: dryRuns?.get(remote.name) ?? live,
    member,
    remote: { ...remote, hub, sourceUids: new Set() },
    paused: async () => (await hub.paused()) || isPausedThere(),
    sharedReads: new SharedReads(),
    // Nothing brings a change from there, so short waits are slept.
    timer: undefined,
    forwarded: false,
  };
}

/** The context for work in a member, or why there is none. */
export async function reach(
  hub: Context,
  joined: Joined,
  fleet: Joined[] = [],
): Promise<MemberContext | MemberFault> {
  const { config } = hub;
  const [connection, hubUid] = [connectionTo(hub, joined), await ownUidOf(hub)];
  try {
    const member = connection.memberFor(joined, config);
    const uid = await connection.uidOf(member, config);
    const twin = twinOf(
      joined,
      fleet.filter(({ name }) => name < joined.name),
      uid,
      hubUid,
    );
    if (twin) throw new InputError(twin, `kube-ripple pause cluster/${joined.name}`);
    connection.fault = undefined;
    return contextIn(hub, member, {
      name: joined.name,
      labels: joined.labels,
      uid,
      hubId: config.hubId ?? hubUid,
    });
  } catch (error) {
    const fault = memberFault(joined, error);
    const since = earliest([fault.since, connection.fault?.since, outageOf(joined)?.since]) ?? fault.since;
    return (connection.fault = { ...fault, since });
  }
}

export const isFault = (reached: object): reached is MemberFault => 'reason' in reached;

/** Those in which an installation of the member's own versions and binds. Two would only undo each other's settings. */
export async function servedFromWithin({ member, signal }: Context): Promise<(namespace: string) => boolean> {
  const own = (await readInstallations(member.live.until(signal))).filter(
    ({ managedBy, runBy }) => managedBy ?? runBy,
  );
  return (namespace) => own.some((installation) => namespaceFilter(installation)(namespace));
}

/** What its record says against using it at all. */
export function outageOf({ record }: Joined): MemberFault | undefined {
  return record?.fault?.reason === 'MemberFailing' ? undefined : record?.fault;
}

export const MEMBERS_AT_ONCE = 16;

/** Runs `work` in each member, and waits for all. One that fails stops no other. */
export function inEachMember<Value>(
  hub: Context,
  { members, fleet = members }: { members: Joined[]; fleet?: Joined[] },
  work: (context: MemberContext, joined: Joined) => Promise<Value>,
): Promise<{ joined: Joined; value?: Value; fault?: MemberFault }[]> {
  const limit = pLimit(MEMBERS_AT_ONCE);
  return Promise.all(
    members.map(async (joined) => {
      const context = await reach(hub, joined, fleet);
      if (isFault(context)) return { joined, fault: context };
      return limit(() => work(context, joined)).then(
        (value) => ({ joined, value }),
        (error: unknown) => ({ joined, fault: memberFault(joined, error) }),
      );
    }),
  );
}

/** For a command that names a member. */
export function memberNamed(fleet: Joined[], name: string): Joined {
  const joined = fleet.find((one) => one.name === name);
  if (joined) return joined;
  const meant = nearestName(
    name,
    fleet.map((one) => one.name),
  );
  throw new InputError(
    `there is no member cluster ${name}`,
    meant ? `did you mean ${meant}?` : 'kube-ripple clusters lists them',
  );
}
