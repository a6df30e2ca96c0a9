import { formatResource, parseResource } from '../../shared/objects/key.ts';
import { SECRETS } from '../../shared/objects/resources.ts';
import type { Grant, Placeholder } from './grants.ts';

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
