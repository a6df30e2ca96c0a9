import { googleAccessToken } from '../../kube/client/http/google-identity.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { RESOURCE_CHANGED, type Draft, type Reply, type Sender } from '../event.ts';
import { BATCH_SIZE } from '../limits.ts';
import { asBatch, inBinaryMode, inStructuredMode, type Encoded } from './encode.ts';
import { post } from './http-sender.ts';

/** Eventarc takes 512 KB, counted after base64 has added a third. */
const MESSAGE_BYTES = 360_000;
/** Pub/Sub takes 10 MB and 1,000 messages in a request, and 1,024 bytes in an attribute. */
const REQUEST_BYTES = 9_000_000;
const REQUEST_MESSAGES = 1000;
const ATTRIBUTE_BYTES = 1024;
const TIMEOUT_MS = 60_000;

/** Fills one group after another, in order. */
function pack(texts: string[], mostBytes: number, mostItems: number): string[][] {
  const groups: string[][] = [];
  let bytes = Infinity;
  for (const text of texts) {
    const size = Buffer.byteLength(text) + 1;
    if (bytes + size > mostBytes || groups.at(-1)?.length === mostItems) {
      groups.push([]);
      bytes = 0;
    }
    groups.at(-1)?.push(text);
    bytes += size;
  }
  return groups;
}

function asMessage({ headers, body }: Encoded): string {
  const data = Buffer.from(body);
  if (data.length > MESSAGE_BYTES + 1)
    throw new InputError(
      `an event of ${data.length} bytes is over the ${MESSAGE_BYTES} that Eventarc carries`,
    );
  // Only the subject can be so long, and the data repeats it.
  const attributes = Object.entries(headers).filter(([, value]) => value.length <= ATTRIBUTE_BYTES);
  return JSON.stringify({ attributes: Object.fromEntries(attributes), data: data.toString('base64') });
}

/** Changes go only to our own functions, which read batches. Other events keep to the binding: one a message. */
function messagesOf(drafts: Draft[], source: string): string[] {
  const batched = (draft: Draft): boolean => drafts.length > 1 && draft.type === RESOURCE_CHANGED;
  const changes = drafts.filter(batched).map((draft) => inStructuredMode(draft, source));
  return [
    ...pack(changes, MESSAGE_BYTES, BATCH_SIZE).map(asBatch),
    ...drafts.filter((draft) => !batched(draft)).map((draft) => inBinaryMode(draft, source)),
  ].map(asMessage);
}

/** Publishes over REST. With `PUBSUB_EMULATOR_HOST`, to the emulator and without credentials. */
export async function publishEvents(
  topic: string,
  drafts: Draft[],
  { source }: Sender,
  signal?: AbortSignal,
): Promise<Reply> {
  const emulator = process.env.PUBSUB_EMULATOR_HOST?.trim().replace(/^http:\/\/|\/$/g, '');
  const origin = emulator ? `http://${emulator}` : 'https://pubsub.googleapis.com';
  const url = new URL(`${origin}/v1/${topic.split('/').map(encodeURIComponent).join('/')}:publish`);
  for (const messages of pack(messagesOf(drafts, source), REQUEST_BYTES, REQUEST_MESSAGES)) {
    const headers = {
      'content-type': 'application/json',
      ...(!emulator && { authorization: `Bearer ${await googleAccessToken()}` }),
    };
    const body = `{"messages":[${messages.join(',')}]}`;
    const { status, answer } = await post(url, { headers, body, signal, timeoutMs: TIMEOUT_MS });
    const reason = stringAt(answer, ['error', 'message'])?.slice(0, 300) ?? 'no reason given';
    if (status >= 300) throw new Error(`Pub/Sub answered ${status} for ${topic}: ${reason}`);
  }
  return {};
}
