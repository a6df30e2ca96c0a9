// The one source of RBAC. `npm run generate` writes it out for the chart and the Terraform module.
import type { FunctionName } from '../../functions/catalog.ts';
import { referrerResources } from '../../shared/binding/referrers.ts';
import { formatResource, type ResourceId } from '../../shared/objects/key.ts';
import {
  ARTIFACTS,
  CONFIG_MAPS,
  EVENTS,
  LEASES,
  NAMESPACES,
  REPLICATED_CONFIG_MAPS,
  SECRETS,
} from '../../shared/objects/resources.ts';
import { DEFAULT_DEPENDENTS } from '../../shared/ownership/dependent-kinds.ts';
import { PAUSE_SWITCH } from '../../shared/runtime/pause.ts';
import { OTHER_USERS } from '../../shared/versioning/uses.ts';

/** Stands for a list of kinds that whoever installs us chooses. */
export type Placeholder = '$referrers' | '$owners' | '$dependents' | '$managed' | '$deployed';

export interface Grant {
  /** `plural.group`, or a placeholder. */
  resource: string;
  /** Empty for the object itself. */
  subresource: string;
  verbs: string[];
  /** Empty for every name. */
  names: string[];
}

/**
 * A function's own role is bound cluster-wide. `deploy-objects` is bound in each namespace that `deploy` may
 * write to, and `leases` in the one where `requeue` and `playbook` keep theirs.
 */
export type RoleName = FunctionName | 'deploy-objects' | 'leases';

type Target = ResourceId | string;

function may(verbs: string, targets: Target[], only: Partial<Grant> = {}): Grant[] {
  return targets.map((target) => ({
    resource: typeof target === 'string' ? target : formatResource(target),
    subresource: '',
    verbs: verbs.split(' '),
    names: [],
    ...only,
  }));
}

const STATUS = { subresource: 'status' };
const MANAGE = 'get list create patch delete';
const CONFIG = [CONFIG_MAPS, SECRETS];
const REFERRERS = [...referrerResources({ referrers: [] }), '$referrers'];
const USUALLY_DEPLOYED = [
  ...CONFIG,
  'services',
  'serviceaccounts',
  'persistentvolumeclaims',
  'deployments.apps',
  'statefulsets.apps',
  'daemonsets.apps',
  'jobs.batch',
  'cronjobs.batch',
  'horizontalpodautoscalers.autoscaling',
  'ingresses.networking.k8s.io',
  'networkpolicies.networking.k8s.io',
  'poddisruptionbudgets.policy',
];

const SEE_PAUSES = [
  ...may('get', [PAUSE_SWITCH], { names: [PAUSE_SWITCH.name] }),
  ...may('get', [NAMESPACES]),
];
const SEE_NAMES_IN_USE = may('list', [...REFERRERS, ...OTHER_USERS]);
const TELL_USERS = may('get create', [EVENTS]);
const SEE_FIGHTS = may('list', [EVENTS]);

export const GRANTS: Record<RoleName, Grant[]> = {
  replicate: [
    ...SEE_PAUSES,
    ...TELL_USERS,
    ...SEE_FIGHTS,
    ...may(MANAGE, CONFIG),
    ...may('get list', [NAMESPACES, REPLICATED_CONFIG_MAPS]),
    ...may('patch', [REPLICATED_CONFIG_MAPS], STATUS),
  ],
  version: [...SEE_PAUSES, ...TELL_USERS, ...may(MANAGE, CONFIG), ...SEE_NAMES_IN_USE],
  bind: [
    ...SEE_PAUSES,
    ...TELL_USERS,
    ...SEE_FIGHTS,
    ...may('get list', [...CONFIG, ARTIFACTS]),
    ...may('get list patch', REFERRERS),
    ...may('patch', [ARTIFACTS], STATUS),
  ],
  admit: [
    ...SEE_PAUSES,
    ...TELL_USERS,
    ...may('list', [ARTIFACTS]),
    ...may('get list create patch', CONFIG),
    ...SEE_NAMES_IN_USE,
  ],
  requeue: [
    ...SEE_PAUSES,
    ...TELL_USERS,
    ...may('get list', ['$owners', '$dependents', ...DEFAULT_DEPENDENTS]),
  ],
  playbook: [
    ...SEE_PAUSES,
    ...TELL_USERS,
    ...may('get list patch', ['$owners']),
    ...may('get patch update', ['$owners'], STATUS),
    ...may(`${MANAGE} update watch`, ['$managed']),
  ],
  leases: may(MANAGE, [LEASES]),
  deploy: SEE_PAUSES,
  'deploy-objects': [...TELL_USERS, ...may(MANAGE, [...USUALLY_DEPLOYED, '$deployed']), ...SEE_NAMES_IN_USE],
  ingest: [],
};
