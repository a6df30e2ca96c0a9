// What is stored and said about a member, and about what a source asks of the fleet.
import { timestamp } from '../kube/objects/conditions.ts';
import type { Key } from '../kube/objects/key.ts';
import { placeholder, type KubeObject } from '../kube/objects/kube-object.ts';
import { asksForMembers, REPLICATE_TO_CLUSTERS } from '../kube/objects/metadata.ts';
import { CONFIG_MAPS, NAMESPACES } from '../kube/objects/resources.ts';
import { replacement } from '../kube/objects/write.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import { membersAskedBy, type Joined } from '../members/fleet.ts';
import { asMemberRecord, describeFault, type MemberFault, type MemberRecord } from '../members/record.ts';
import { nothingToDo, problem, type Plan, type Status } from '../runtime/plan.ts';
import type { Config } from '../runtime/settings/config.ts';

/** With more, the cause is likely the hub's own network, and one message tells of all. */
const TOLD_ONE_BY_ONE = 5;
/** A shorter outage is no news. It is a multiple of `healthInterval`. */
const INTERVALS_BEFORE_WARNING = 3;
const LONGEST_RETRY_MS = 60_000;

export interface ObservedMember {
  key: Key;
  name: string;
  record?: MemberRecord;
  /** What the visit has found. */
  uid?: string;
  fault?: MemberFault;
  /** Of the other members, those whose records have a fault. */
  alsoDown: string[];
  healthInterval: number;
  now: number;
}

function faultStatuses(object: KubeObject, fault: MemberFault, observed: ObservedMember): Status[] {
  const { key, name, alsoDown, healthInterval, now } = observed;
  const { reason, since, fix } = fault;
  const own = problem(object, reason, {
    message: `since ${timestamp(since)}, ${describeFault(name, fault)}`,
    fix,
  });
  if (reason !== 'MemberInvalid' && now < since + INTERVALS_BEFORE_WARNING * healthInterval)
    return [{ ...own, warning: undefined }];
  if (alsoDown.length < TOLD_ONE_BY_ONE) return [own];
  const many = {
    message: `more than ${TOLD_ONE_BY_ONE} member clusters are not served`,
    fix: 'kube-ripple clusters says why',
  };
  const home = placeholder(NAMESPACES.kind, { name: key.namespace ?? '' });
  return [
    { ...own, isInNews: true },
    { ...problem(home, reason, many), isEcho: true },
  ];
}

export function planMember(observed: ObservedMember): Plan {
  const { key, name, record, uid = record?.uid, healthInterval, now } = observed;
  // The first words stay, since an error may differ each time.
  const fault =
    observed.fault && observed.fault.reason === record?.fault?.reason ? record.fault : observed.fault;
  const object = record?.object ?? placeholder(CONFIG_MAPS.kind, key);
  const intent = { resource: CONFIG_MAPS, summary: `note how the cluster ${name} stands`, internal: true };
  const writes = [
    replacement(intent, record?.object, asMemberRecord(object, { name, uid, fault })) ?? [],
  ].flat();
  if (!fault) return { writes, statuses: [] };
  // On a beat, so that members which are down together are tried together.
  const wait = healthInterval * (now - fault.since < LONGEST_RETRY_MS ? 1 : INTERVALS_BEFORE_WARNING);
  return {
    writes,
    statuses: faultStatuses(object, fault, observed),
    requeueAt: fault.reason === 'MemberInvalid' ? undefined : now - (now % wait) + wait,
  };
}

export interface ObservedRequest {
  source?: KubeObject;
  fleet: Joined[];
  config: Config;
}

/** What is wrong with the members that a source asks for. */
export function planRequest({ source, fleet, config }: ObservedRequest): Plan {
  if (!source || !asksForMembers(source)) return nothingToDo();
  const isAsked = orFault(() => membersAskedBy(source, config));
  if (isAsked instanceof InputError)
    return nothingToDo({ ...problem(source, 'InvalidReplication', isAsked.fault), role: 'source' });
  if (fleet.some(isAsked)) return nothingToDo();
  const message = `${REPLICATE_TO_CLUSTERS} matches no member cluster`;
  const fix = config.secrets
    ? 'kube-ripple clusters lists them with their labels'
    : 'members need the setting secrets';
  return nothingToDo({ ...problem(source, 'NoSuchMember', { message, fix }), role: 'source' });
}
