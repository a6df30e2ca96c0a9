import * as z from 'zod';
import { digest } from '../../kube/values/digest.ts';
import { globMatcher } from '../../kube/values/globs.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { namespaceGlobs } from '../../kube/values/setting.ts';
import { addressSchema, isTopic } from './destination.ts';

/** In place of an address that is a secret, as a Slack URL is. */
const FROM_VARIABLE = /^env:([A-Za-z_]\w*)$/;
const AN_ADDRESS = 'an http(s) URL or a Pub/Sub topic (projects/PROJECT/topics/TOPIC)';
const SLACK_NEEDS_URL = 'must be the URL of an incoming webhook, since the format is slack';

const fieldsSchema = z
  .strictObject(
    {
      to: z
        .string({ error: `must be ${AN_ADDRESS}` })
        .trim()
        .refine((to) => FROM_VARIABLE.test(to) || addressSchema.safeParse(to).success, {
          error: `must be ${AN_ADDRESS}, or env:NAME`,
        })
        .describe('A URL, a Pub/Sub topic, or `env:NAME` for the variable that holds one.'),
      format: z
        .preprocess(
          (value) => (typeof value === 'string' ? value.trim().toLowerCase() : value),
          z.enum(['cloudevents', 'slack'], { error: 'must be cloudevents or slack' }),
        )
        .default('cloudevents')
        .describe('`cloudevents`, or `slack` for an incoming webhook.'),
      namespaces: namespaceGlobs
        .default([])
        .describe('Globs of the namespaces whose objects it hears of. Empty: everything.'),
    },
    // The usual message quotes an unknown key, which may be a misplaced URL.
    { error: 'must be a map with the key to, and perhaps format and namespaces' },
  )
  .refine(({ to, format }) => format !== 'slack' || !isTopic(to), { path: ['to'], error: SLACK_NEEDS_URL });

/** No error quotes `to`. An address alone stands for `{to: ADDRESS}`. */
export const receiverSchema = z.preprocess(
  (value) => (typeof value === 'string' ? { to: value } : value),
  fieldsSchema,
);
export type ReceiverSetting = z.output<typeof receiverSchema>;

/** Somebody whom the operator has chosen to be notified. */
export interface Receiver extends Pick<ReceiverSetting, 'to' | 'format'> {
  /** What logs call it. */
  label: string;
  /** What the cluster calls it. */
  id: string;
  hearsOf(namespace: string | undefined): boolean;
}

/** Throws an InputError if a variable holds no address. */
export function receiversOf(settings: ReceiverSetting[], env: NodeJS.ProcessEnv): Receiver[] {
  const all = settings.map((setting, index): Receiver => {
    const { format, namespaces } = setting;
    const label = `notify[${index}]`;
    const variable = FROM_VARIABLE.exec(setting.to)?.[1];
    const to = variable ? addressSchema.safeParse(env[variable]).data : setting.to;
    if (to === undefined)
      throw new InputError(`${label}.to: the variable ${variable ?? ''} must hold ${AN_ADDRESS}`);
    if (format === 'slack' && isTopic(to)) throw new InputError(`${label}.to: ${SLACK_NEEDS_URL}`);
    const matches = namespaces.length > 0 ? globMatcher(namespaces) : undefined;
    const hearsOf = (namespace: string | undefined): boolean =>
      !matches || (namespace !== undefined && matches(namespace));
    return { to, format, label, id: digest([to, format], 8), hearsOf };
  });
  // One that is listed twice hears of what either entry names, and once.
  return all
    .filter(({ id }, index) => all.findIndex((other) => other.id === id) === index)
    .map((one) => ({
      ...one,
      hearsOf: (namespace) => all.some((other) => other.id === one.id && other.hearsOf(namespace)),
    }));
}
