import { formatResource, parseResource, type ResourceId } from '../kube/objects/key.ts';
import { CONFIG_MAPS, EVENTS, NAMESPACES, SECRETS } from '../kube/objects/resources.ts';
import { PAUSE_SWITCH } from './stops/pause-switch.ts';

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

export function may(verbs: string, targets: (ResourceId | string)[], only: Partial<Grant> = {}): Grant[] {
  return targets.map((target) => ({
    resource: typeof target === 'string' ? target : formatResource(target),
    subresource: '',
    verbs: verbs.split(' '),
    names: [],
    ...only,
  }));
}

export const STATUS = { subresource: 'status' };
export const MANAGE = 'get list create patch delete';
export const CONFIG = [CONFIG_MAPS, SECRETS];

export const SEE_PAUSES = [
  ...may('get', [PAUSE_SWITCH], { names: [PAUSE_SWITCH.name] }),
  ...may('get', [NAMESPACES]),
];
/** What every function on the loop needs: to see pauses, and to write Events. */
export const RECONCILE = [...SEE_PAUSES, ...may('get create', [EVENTS])];
/** Fights are counted from our own Events. */
export const SEE_FIGHTS = may('list', [EVENTS]);

/** What an installation has chosen. Kinds are `plural.group`. */
export interface AccessChoices {
  secrets: boolean;
  kinds: Partial<Record<Placeholder, string[]>>;
}

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** The RBAC rules that grants come to. The chart and the Terraform module fill them in the same way. */
export function rulesOf(grants: Grant[], { secrets, kinds }: AccessChoices): PolicyRule[] {
  const chosen = new Map(Object.entries(kinds));
  return grants.flatMap(({ resource: target, subresource, verbs, names }) =>
    (target.startsWith('$') ? (chosen.get(target) ?? []) : [target])
      .filter((name) => secrets || name !== formatResource(SECRETS))
      .map(parseResource)
      .map(({ group, resource }) => ({
        apiGroups: [group],
        resources: [subresource ? `${resource}/${subresource}` : resource],
        verbs,
        ...(names.length > 0 && { resourceNames: names }),
      })),
  );
}

/** One grant for each resource, with all of its verbs. */
export function distinctGrants(grants: Grant[]): Grant[] {
  const merged = new Map<string, Grant>();
  for (const grant of grants) {
    const id = [grant.resource, grant.subresource, ...grant.names].join();
    merged.set(id, { ...grant, verbs: [...new Set([...(merged.get(id)?.verbs ?? []), ...grant.verbs])] });
  }
  return [...merged.values()];
}
