import { nestsDeeperThan } from '../kube/values/fields.ts';
import { InputError } from '../kube/values/input-error.ts';
import { parseJson } from '../kube/values/text.ts';

/** Cloud Run's own limit for a request; three times what the API server puts in a truncated audit batch. */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;
/** The deepest real objects, CRDs that embed a pod template, nest about a fifth of this. */
export const MAX_NESTING = 256;
/** Parsed, each takes up to 64 bytes. The API server's largest audit batch has less than half as many. */
const MAX_VALUES = 1_000_000;
/** How many changes we send at once: what one invocation gets through well within its deadline. */
export const BATCH_SIZE = 500;
/** And how much JSON, so that a batch fits in one Eventarc event. */
export const BATCH_BYTES = 256 * 1024;
/** Twenty times that many. Without a limit, megabytes of `0,0,0` would each be judged alone. */
export const MAX_EVENTS = 10_000;

export const TOO_LARGE = `the body is larger than ${MAX_BODY_BYTES / 1024 / 1024} MiB`;
const TOO_DEEP = `the body nests more than ${MAX_NESTING} levels deep`;

const TOO_WIDE = `the body holds more than ${MAX_VALUES} values; send smaller batches`;

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\,[]{}');

/** On the bytes, because parsing megabytes of brackets would take gigabytes. */
function checkShape(bytes: Buffer): void {
  let [depth, values] = [0, 0];
  let quoted = false;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) quoted = !quoted;
    else if (quoted) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === COMMA) values++;
    else if (byte === CLOSE_LIST || byte === CLOSE_MAP) depth--;
    else if (byte === OPEN_LIST || byte === OPEN_MAP) {
      values++;
      if (++depth > MAX_NESTING) throw new InputError(TOO_DEEP);
    }
  }
  if (values > MAX_VALUES) throw new InputError(TOO_WIDE);
}

/**
 * A body as JSON, whether it comes as bytes or the framework has parsed it; undefined if it is not JSON.
 * Throws an InputError beyond the limits.
 */
export function readJson(body: unknown): unknown {
  const bytes = typeof body === 'string' ? Buffer.from(body) : body;
  if (!Buffer.isBuffer(bytes)) {
    if (nestsDeeperThan(body, MAX_NESTING)) throw new InputError(TOO_DEEP);
    return body;
  }
  if (bytes.length > MAX_BODY_BYTES) throw new InputError(TOO_LARGE);
  checkShape(bytes);
  return parseJson(bytes.toString().replace(/^\uFEFF/, ''));
}

/** Node.js skips what is not base64 without a word, and would hand on rubbish. */
export function readBase64(text: string, field: string): Buffer {
  if (/[^\w+/=\s-]/.test(text)) throw new InputError(`${field}: is not base64`);
  return Buffer.from(text, 'base64');
}
