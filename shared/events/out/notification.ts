import { describeObject } from '../../kube/objects/kube-object.ts';
import { messageOf } from '../../kube/values/input-error.ts';
import { printable } from '../../kube/values/text.ts';
import { Exchange, NoAnswer } from '../../outbound/exchange.ts';
import type { NewsData, NewsType } from '../news.ts';
import { isTopic, openDestination } from './destination.ts';
import { inBinaryMode } from './encode.ts';
import type { Receiver } from './receiver.ts';

const TIMEOUT_MS = 10_000;
const MAX_ANSWER_BYTES = 2 ** 20;

/** News on its way. Every delivery of it has the same id and time. */
export interface Notification {
  id: string;
  source: string;
  type: NewsType;
  time: string;
  data: NewsData;
}

/** Why a notification was not taken. It names no part of a URL, since any may be a secret. */
export interface Undelivered {
  why: string;
  /** The receiver is up, and may take others. */
  refused: boolean;
  /** It takes nothing before this time. */
  retryAt?: number;
}

const HEADLINES: Record<NewsType, string> = {
  'rollout.started': 'Rollout started',
  'rollout.waiting': 'Rollout waiting',
  'rollout.rolling-back': 'Rolling back',
  'rollout.halted': 'Rollout halted',
  'rollout.rolled-back': 'Rolled back',
  'rollout.completed': 'Rollout completed',
  'problem.raised': 'Problem',
};

/** With these three escaped there is no mention and no labelled link, and without `mrkdwn` no formatting. */
function asSlackText(text: string): string {
  return printable(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

function subjectOf({ object: { apiVersion, kind, ...metadata } }: NewsData): string {
  return describeObject({ apiVersion, kind, metadata });
}

export function slackMessage({ type, data }: Pick<Notification, 'type' | 'data'>): object {
  const { cluster, message, value, run, change, fix } = data;
  const lines = [
    `${HEADLINES[type]}: ${subjectOf(data)}${cluster ? ` on ${cluster}` : ''} (${data.reason})`,
    message,
    ...(value ? [`Change: ${value}, run ${run ?? 0}${change ? `: ${change}` : ''}`] : []),
    ...(fix ? [`Next: ${fix}`] : []),
  ];
  return { text: lines.map(asSlackText).join('\n'), mrkdwn: false, unfurl_links: false, unfurl_media: false };
}

/** Never rejects. No token goes along: that is for our own functions. */
export async function sendNotification(
  { to, format }: Receiver,
  notification: Notification,
): Promise<Undelivered | undefined> {
  const { id, source, type, time, data } = notification;
  const draft = {
    id,
    type: `dev.kube-ripple.${type}`,
    subject: subjectOf(data).replace(' ', '/'),
    time,
    data,
  };
  try {
    if (isTopic(to)) {
      await openDestination(to, { source }).send([draft], AbortSignal.timeout(TIMEOUT_MS));
      return undefined;
    }
    const encoded =
      format === 'slack'
        ? {
            headers: { 'content-type': 'application/json' },
            body: JSON.stringify(slackMessage(notification)),
          }
        : inBinaryMode(draft, source);
    const exchange = new Exchange({ timeoutMs: TIMEOUT_MS, maxBytes: MAX_ANSWER_BYTES });
    const { ok, status, retryAt } = await exchange.send({ url: new URL(to), ...encoded });
    const refused = status < 500 && status !== 408 && status !== 429;
    return ok ? undefined : { why: `it answered ${status}`, refused, retryAt };
  } catch (error) {
    return { why: error instanceof NoAnswer ? `it ${error.message}` : messageOf(error), refused: false };
  }
}
