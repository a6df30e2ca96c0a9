import type { Action } from '../../shared/kube/objects/actions.ts';
import { timestamp } from '../../shared/kube/objects/conditions.ts';
import { stringAt, valueAt } from '../../shared/kube/values/fields.ts';
import { type Context, type Runtime, withContext } from '../../shared/runtime/context.ts';
import { remark } from './terminal.ts';

// Who runs the command, as the API server knows them.

async function review(
  { member, signal }: Context,
  group: string,
  kind: string,
  spec?: object,
): Promise<unknown> {
  const body = { apiVersion: `${group}/v1`, kind, spec };
  return member.live.transport.send({
    method: 'POST',
    path: `/apis/${group}/v1/${kind.toLowerCase()}s`,
    body,
    signal,
  });
}

const caller = (): { name?: Promise<string | undefined> } => ({});

/** As `kubectl auth whoami`. Kubernetes before 1.28 does not say, and that must not stop a rollback. */
export function whoAmI(context: Context): Promise<string | undefined> {
  return (context.member.cache(caller).name ??= review(
    context,
    'authentication.k8s.io',
    'SelfSubjectReview',
  ).then(
    (answer) => stringAt(answer, ['status', 'userInfo', 'username']),
    () => undefined,
  ));
}

export async function actionNow(
  context: Context,
  verb: Action['verb'],
  about: Partial<Action> = {},
): Promise<Action> {
  return { verb, by: await whoAmI(context.remote?.hub ?? context), at: timestamp(Date.now()), ...about };
}

/** Whoever may list Secrets may read them, so a viewer may not. They still see everything else. */
export async function withoutForbiddenSecrets<Connected extends Runtime>(
  runtime: Connected,
  namespace: string | undefined,
): Promise<Connected> {
  const resourceAttributes = { verb: 'list', resource: 'secrets', namespace };
  const answer = await withContext(runtime, (context) =>
    review(context, 'authorization.k8s.io', 'SelfSubjectAccessReview', { resourceAttributes }),
  );
  if (!runtime.config.secrets || valueAt(answer, ['status', 'allowed']) === true) return runtime;
  remark('Secrets are left out: you may not list them.');
  return { ...runtime, config: { ...runtime.config, secrets: false } };
}
