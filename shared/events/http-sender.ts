import { asBatch, inBinaryMode, inStructuredMode } from './encode.ts';
import type { Draft, Sender } from './event.ts';
import { describeUrl, post } from './post.ts';
import { replySchema, type Reply } from './reply.ts';

/** Above the longest invocation. */
const TIMEOUT_MS = 600_000;

export async function postEvents(
  address: string,
  drafts: Draft[],
  { source, token }: Sender,
  signal?: AbortSignal,
): Promise<Reply> {
  const url = new URL(address);
  const [only] = drafts;
  const { headers, body } =
    only && drafts.length === 1
      ? inBinaryMode(only, source)
      : asBatch(drafts.map((draft) => inStructuredMode(draft, source)));
  if (token) headers.authorization = `Bearer ${token}`;
  const { status, answer } = await post(url, { headers, body, signal, timeoutMs: TIMEOUT_MS });
  if (status >= 300) throw new Error(`${describeUrl(url)} answered ${status}`);
  return replySchema.safeParse(answer).data ?? {};
}
