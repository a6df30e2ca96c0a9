import { durationSchema } from '../objects/duration.ts';
import { countSetting } from '../objects/setting.ts';

/** The config keys of event sources and the forwarder. */
export const eventSettings = {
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
