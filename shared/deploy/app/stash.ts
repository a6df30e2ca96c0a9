import { createHmac } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { formatKey, keyOf, type Key } from '../../kube/objects/key.ts';
import { placeholder, type KubeObject } from '../../kube/objects/kube-object.ts';
import { CONFIG_MAPS, SECRETS, type ApiResource } from '../../kube/objects/resources.ts';
import { replacement } from '../../kube/objects/write.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { mustWrite } from '../../runtime/loop/converge.ts';
import type { App } from './app.ts';
import { RECORD_PREFIX } from './record.ts';

const MAX_STORED_BYTES = 1_000_000;
const MAX_OPENED_BYTES = 64_000_000;
const KEY = 'value.json.gz';

/** A value, packed. Its seal cannot be made without the token, if there is one. */
export interface Packed {
  base64: string;
  seal: string;
}

function sealOf({ config }: Context, app: App, base64: string): string {
  const hmac = createHmac('sha256', config.token ?? '');
  return hmac.update(`${app.namespace}/${app.name}:${base64}`).digest('hex').slice(0, 32);
}

/** Undefined if it is more than one object can hold. */
export function pack(context: Context, app: App, value: object): Packed | undefined {
  const bytes = gzipSync(JSON.stringify(value));
  const base64 = bytes.toString('base64');
  return bytes.length > MAX_STORED_BYTES ? undefined : { base64, seal: sealOf(context, app, base64) };
}

/** What a deploy keeps beside the app's record for a later pass. It may hold Secret values, so it is a Secret. */
export class Stash {
  readonly key: Key;
  private readonly resource: ApiResource;
  private readonly field: string;

  constructor(
    private readonly context: Context,
    private readonly app: App,
    suffix: string,
  ) {
    // With the setting off, no manifest is a Secret.
    [this.resource, this.field] = context.config.secrets ? [SECRETS, 'data'] : [CONFIG_MAPS, 'binaryData'];
    this.key = keyOf(this.resource, {
      namespace: app.namespace,
      name: `${RECORD_PREFIX}${app.name}.${suffix}`,
    });
  }

  /** With a `seal`, only a value that has that very one. */
  async read(seal?: string): Promise<unknown> {
    const base64 = stringAt(await this.context.cluster.get(this.key), [this.field, KEY]);
    if (!base64 || (seal !== undefined && seal !== sealOf(this.context, this.app, base64))) return undefined;
    try {
      return parseJson(
        gunzipSync(Buffer.from(base64, 'base64'), { maxOutputLength: MAX_OPENED_BYTES }).toString(),
      );
    } catch {
      return undefined;
    }
  }

  /** It goes when `record` does. */
  async write({ base64 }: Packed, record: KubeObject): Promise<void> {
    const { name, uid = '' } = record.metadata;
    const blank = placeholder(this.resource.kind, { namespace: this.key.namespace, name: this.key.name });
    blank.metadata.ownerReferences = [{ apiVersion: 'v1', kind: record.kind, name, uid }];
    await this.change((read) => ({ ...(read ?? blank), [this.field]: { [KEY]: base64 } }));
  }

  remove(): Promise<void> {
    return this.change(() => undefined);
  }

  private async change(edit: (read?: KubeObject) => KubeObject | undefined): Promise<void> {
    await mustWrite(this.context, async () => {
      const read = await this.context.cluster.get(this.key);
      return replacement(
        { resource: this.resource, summary: `keep ${formatKey(this.key)}` },
        read,
        edit(read),
      );
    });
  }
}
