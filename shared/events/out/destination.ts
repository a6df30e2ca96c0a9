import * as z from 'zod';
import type { Draft, Reply, Sender } from '../event.ts';

/** Somewhere that takes CloudEvents. */
export interface Destination {
  /** Rejects unless every event was accepted. Over HTTP, one goes in binary mode and several as a batch. */
  send(events: Draft[], signal?: AbortSignal): Promise<Reply>;
}

const TOPIC = /^projects\/[^/\s]+\/topics\/[^/\s]+$/;

export function isTopic(address: string): boolean {
  return TOPIC.test(address);
}

export const addressSchema = z
  .string()
  .trim()
  .refine((address) => isTopic(address) || (/^https?:\/\//.test(address) && URL.canParse(address)), {
    error: 'must be an http(s) URL or a Pub/Sub topic (projects/PROJECT/topics/TOPIC)',
  });

/** Fills in `{function}` of the `deliverTo` setting. */
export function addressOf(template: string, functionName: string): string {
  return template.replaceAll('{function}', functionName);
}

/** The senders load on first use: most invocations send nothing and should not pay for them. */
export function openDestination(address: string, sender: Sender): Destination {
  return {
    async send(drafts, signal) {
      if (drafts.length === 0) return {};
      const deliver = isTopic(address)
        ? (await import('./pubsub-sender.ts')).publishEvents
        : (await import('./http-sender.ts')).postEvents;
      return deliver(address, drafts, sender, signal);
    },
  };
}
