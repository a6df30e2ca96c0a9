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
const added = (field: string): string =>
  `${listIn('object', field)}.filter(one, !(one in ${listIn('oldObject', field)}))`;
const unchanged = (from: string, to: string): string =>
  `${from}.spec.all(key, key in ['approvals', 'actions'] || (key in ${to}.spec ? ${to}.spec[key] == ${from}.spec[key] : ${from}.spec[key] in [dyn([]), dyn({})]))`;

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
    actions: added('actions'),
    approvals: added('approvals'),
    approves: "authorizer.requestResource.check('approve').allowed()",
    steers: "authorizer.requestResource.check('steer').allowed()",
  }).map(([name, expression]) => ({ name, expression })),
  validations: Object.entries({
    'an action must name the user who takes it':
      "variables.actions.all(one, one.?by.orValue('') == request.userInfo.username)",
    'an approval must be on record; use kube-ripple approve':
      "variables.approvals.all(one, variables.actions.exists(action, action.verb == 'approve' && one == string(action.run) + '/' + action.stage))",
    'your role may not approve': 'size(variables.approvals) == 0 || variables.approves || !variables.steers',
    'your role may only approve': `!variables.approves || variables.steers || (${unchanged('object', 'oldObject')} && ${unchanged('oldObject', 'object')})`,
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
