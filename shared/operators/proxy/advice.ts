import { formatResource } from '../../kube/objects/key.ts';
import type { Target } from './api-call.ts';

/** A call that RBAC refused with this verb, or that one of our settings did. */
export interface Forbidden {
  target: Target;
  verb?: string;
  setting?: string;
}

export const OWN_POD_ADVICE =
  'Its playbooks look for their own Pod: set POD_NAME and POD_NAMESPACE, as the chart does.';

export const ROLE_ADVICE =
  'Put the role in roles/ beside the watches file, or add its folder to ANSIBLE_ROLES_PATH.';

export function collectionAdvice(name: string): string {
  return `Get the collection with "ansible-galaxy collection install ${name}".`;
}

/** What mends an error of Ansible's own, where its words say what is missing. */
export function missingAdvice(error: string): string | undefined {
  const role = /the role '([^']+)' was not found/i.exec(error)?.[1];
  const plugin =
    /couldn't resolve module\/action '([^']+)'|(?:lookup plugin|filter named|unable to resolve) \(?'?([\w.]+)/i.exec(
      error,
    );
  const name = role ?? plugin?.[1] ?? plugin?.[2] ?? '';
  const collection = /^(\w+\.\w+)\.\w+$/.exec(name)?.[1];
  if (collection) return collectionAdvice(collection);
  if (role) return ROLE_ADVICE;
  return /^(k8s_status|k8s_event|requeue_after|osdk_metric)$/.test(name)
    ? collectionAdvice('operator_sdk.util')
    : undefined;
}

/** Where a right of the playbooks is asked for. `resource` is `plural.group`, or `pods/exec` and the like. */
export function grantAdvice(resource: string, list: 'manages' | 'dependents' = 'manages'): string {
  return `add ${resource} to operator.${list} of the chart or the Terraform module`;
}

export function forbiddenAdvice({ target, verb = 'use', setting }: Forbidden): string {
  const { subresource } = target;
  const resource = formatResource({
    ...target,
    resource: [target.resource, subresource].filter(Boolean).join('/'),
  });
  return setting
    ? `Its last call, for ${resource}, was refused: ${setting}.`
    : `Its last call was refused: playbook may not ${verb} ${resource}; ${grantAdvice(resource)}.`;
}
