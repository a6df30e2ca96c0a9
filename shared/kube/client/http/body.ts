import type { IncomingMessage } from 'node:http';
import { StringDecoder } from 'node:string_decoder';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { sizeOf } from '../../objects/content.ts';
import type { KubeObject } from '../../objects/kube-object.ts';
import { isRecord } from '../../values/fields.ts';

/** Past this size an answer waits for its turn, and the rest of it waits in the network's buffers. */
const LARGE_BYTES = 256 * 1024;
const largeAnswers = pLimit(2);

export class TooLargeError extends Error {
  override readonly name = 'TooLargeError';
}

/** The whole body as text. Rejects if the connection breaks first, or with a TooLargeError. */
export function readBody(message: IncomingMessage, maxBytes = Infinity): Promise<string> {
  const text = new Promise<string>((resolve, reject) => {
    // Decoded as it comes: V8 is slow to collect Buffers, which are outside its heap.
    const decoder = new StringDecoder();
    const chunks: string[] = [];
    let size = 0;
    message.on('data', (chunk: Buffer) => {
      const wasSmall = size <= LARGE_BYTES;
      size += chunk.length;
      chunks.push(decoder.write(chunk));
      if (size > maxBytes) message.destroy(new TooLargeError(`the answer has more than ${maxBytes} bytes`));
      else if (wasSmall && size > LARGE_BYTES) {
        message.pause();
        void largeAnswers(() => {
          message.resume();
          return text.catch(() => undefined);
        });
      }
    });
    message.on('end', () => resolve(chunks.splice(0).join('') + decoder.end()));
    message.on('error', reject);
  });
  return text;
}

export function hasLargeContent({ data, binaryData }: KubeObject): boolean {
  return sizeOf(data) + sizeOf(binaryData) > LARGE_BYTES;
}

/** Only content of this many characters is worth comparing. */
const LARGE_CONTENT = 64 * 1024;
/** Copies are mostly all alike, or of two kinds in the middle of a change. */
const REMEMBERED_CONTENTS = 8;
let contents: WeakRef<object>[] = [];

/** Equal contents are held once, so that memory is copies plus size, and not copies times size. Changes `object`. */
export function withSharedContent(object: KubeObject): KubeObject {
  for (const field of ['data', 'binaryData']) {
    const content = object[field];
    if (!isRecord(content) || sizeOf(content) < LARGE_CONTENT) continue;
    const known = contents.map((one) => one.deref()).find((other) => isDeepStrictEqual(other, content));
    if (known) object[field] = known;
    else contents = [new WeakRef(content), ...contents].slice(0, REMEMBERED_CONTENTS);
  }
  return object;
}
