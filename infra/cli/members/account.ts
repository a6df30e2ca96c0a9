// The hub's account in a member. All of it is owned by one ClusterRole, so deleting that removes the rest.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { asOwner } from '../../../shared/copies/plans/anchor.ts';
import {
  formatKey,
  formatResource,
  keyOf,
  type Key,
  type ResourceId,
} from '../../../shared/kube/objects/key.ts';
import {
  describeObject,
  type KubeObject,
  type ObjectMeta,
} from '../../../shared/kube/objects/kube-object.ts';
import {
  ARTIFACTS,
  EVENTS,
  NAMESPACES,
  NODES,
  PODS,
  SECRETS,
  SERVICE_ACCOUNTS,
  STAGED_ROLLOUTS,
  type ApiResource,
} from '../../../shared/kube/objects/resources.ts';
import { stringAt } from '../../../shared/kube/values/fields.ts';
import { MEMBER } from '../../../shared/members/record.ts';
import { MEMBER_PREFIX, type Context } from '../../../shared/runtime/context.ts';
import {
  CONFIG,
  distinctGrants,
  MANAGE,
  may,
  rulesOf,
  STATUS,
  type PolicyRule,
} from '../../../shared/runtime/grants.ts';
import { mustWrite } from '../../../shared/runtime/loop/converge.ts';
import type { Config } from '../../../shared/runtime/settings/config.ts';
import { PUBLISHED_SETTINGS } from '../../../shared/runtime/settings/installation-plan.ts';
import { PAUSE_SWITCH } from '../../../shared/runtime/stops/pause-switch.ts';
import { OTHER_USERS, REFERRERS } from '../../../shared/workloads/kinds.ts';

const RBAC = 'rbac.authorization.k8s.io';
const rbac = (kind: string, namespaced: boolean): ApiResource => ({
  group: RBAC,
  apiVersion: `${RBAC}/v1`,
  kind,
  resource: `${kind.toLowerCase()}s`,
  namespaced,
});
const [CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS, ROLE_BINDINGS] = [
  rbac('ClusterRole', false),
  rbac('ClusterRoleBinding', false),
  rbac('RoleBinding', true),
];
/** Every cluster has it, and only its administrators read Secrets there. */
const HOME = 'kube-system';
const TOKEN_WAIT_MS = 30_000;

/** What the copier, `version`, `bind` and the verdicts do in a namespace. */
const IN_NAMESPACES = [
  ...may(`${MANAGE} update`, [...CONFIG, ARTIFACTS]),
  ...may('patch', [ARTIFACTS], STATUS),
  ...may('get list patch', REFERRERS),
  ...may('list', OTHER_USERS),
  ...may('delete', [PODS]),
  ...may('get list create', [EVENTS]),
  ...may('get list', [STAGED_ROLLOUTS]),
];

export interface Account {
  name: string;
  /** Undefined: all. */
  namespaces?: string[];
  /** Google accounts, in place of a ServiceAccount. */
  users?: string[];
}

export function memberRules(
  { secrets, referrers }: Config,
  { name, namespaces }: Account,
): { cluster: PolicyRule[]; namespaced: PolicyRule[] } {
  const choices = { secrets, kinds: { $referrers: referrers.map(formatResource) } };
  const grants = [
    ...may(namespaces ? 'get patch' : 'get list patch', [NAMESPACES], { names: namespaces ?? [] }),
    ...may('get', [NAMESPACES], { names: [HOME] }),
    ...may('get', [NODES]),
    ...[PAUSE_SWITCH, PUBLISHED_SETTINGS].flatMap((key) => may('get', [key], { names: [key.name] })),
    ...may('get delete', [CLUSTER_ROLES], { names: [MEMBER_PREFIX + name] }),
  ];
  return { cluster: rulesOf(grants, choices), namespaced: rulesOf(distinctGrants(IN_NAMESPACES), choices) };
}

async function apply(
  { cluster }: Context,
  resource: ApiResource,
  body: Pick<KubeObject, 'metadata'> & Record<string, unknown>,
): Promise<KubeObject> {
  const object = { apiVersion: resource.apiVersion, kind: resource.kind, ...body };
  const outcome = await cluster.write({
    verb: 'apply',
    resource,
    object,
    fieldManager: 'kube-ripple-join',
    summary: 'join',
  });
  if (outcome.result === 'written') return outcome.object ?? object;
  throw new Error(`cannot make ${describeObject(object)} in the member: ${outcome.message}`);
}

export async function deleteObject(
  context: Context,
  resource: ResourceId,
  { metadata }: { metadata: Pick<Key, 'namespace' | 'name'> },
): Promise<boolean> {
  const key = keyOf(resource, metadata);
  return mustWrite(context, async () => {
    const object = await context.cluster.getMetadata(key);
    return object && { verb: 'delete', resource, object, summary: `delete ${formatKey(key)}` };
  });
}

/** Makes or updates the account, and takes away what an earlier `join` gave beyond it. Returns the metadata of its objects. */
export async function grant(admin: Context, account: Account): Promise<ObjectMeta> {
  const { namespaces, users } = account;
  const [name, labels] = [MEMBER_PREFIX + account.name, { [MEMBER]: account.name }];
  const rules = memberRules(admin.config, account);
  const root = await apply(admin, CLUSTER_ROLES, { metadata: { name, labels }, rules: rules.cluster });
  const owned = { name, labels, ownerReferences: [asOwner(root)] };
  const subjects = users?.map((user) => ({ apiGroup: RBAC, kind: 'User', name: user })) ?? [
    { kind: SERVICE_ACCOUNTS.kind, namespace: HOME, name },
  ];
  const bind = (role: string, namespace?: string): Promise<KubeObject> =>
    apply(admin, namespace ? ROLE_BINDINGS : CLUSTER_ROLE_BINDINGS, {
      metadata: { ...owned, name: role, namespace },
      roleRef: { apiGroup: RBAC, kind: CLUSTER_ROLES.kind, name: role },
      subjects,
    });
  const inner = `${name}:namespaced`;
  await apply(admin, CLUSTER_ROLES, { metadata: { ...owned, name: inner }, rules: rules.namespaced });
  await bind(name);
  for (const namespace of namespaces ?? [undefined]) await bind(inner, namespace);
  if (namespaces) await deleteObject(admin, CLUSTER_ROLE_BINDINGS, { metadata: { name: inner } });
  for (const binding of await admin.cluster.listMetadata(ROLE_BINDINGS, { name: inner }))
    if (!namespaces?.includes(binding.metadata.namespace ?? ''))
      await deleteObject(admin, ROLE_BINDINGS, binding);
  return { ...owned, namespace: HOME };
}

/** A token that does not expire. Clusters cap the life of all others, some at a day. */
export async function newToken(admin: Context, metadata: ObjectMeta): Promise<string> {
  await apply(admin, SERVICE_ACCOUNTS, { metadata, automountServiceAccountToken: false });
  const name = `${metadata.name}-${randomBytes(4).toString('hex')}`;
  const annotations = { 'kubernetes.io/service-account.name': metadata.name };
  await apply(admin, SECRETS, {
    metadata: { ...metadata, name, annotations },
    type: 'kubernetes.io/service-account-token',
  });
  for (const giveUpAt = Date.now() + TOKEN_WAIT_MS; Date.now() < giveUpAt; await sleep(100)) {
    const token = stringAt(await admin.cluster.get(keyOf(SECRETS, { namespace: HOME, name })), [
      'data',
      'token',
    ]);
    if (token) return atob(token);
  }
  throw new Error(`the member put no token in the Secret ${HOME}/${name}; check its kube-controller-manager`);
}

export async function tokensOf({ cluster }: Context, member: string): Promise<KubeObject[]> {
  return cluster.listMetadata(SECRETS, { namespace: HOME, labelSelector: `${MEMBER}=${member}` });
}

export async function revokeTokens(admin: Context, tokens: KubeObject[]): Promise<void> {
  for (const token of tokens) await deleteObject(admin, SECRETS, token);
}

/** The account may do this itself. */
export function removeAccount(context: Context, member: string): Promise<boolean> {
  return deleteObject(context, CLUSTER_ROLES, { metadata: { name: MEMBER_PREFIX + member } });
}
