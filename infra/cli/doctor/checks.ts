import { ROLLOUT_POLICIES } from '../../../shared/kube/objects/resources.ts';
import { InputError, messageOf, orFault } from '../../../shared/kube/values/input-error.ts';
import { nearestName } from '../../../shared/kube/values/nearest.ts';
import { counted } from '../../../shared/kube/values/text.ts';
import { QueryFailed, queryPrometheus } from '../../../shared/rollouts/checks/prometheus.ts';
import { joined } from '../../../shared/rollouts/checks/query-plan.ts';
import { type Check, VARIABLE } from '../../../shared/rollouts/checks/schema.ts';
import { checkPolicy, parsePolicy } from '../../../shared/rollouts/policy.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import type { Config } from '../../../shared/runtime/settings/config.ts';
import type { Result } from './finding.ts';

function failed(what: string, error: unknown, fix: string): Result {
  const detail = error instanceof QueryFailed && error.detail ? `: ${error.detail.slice(0, 300)}` : '';
  return { result: 'failed', message: `${what}${messageOf(error)}${detail}`, fix };
}

async function reachPrometheus({ prometheus, judgeByAlerts }: Config, isNeeded: boolean): Promise<Result[]> {
  if (!prometheus && judgeByAlerts)
    return [
      {
        result: 'skipped',
        message: 'the functions have a Prometheus, whose address commands do not take from the cluster',
        fix: 'pass --prometheus URL, through kubectl port-forward if need be, or --config',
      },
    ];
  if (!prometheus)
    return isNeeded
      ? [
          {
            result: 'failed',
            message: 'a policy has a query, and no Prometheus is set',
            fix: 'set prometheus',
          },
        ]
      : [];
  try {
    const [alerts] = await queryPrometheus(
      prometheus,
      'count(count by (alertname) (last_over_time(ALERTS[1d])))',
    );
    if (alerts)
      return [
        {
          result: 'ok',
          message: `Prometheus answers, and has had ${counted(alerts.value, 'kind')} of alert in a day`,
        },
      ];
    const fix = 'if it should have, check its rules and the tenant header';
    return [{ result: 'warning', message: 'Prometheus answers, and has had no alert in a day', fix }];
  } catch (error) {
    return [failed('', error, 'correct the setting prometheus')];
  }
}

/** Over every namespace and Pod, since no rollout says which. */
async function tryQuery({ prometheus }: Config, what: string, query: string): Promise<Result> {
  const wide = query
    .replace(/=(\s*["'`]\$\{?(namespace|cluster))/g, '=~$1')
    .replace(VARIABLE, (name) => (name.includes('cluster') ? '.*' : '.+'));
  try {
    const { length } = await queryPrometheus(prometheus, `count(${joined([wide])})`);
    if (length > 0) return { result: 'ok', message: `${what} has data` };
    return {
      result: 'warning',
      message: `${what} has no data in any namespace`,
      fix: 'check the names of its metrics and labels',
    };
  } catch (error) {
    return failed(`${what}: `, error, 'correct the query');
  }
}

/** A hook is not called, since its test may have effects. */
function findHook({ hooks }: Config, what: string, hook: string): Result {
  const names = Object.keys(hooks);
  if (names.includes(hook)) return { result: 'ok', message: `${what} has its hook` };
  if (names.length === 0)
    return {
      result: 'skipped',
      message: `${what} needs the hook ${hook}, and no hook is set here`,
      fix: "pass the functions' --config",
    };
  const meant = nearestName(hook, names);
  return {
    result: 'failed',
    message: `${what}: the setting hooks has no ${hook}`,
    fix: meant ? `write ${meant}` : 'add it',
  };
}

/** Reads every policy as a rollout would, and tries its checks. */
export async function checkPolicies({ cluster, config }: Context): Promise<Result[]> {
  const results: Result[] = [];
  const checks: (Check & { what: string })[] = [];
  for (const {
    metadata: { name },
    spec,
  } of await cluster.list(ROLLOUT_POLICIES)) {
    const fault = orFault(() => checkPolicy(name, spec));
    if (fault instanceof InputError) results.push({ result: 'failed', ...fault.fault });
    else
      checks.push(
        ...parsePolicy(name, spec).checks.map((check) => ({
          ...check,
          what: `the check ${check.name} of RolloutPolicy ${name}`,
        })),
      );
  }
  const reached = await reachPrometheus(
    config,
    checks.some(({ query }) => query),
  );
  const canAsk = config.prometheus && reached[0]?.result !== 'failed';
  results.push(...reached);
  for (const { what, query, hook } of checks) {
    if (hook) results.push(findHook(config, what, hook));
    if (query && canAsk) results.push(await tryQuery(config, what, query));
  }
  return results;
}
