import * as z from 'zod';
import { keySchema } from '../objects/key.ts';

/** What a function may answer to an HTTP sender. Pub/Sub drops answers, so nothing depends on them alone. */
export const replySchema = z.object({
  revisits: z.array(z.object({ key: keySchema, afterMs: z.number() })).optional(),
  /** The sweep ran out of time: send another with this as its `after`. */
  resumeAfter: z.string().optional(),
});

export type Reply = z.infer<typeof replySchema>;
