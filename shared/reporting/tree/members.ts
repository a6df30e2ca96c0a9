import { pushingToMember } from '../../fleet/copier.ts';
import { planRequest } from '../../fleet/member-plan.ts';
import { readingByDigest } from '../../kube/client/digest-cluster.ts';
import { unlessForbidden } from '../../kube/client/http/api-error.ts';
import { timestamp } from '../../kube/objects/conditions.ts';
import type { Key } from '../../kube/objects/key.ts';
import type { Identity } from '../../kube/objects/kube-object.ts';
import { knownResource } from '../../kube/objects/resources.ts';
import { chosenBy, isMemberPaused, readFleet, type Joined } from '../../members/fleet.ts';
import { inEachMember, type MemberContext } from '../../members/reach.ts';
import { HOW_MEMBERS_FAIL, type MemberFault } from '../../members/record.ts';
import type { Context } from '../../runtime/context.ts';
import { forMember } from '../../runtime/plan.ts';
import { addChainsIn } from './namespaces.ts';
import { flatten, Forest, type Link, type Shown } from './tree.ts';

export const identityOfSource = (key: Key): Identity => ({
  kind: knownResource(key)?.kind ?? '',
  namespace: key.namespace,
  name: key.name,
});

const linkOf = ({ name }: Joined, state: Shown & Pick<Link, 'value'>): Link => ({
  role: 'cluster',
  member: name,
  kind: 'Cluster',
  name,
  ...state,
  children: [],
});

/** For each source, the member with its copies and all below them. */
async function readMember(live: MemberContext, joined: Joined, keys: Key[]): Promise<Link[]> {
  const context = { ...live, cluster: await readingByDigest(live.cluster) };
  const forest = new Forest();
  const links: Link[] = [];
  for (const source of keys) {
    const link = linkOf(joined, { state: 'current' });
    links.push(link);
    for (const status of pushingToMember.plan(await pushingToMember.observe(context, { source }), []).copies)
      forest.add(status, link);
  }
  const copies = links.flatMap(({ children }) => children);
  // Of a copy, only a pause is mended in the member. Its other commands are about its source.
  const inHub = new Set(copies.filter(({ reason }) => !reason?.endsWith('is paused')));
  await addChainsIn(context, forest, [...new Set(copies.map(({ namespace = '' }) => namespace))]);
  for (const link of flatten(copies)) {
    link.member = joined.name;
    if (link.fix && !inHub.has(link)) link.fix = forMember(joined.name, link.fix);
  }
  return links;
}

function unserved(joined: Joined, fault: MemberFault | undefined): Link {
  if (!fault)
    return linkOf(joined, {
      state: 'blocked',
      reason: 'it is paused',
      fix: `kube-ripple resume cluster/${joined.name}`,
    });
  const since = timestamp(Math.min(fault.since, joined.record?.fault?.since ?? Infinity));
  return linkOf(joined, {
    state: 'blocked',
    value: `since ${since}: ${fault.message}`,
    reason: `it ${HOW_MEMBERS_FAIL[fault.reason]}`,
    fix: fault.fix,
  });
}

/** The functions may be kept from a member that this machine reaches, so their word counts too. */
function linkFor(joined: Joined, found: Link | undefined, fault = joined.record?.fault): Link | undefined {
  if (isMemberPaused(joined)) return unserved(joined, undefined);
  return fault ? { ...unserved(joined, fault), children: found?.children ?? [] } : found;
}

async function whoAsks(
  hub: Context,
  forest: Forest,
  keys: Key[],
  fleet: Joined[],
): Promise<Map<Joined, Key[]>> {
  const asking = new Map<Joined, Key[]>();
  for (const key of keys) {
    const source = await hub.cluster.getMetadata(key);
    for (const status of planRequest({ source, fleet, config: hub.config }).statuses) forest.add(status);
    for (const joined of source ? chosenBy(source, fleet, hub.config) : [])
      asking.set(joined, [...(asking.get(joined) ?? []), key]);
  }
  return asking;
}

/** Adds below each source the members that it asks for, or only the one that is named. False if we may not read them. */
export async function addMembers(hub: Context, forest: Forest, keys: Key[], only?: string): Promise<boolean> {
  const fleet = hub.config.secrets ? await readFleet(hub).catch(unlessForbidden) : undefined;
  if (!fleet) return false;
  const asking = await whoAsks(hub, forest, keys, fleet);
  const shown = [...asking].filter(([{ name }]) => (only ?? name) === name);
  const members = shown.map(([joined]) => joined).filter((joined) => !isMemberPaused(joined));
  const answers = await inEachMember(hub, { members, fleet }, (context, joined) =>
    readMember(context, joined, asking.get(joined) ?? []),
  );
  for (const [joined, own] of shown) {
    const { value: links, fault } = answers.find((one) => one.joined === joined) ?? {};
    for (const [index, key] of own.entries()) {
      const link = linkFor(joined, links?.[index], fault);
      if (link) forest.source(identityOfSource(key)).children.push(link);
    }
  }
  return true;
}
