import { googleAccessToken } from '../../kube/client/http/google-identity.ts';
import { stringAt } from '../../kube/values/fields.ts';
import type { Draft } from '../event.ts';
import { inBinaryMode } from './encode.ts';
import { post } from './http-sender.ts';

const TIMEOUT_MS = 10_000;
const ALREADY_EXISTS = 409;

/** An event that Cloud Tasks is to post later. */
export interface CloudTask {
  /** projects/PROJECT/locations/REGION/queues/QUEUE */
  queue: string;
  /** A second task with this id is dropped, even for hours after the first has run. */
  id: string;
  /** In epoch milliseconds. */
  at: number;
  url: string;
  /** The service account whose identity token the request carries. */
  account: string;
  source: string;
  event: Draft;
}

/** Creates the task over REST, unless one with its id exists. */
export async function createTask(task: CloudTask, signal: AbortSignal): Promise<void> {
  const { queue, id, at, url, account, source, event } = task;
  const { headers, body } = inBinaryMode(event, source);
  const httpRequest = {
    url,
    httpMethod: 'POST',
    headers,
    body: Buffer.from(body).toString('base64'),
    // Cloud Run wants the service's URL, with no path.
    oidcToken: { serviceAccountEmail: account, audience: new URL(url).origin },
  };
  const { status, answer } = await post(new URL(`https://cloudtasks.googleapis.com/v2/${queue}/tasks`), {
    headers: { 'content-type': 'application/json', authorization: `Bearer ${await googleAccessToken()}` },
    body: JSON.stringify({
      task: { name: `${queue}/tasks/${id}`, scheduleTime: new Date(at).toISOString(), httpRequest },
    }),
    signal,
    timeoutMs: TIMEOUT_MS,
  });
  const reason = stringAt(answer, ['error', 'message'])?.slice(0, 300) ?? 'no reason given';
  if (status >= 300 && status !== ALREADY_EXISTS)
    throw new Error(`Cloud Tasks answered ${status} for ${queue}: ${reason}`);
}
