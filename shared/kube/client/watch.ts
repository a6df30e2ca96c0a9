import * as z from 'zod';
import type { KubeObject } from '../objects/kube-object.ts';
import type { ApiResource } from '../objects/resources.ts';
import { parseJson } from '../values/text.ts';
import { ApiError } from './http/api-error.ts';
import type { Transport } from './http/transport.ts';
import { acceptMetadata, pathOf, toObject } from './requests.ts';

const lineSchema = z.object({
  type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']),
  object: z.looseObject({
    code: z.unknown().optional(),
    metadata: z.looseObject({ resourceVersion: z.string().optional() }).optional(),
  }),
});
const VERBS = { ADDED: 'create', MODIFIED: 'update', DELETED: 'delete' } as const;

export interface WatchOptions {
  resourceVersion: string;
  metadataOnly: boolean;
  /** The server ends the watch after this long. A connection that outlasts it is frozen. */
  timeoutMs: number;
  signal: AbortSignal;
  onOpen(): void;
  onChange(verb: 'create' | 'update' | 'delete', object: KubeObject): void;
  /** After each change and bookmark: where the next watch goes on from. */
  onProgress(resourceVersion: string): void;
}

/** One watch request. Resolves when the server ends it in good order, and rejects on every other ending. */
export async function watch(
  transport: Transport,
  resource: ApiResource,
  options: WatchOptions,
): Promise<void> {
  const { resourceVersion, metadataOnly, timeoutMs, signal } = options;
  const timeoutSeconds = Math.ceil(timeoutMs / 1000);
  const request = {
    path: pathOf(resource, {}),
    query: { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds },
    headers: metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined,
    timeoutMs: timeoutSeconds * 1000 + Math.max(2000, timeoutMs / 4),
    signal,
  };
  const response = await transport.open(request);
  if (response.statusCode !== 200) throw await transport.errorOf(request, response);
  options.onOpen();
  let unfinished = '';
  for await (const chunk of response.setEncoding('utf8')) {
    const lines = (unfinished + String(chunk)).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines.filter(Boolean)) {
      const { type, object } = lineSchema.parse(parseJson(line));
      if (type === 'ERROR') throw new ApiError(Number(object.code), object);
      if (type !== 'BOOKMARK') options.onChange(VERBS[type], toObject(resource, object, metadataOnly));
      if (object.metadata?.resourceVersion) options.onProgress(object.metadata.resourceVersion);
    }
  }
}
