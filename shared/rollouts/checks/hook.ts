import * as z from 'zod';
import { aboutObject } from '../../events/news.ts';
import { inBinaryMode } from '../../events/out/encode.ts';
import { describeObject } from '../../kube/objects/kube-object.ts';
import { digest } from '../../kube/values/digest.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { parseJson, printable } from '../../kube/values/text.ts';
import { Exchange, NoAnswer } from '../../outbound/exchange.ts';
import type { Config } from '../../runtime/settings/config.ts';
import { describeValue } from '../../sources/stages/spec.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import type { ObservedStaged } from '../observation.ts';
import { policyOf } from '../plans/batches.ts';
import type { HookResult } from './answers.ts';
import { addressOfEndpoint } from './endpoint.ts';
import type { Check } from './schema.ts';
import type { Subject } from './subjects-plan.ts';

const TIMEOUT_MS = 60_000;
const MAX_BYTES = 64 * 1024;
const LONGEST_MESSAGE = 200;

const answerSchema = z.object({ result: z.enum(['pass', 'fail', 'later']), message: z.string().nullish() });

/** The id is the same each time that one batch is asked about, so that a hook can start its test once. */
function eventFor(
  { source, record, staging: { spec } }: ObservedStaged,
  check: Check,
  batch: Subject[],
): ReturnType<typeof inBinaryMode> {
  const { run, admitted, candidate = {}, progress } = spec;
  const targets = batch.map(({ target, readers, pods }) => ({
    name: target.name,
    cluster: target.member?.name,
    namespace: target.namespace.metadata.name,
    workloads: readers.map(({ object }) => kindAndName(object)),
    pods,
  }));
  const stage = policyOf(spec)?.stages[progress?.stage ?? -1]?.name;
  const draft = {
    id: digest([record?.object.metadata.uid, run, admitted.length, progress?.resumedAt, check.name]),
    type: 'dev.kube-ripple.rollout.check',
    subject: describeObject(source).replace(' ', '/'),
    data: {
      check: check.name,
      object: aboutObject(source),
      run,
      value: describeValue(candidate),
      stage,
      targets,
    },
  };
  return inBinaryMode(draft, '//kube-ripple/rollout');
}

/** Only the body says `fail`. A 500 is as likely a proxy's as the test's. */
export async function callHook(
  { hooks }: Config,
  observed: ObservedStaged,
  check: Check,
  batch: Subject[],
): Promise<HookResult> {
  const { hook = '' } = check;
  const endpoint = Object.hasOwn(hooks, hook) ? hooks[hook] : undefined;
  if (!endpoint) throw new InputError(`the setting hooks has no ${hook}`);
  const { url, headers } = await addressOfEndpoint(endpoint, `hooks.${hook}`);
  const event = eventFor(observed, check, batch);
  const { ok, status, body } = await new Exchange({ timeoutMs: TIMEOUT_MS, maxBytes: MAX_BYTES })
    .send({ url, body: event.body, headers: { ...headers, ...event.headers } })
    .catch((error: unknown) => {
      throw error instanceof NoAnswer ? new Error(`its hook ${error.message}`) : error;
    });
  const answer = ok ? answerSchema.safeParse(parseJson(String(body))).data : undefined;
  if (answer)
    return { result: answer.result, message: printable(answer.message?.slice(0, LONGEST_MESSAGE) ?? '') };
  if (status === 202) return { result: 'later' };
  throw new Error(`its hook answers ${status}${ok ? ' with no result of pass, fail or later' : ''}`);
}
