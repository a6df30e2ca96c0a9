import * as z from 'zod';
import { addressSchema } from '../../events/out/destination.ts';
import { receiverSchema } from '../../events/out/receiver.ts';
import { durationSchema } from '../../kube/values/duration.ts';
import {
  countSetting,
  flagSetting,
  listSetting,
  namespaceGlobs,
  textSetting,
} from '../../kube/values/setting.ts';

/** The config keys that belong to no one function. */
export const coreSettings = {
  namespaces: namespaceGlobs
    .default([])
    .describe('Globs of the namespaces in which we act. Empty: all of them.'),
  dryRun: flagSetting.default(false).describe('Log every write that would happen, and make none.'),
  secrets: flagSetting.default(true).describe('Whether Secrets are read and written at all.'),
  settle: durationSchema
    .refine((ms) => ms <= 60_000, 'must be at most 1m, since an invocation may wait it out')
    .prefault('1s')
    .describe('Changes this close together make one rollout.'),
  grace: durationSchema
    .prefault('10m')
    .describe('How long superseded versions, and the copies of a vanished source, are kept at least.'),
  compat: listSetting(z.enum(['reloader', 'reflector', 'replicator', 'keel']))
    .default([])
    .describe('Other tools whose annotations we honour.'),
  token: textSetting.optional().describe('The shared token that commands and webhooks must present.'),
  trustPlatform: flagSetting
    .default(false)
    .describe('Take commands without a token, because Cloud IAM has already checked the caller.'),
  deliverTo: addressSchema
    .refine(
      (address) => address.includes('{function}'),
      'must hold {function}, for the name of each function',
    )
    .optional()
    .describe('Where events for the functions go: a URL or a Pub/Sub topic with {function} in it.'),
  notify: listSetting(receiverSchema)
    .default([])
    .describe('Who is told of rollouts and problems: a list of `{to, format, namespaces}`.'),
  clusterName: textSetting
    .optional()
    .describe("What notifications call this cluster. Default: `managedBy`, else the API server's host."),
  deadline: durationSchema
    .refine((ms) => ms > 0, 'must be more than 0')
    .prefault('8m')
    .describe("How long one invocation may take. Keep it under the platform's time limit."),
  requestTimeout: durationSchema
    .refine((ms) => ms > 0, 'must be more than 0')
    .prefault('30s')
    .describe('How long one request to the API server may stay unanswered.'),
  concurrency: countSetting.default(16).describe('How many writes of one plan are in flight at once.'),
  clusterEndpoint: textSetting
    .optional()
    .describe("A GKE endpoint to reach with the process's Google identity, in place of a kubeconfig."),
  clusterCa: textSetting
    .optional()
    .describe('The CA of an IP endpoint, as PEM or base64. None for a DNS endpoint.'),
  logLevel: z
    .enum(['debug', 'info', 'warn', 'error'])
    .default('info')
    .describe('The least severity that is logged.'),
  logFormat: z
    .enum(['auto', 'json', 'text'])
    .default('auto')
    .describe('auto: text on a terminal, else JSON.'),
  stateNamespace: textSetting
    .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'must be the name of a namespace')
    .default('kube-ripple')
    .describe('Our own namespace, for Leases and for the state of staged ReplicatedConfigMaps.'),
  listenOn: textSetting
    .optional()
    .describe(
      'The address of a function under the Functions Framework. Default: loopback, but not in a pod or on Cloud Run.',
    ),
  managedBy: textSetting
    .regex(/^[\w.-]{1,200}$/, 'must be letters, digits, ., _ and -')
    .optional()
    .describe('Names this installation, which may then change its settings as it is deployed again.'),
  timers: flagSetting
    .default(true)
    .describe('Whether `run` keeps timers for events from others. Without them it sleeps short waits.'),
  timerQueue: textSetting
    .regex(
      /^projects\/[\w.:-]+\/locations\/[\w-]+\/queues\/[A-Za-z0-9-]+$/,
      'must be projects/PROJECT/locations/REGION/queues/QUEUE',
    )
    .optional()
    .describe('A Cloud Tasks queue that keeps the timers. Needs timerUrl and timerAccount.'),
  timerUrl: textSetting
    .refine((url) => url.startsWith('https://') && URL.canParse(url), 'must be an https URL')
    .optional()
    .describe("Where a due task is posted. {function} stands for the function's name."),
  timerAccount: textSetting
    .regex(/^\S+@\S+$/, "must be a service account's e-mail address")
    .optional()
    .describe('The service account as which a due task calls the function.'),
  sweepInterval: durationSchema
    .prefault('5m')
    .describe('How often the forwarder asks for a sweep. 0: never by timer.'),
  watchTimeout: durationSchema
    .refine((ms) => ms >= 1000, 'must be at least 1s')
    .prefault('30s')
    .describe('How long one watch request lasts, and so how soon a frozen connection is noticed.'),
  queueLimit: countSetting
    .default(20_000)
    .describe('How many changes may wait for one function before a sweep replaces them.'),
};

export type Settings<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

/** Checked and filled with defaults; durations are in milliseconds. Each concern's settings file adds its own keys. */
export interface Config extends Settings<typeof coreSettings> {}

/** `trustedSources` is also `RIPPLE_TRUSTED_SOURCES`. */
export function variableOf(key: string): string {
  return `RIPPLE_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}
