import { KEPT_ACTIONS } from '../../shared/kube/objects/actions.ts';
import type { KubeObject } from '../../shared/kube/objects/kube-object.ts';
import {
  ARTIFACTS,
  CONFIG_MAPS,
  EVENTS,
  INGRESSES,
  NAMESPACES,
  NODES,
  PODS,
  REPLICA_SETS,
  REPLICATED_CONFIG_MAPS,
  ROLLOUT_POLICIES,
  SERVICE_ACCOUNTS,
  STAGED_ROLLOUTS,
} from '../../shared/kube/objects/resources.ts';
import { distinctGrants, type Grant, may, rulesOf, SEE_PAUSES } from '../../shared/runtime/grants.ts';
import { WORKLOADS } from '../../shared/workloads/kinds.ts';

// Roles for people, which nobody is bound to until an administrator says so.

/** None may read Secrets: a list of their names comes with their values. */
const VIEW = [
  ...SEE_PAUSES,
  ...may('get list watch', [ARTIFACTS, REPLICATED_CONFIG_MAPS, ROLLOUT_POLICIES, STAGED_ROLLOUTS]),
  ...may('get list', [
    CONFIG_MAPS,
    NAMESPACES,
    ...WORKLOADS,
    REPLICA_SETS,
    PODS,
    INGRESSES,
    SERVICE_ACCOUNTS,
    EVENTS,
  ]),
  ...may('get', [NODES]),
];

/** RBAC cannot limit a patch to some fields. The verbs `approve` and `steer` mean nothing to it, and tell the policy below. */
const ROLES: Record<string, Grant[]> = {
  viewer: VIEW,
  approver: [...VIEW, ...may('patch approve', [STAGED_ROLLOUTS])],
  tenant: [
    ...VIEW,
    ...may('create update patch delete', [ARTIFACTS]),
    ...may('patch steer', [STAGED_ROLLOUTS]),
  ],
};

const listIn = (object: string, field: string): string => `${object}.spec.?${field}.orValue([])`;
const onlyIn = (from: string, to: string, field: string): string =>
  `${listIn(from, field)}.filter(one, !(one in ${listIn(to, field)}))`;
const sameMetadata = (...fields: string[]): string =>
  fields.map((field) => `object.metadata.?${field} == oldObject.metadata.?${field}`).join(' && ');
const unchanged = (from: string, to: string): string =>
  `${from}.spec.all(key, key in ['approvals', 'actions'] || (key in ${to}.spec ? ${to}.spec[key] == ${from}.spec[key] : ${from}.spec[key] in [dyn([]), dyn({})]))`;

/** Only the oldest of a full list may go. An owner that does not exist would have the whole record collected. */
const KEEPS_ACTIONS = [
  `(size(variables.dropped) == 0 || size(${listIn('object', 'actions')}) >= ${KEPT_ACTIONS} && variables.dropped == [oldObject.spec.actions[size(oldObject.spec.actions) - 1]])`,
  sameMetadata('ownerReferences'),
].join(' && ');

const POLICY = {
  matchConstraints: {
    resourceRules: [
      {
        apiGroups: [STAGED_ROLLOUTS.group],
        apiVersions: ['*'],
        operations: ['UPDATE'],
        resources: [STAGED_ROLLOUTS.resource],
      },
    ],
  },
  variables: Object.entries({
    actions: onlyIn('object', 'oldObject', 'actions'),
    dropped: onlyIn('oldObject', 'object', 'actions'),
    approvals: onlyIn('object', 'oldObject', 'approvals'),
    approves: "authorizer.requestResource.check('approve').allowed()",
    steers: "authorizer.requestResource.check('steer').allowed()",
    // Whoever may delete a record can make it anew as they like. `rollout` may, and moves actions between records.
    deletes: "authorizer.requestResource.check('delete').allowed()",
  }).map(([name, expression]) => ({ name, expression })),
  validations: Object.entries({
    'an action must name the user who takes it':
      "variables.actions.all(one, one.?by.orValue('') == request.userInfo.username) || variables.deletes",
    'an approval must be on record; use kube-ripple approve':
      "variables.approvals.all(one, variables.actions.exists(action, action.verb == 'approve' && one == string(action.run) + '/' + action.stage))",
    'an approval must be for the current run':
      "variables.approvals.all(one, one.startsWith(string(oldObject.spec.?run.orValue(0)) + '/'))",
    'earlier actions must stay on record': `(${KEEPS_ACTIONS}) || variables.deletes`,
    'your role may not approve': 'size(variables.approvals) == 0 || variables.approves || !variables.steers',
    'your role may only approve': `!variables.approves || variables.steers || (${unchanged('object', 'oldObject')} && ${unchanged('oldObject', 'object')} && ${sameMetadata('labels', 'annotations', 'finalizers')})`,
  }).map(([message, expression]) => ({ expression, message })),
};

/** Each is named `kube-ripple`, and something more. The chart puts its release's name there. */
export function peopleRoles(): KubeObject[] {
  const name = 'kube-ripple-approvals';
  const apiVersion = 'admissionregistration.k8s.io/v1';
  return [
    ...Object.entries(ROLES).map(([role, grants]) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: `kube-ripple-${role}` },
      rules: rulesOf(distinctGrants(grants), { secrets: false, kinds: {} }),
    })),
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata: { name }, spec: POLICY },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: { name },
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}
