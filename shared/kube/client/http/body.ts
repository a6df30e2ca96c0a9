import type { IncomingMessage } from 'node:http';
import { StringDecoder } from 'node:string_decoder';
import type { LimitFunction } from 'p-limit';
import { sizeOf } from '../../objects/content.ts';
import type { KubeObject } from '../../objects/kube-object.ts';

/** Past this size an answer waits for its turn, and the rest of it waits in the network's buffers. */
const LARGE_BYTES = 256 * 1024;

export class TooLargeError extends Error {
  override readonly name = 'TooLargeError';
}

/** The whole body as text. Rejects if the connection breaks first, or with a TooLargeError. `turns` paces large bodies. */
export function readBody(
  message: IncomingMessage,
  maxBytes = Infinity,
  turns?: LimitFunction,
): Promise<string> {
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
      else if (turns && wasSmall && size > LARGE_BYTES) {
        message.pause();
        void turns(() => {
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
