import { CONTROLLER_NAMES, createFunctions, functionsWhere, roles } from '../../../functions/catalog.ts';
import { unlessForbidden } from '../../../shared/kube/client/http/api-error.ts';
import { formatResource, type ResourceId } from '../../../shared/kube/objects/key.ts';
import { CRDS, type KindId } from '../../../shared/kube/objects/resources.ts';
import { valueAt } from '../../../shared/kube/values/fields.ts';
import { kindIdOf, loadWatches } from '../../../shared/operators/watches/watches.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { rulesOf, type AccessChoices, type Grant, type PolicyRule } from '../../../shared/runtime/grants.ts';
import { controllersAmong } from '../../../shared/runtime/module.ts';
import { roleHolders, type Holder, type Subject } from '../installation.ts';
import type { Result } from './finding.ts';

const NAMED_AT_MOST = 6;

async function servedNames({ cluster }: Context, ids: (ResourceId | KindId)[]): Promise<string[]> {
  const found = await Promise.all(ids.map((id) => cluster.resolve(id)));
  return [...new Set(found.flatMap((resource) => (resource ? formatResource(resource) : [])))];
}

async function choicesOf(context: Context): Promise<AccessChoices> {
  const { watches } = loadWatches(context.config);
  const kinds = {
    $referrers: context.config.referrers.map(formatResource),
    $owners: await servedNames(context, watches.map(kindIdOf)),
    $dependents: await servedNames(
      context,
      watches.flatMap(({ dependents }) => dependents.map(kindIdOf)),
    ),
  };
  return { secrets: context.config.secrets, kinds };
}

async function forwarderGrants(context: Context): Promise<Grant[]> {
  const controllers = controllersAmong(await createFunctions(context, CONTROLLER_NAMES));
  const followed = [...controllers.values()].flatMap((controller) =>
    controller.predicates().map(({ resource }) => resource),
  );
  const names = await servedNames(context, [CRDS, ...followed]);
  return names.map((resource) => ({ resource, subresource: '', verbs: ['list', 'watch'], names: [] }));
}

function identityOf({ kind, name, namespace = '' }: Subject): object {
  if (kind === 'Group') return { groups: [name] };
  if (kind !== 'ServiceAccount') return { user: name, groups: ['system:authenticated'] };
  const groups = ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`];
  return { user: `system:serviceaccount:${namespace}:${name}`, groups };
}

/** Asks the API server, which knows every role and every authorizer. With no subject, about the caller. */
export async function missingRights(
  { member, signal }: Context,
  rules: PolicyRule[],
  holder?: Partial<Holder>,
): Promise<string[]> {
  const questions = new Map<string, object>();
  for (const {
    apiGroups: [group = ''],
    resources: [path = ''],
    verbs,
    resourceNames,
  } of rules) {
    const [resource, subresource] = path.split('/');
    const about = { group, resource, subresource, name: resourceNames?.[0], namespace: holder?.namespace };
    for (const verb of verbs)
      questions.set(`${verb} ${formatResource({ group, resource: path })}`, { verb, ...about });
  }
  const kind = holder?.subject ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const path = `/apis/authorization.k8s.io/v1/${kind.toLowerCase()}s`;
  const answers = [...questions].map(async ([right, resourceAttributes]) => {
    const spec = { resourceAttributes, ...(holder?.subject && identityOf(holder.subject)) };
    const body = { apiVersion: 'authorization.k8s.io/v1', kind, spec };
    const review = await member.live.transport.send({ method: 'POST', path, body, signal });
    return valueAt(review, ['status', 'allowed']) === true ? [] : [right];
  });
  return (await Promise.all(answers)).flat();
}

export function listed(rights: string[]): string {
  const more = rights.length - NAMED_AT_MOST;
  return rights.slice(0, NAMED_AT_MOST).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** The identities that the chart or the module set up; without those, the caller, as `run` would use it. */
export async function checkPermissions(context: Context): Promise<Result[]> {
  const choices = await choicesOf(context);
  const grants = new Map(Object.entries({ ...roles(), forwarder: await forwarderGrants(context) }));
  const rulesFor = (role: string): PolicyRule[] => rulesOf(grants.get(role) ?? [], choices);
  const wide = (await roleHolders(context.cluster, 'clusterrolebindings').catch(unlessForbidden)) ?? [];
  if (wide.length === 0) {
    const missing = await missingRights(
      context,
      [...functionsWhere(({ follows }) => follows === 'always'), 'forwarder'].flatMap(rulesFor),
    );
    const fix = 'that matters only if "kube-ripple run" is to use this kubeconfig';
    return missing.length > 0
      ? [
          {
            result: 'warning',
            message: `no installed roles were found, and you may not ${listed(missing)}`,
            fix,
          },
        ]
      : [
          {
            result: 'ok',
            message: 'no installed roles were found; you may do all that "kube-ripple run" needs',
          },
        ];
  }
  const local = await roleHolders(context.cluster, 'rolebindings');
  const holders = [...wide, ...local.filter(({ release }) => wide.some((one) => one.release === release))];
  const results: Result[] = [];
  const fix = 'upgrade the chart or the Terraform module, with the same referrers and secrets as the config';
  for (const holder of holders) {
    const missing = await missingRights(context, rulesFor(holder.role), holder);
    const who = `${holder.role} (${holder.subject.name})`;
    if (missing.length > 0)
      results.push({ result: 'failed', message: `${who} may not ${listed(missing)}`, fix });
  }
  const held = new Set(holders.map(({ role }) => role).filter((role) => grants.has(role)));
  return results.length > 0
    ? results
    : [{ result: 'ok', message: `nothing is missing for ${[...held].join(', ')}` }];
}
