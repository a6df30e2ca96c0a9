import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { counted, listed } from '../../../shared/kube/values/text.ts';
import { isMemberPaused, readFleet, type Joined } from '../../../shared/members/fleet.ts';
import { inEachMember, type MemberContext } from '../../../shared/members/reach.ts';
import { describeFault } from '../../../shared/members/record.ts';
import { unscraped } from '../../../shared/rollouts/checks/servers.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { PAUSE_SWITCH } from '../../../shared/runtime/stops/pause-switch.ts';
import { memberRules } from '../members/account.ts';
import type { Result } from './finding.ts';
import { listed as listedRights, missingRights } from './permissions.ts';

/** Each right is a request. In a larger fleet, only the members in which work fails are asked. */
const RIGHTS_CHECKED_UP_TO = 10;
const MOST_NAMED = 10;

async function checkMember(context: MemberContext, joined: Joined, isAsked: boolean): Promise<Result[]> {
  const { name, namespaces, record } = joined;
  const { namespaced } = memberRules(context.config, joined);
  const places = isAsked || record?.fault ? (namespaces ?? [undefined]) : [];
  const missing = new Set(
    (await Promise.all(places.map((namespace) => missingRights(context, namespaced, { namespace })))).flat(),
  );
  const fix = `kube-ripple join ${name} --member-kubeconfig FILE`;
  if (missing.size > 0)
    return [{ result: 'failed', message: `in ${name}, we may not ${listedRights([...missing])}`, fix }];
  if (record?.fault)
    return [
      {
        result: 'failed',
        message: `for the functions, ${describeFault(name, record.fault)}`,
        fix: record.fault.fix,
      },
    ];
  const hasCrd = await context.member.live.getMetadata(PAUSE_SWITCH).catch(unlessForbidden);
  return hasCrd
    ? []
    : [{ result: 'warning', message: `${name} takes no Artifacts, for lack of their CRD`, fix }];
}

/** Nothing where there are no members. */
export async function checkMembers(hub: Context): Promise<Result[]> {
  const fleet = (await readFleet(hub).catch(unlessForbidden)) ?? [];
  const members = fleet.filter((joined) => !isMemberPaused(joined));
  const answers = await inEachMember(hub, { members, fleet }, (context, joined) =>
    checkMember(context, joined, fleet.length <= RIGHTS_CHECKED_UP_TO),
  );
  const results = answers.flatMap(({ joined, value = [], fault }): Result[] =>
    fault ? [{ result: 'failed', message: describeFault(joined.name, fault), fix: fault.fix }] : value,
  );
  const more = results.splice(MOST_NAMED).sort((one, other) => one.result.localeCompare(other.result));
  if (more[0])
    results.push({
      result: more[0].result,
      message: `and ${more.length} more`,
      fix: 'kube-ripple clusters lists them',
    });
  const paused = fleet.filter(isMemberPaused).map(({ name }) => name);
  if (paused.length > 0)
    results.push({
      result: 'warning',
      message: `paused: ${listed(paused)}`,
      fix: 'kube-ripple resume cluster/NAME',
    });
  const gap = await unscraped(
    hub.config,
    members.map(({ name }) => name),
  ).catch(() => undefined);
  if (gap) results.push({ result: 'failed', message: gap });
  const well = answers.filter(({ value }) => value?.length === 0).length;
  return well > 0
    ? [
        { result: 'ok', message: `${well} of ${counted(fleet.length, 'member cluster')} in order` },
        ...results,
      ]
    : results;
}
