import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { googleAccessToken } from '../../kube/client/http/google-identity.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { flagSetting, textSetting } from '../../kube/values/setting.ts';

const FROM_VARIABLE = /^env:([A-Za-z_]\w*)$/;
const A_URL = 'must be an http(s) URL, or env:NAME';

const isUrl = (text: string): boolean => /^https?:\/\//.test(text) && URL.canParse(text);

/** No error quotes a value, since any may be a credential. */
export const endpointFields = {
  url: z
    .string({ error: A_URL })
    .trim()
    .refine((url) => isUrl(url) || FROM_VARIABLE.test(url), A_URL)
    .describe('A URL, or `env:NAME` for the variable that holds one.'),
  headers: z
    .record(z.string().regex(/^[\w-]+$/), z.union([textSetting, z.int().transform(String)]))
    .default({})
    .describe('Sent with each request. A value may be `env:NAME`.'),
  tokenFile: textSetting.optional().describe('A file with a bearer token. It is read for each request.'),
};

export const googleField = flagSetting
  .default(false)
  .describe('Send an access token of our Google identity.');

/** A URL alone stands for `{url: URL}`. */
export function endpointSetting<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const error = `must be a URL, or a map with the keys ${Object.keys(shape).join(', ')}`;
  return z.preprocess(
    (value) => (typeof value === 'string' ? { url: value } : value),
    z.strictObject(shape, { error }),
  );
}

/** A host that the operator has chosen for checks. A policy can name one, and never give an address. */
export type Endpoint = z.output<z.ZodObject<typeof endpointFields>> & { google?: boolean };

function valueOf(text: string, setting: string): string {
  const variable = FROM_VARIABLE.exec(text)?.[1];
  const value = variable ? process.env[variable]?.trim() : text;
  if (!value) throw new InputError(`${setting}: the variable ${variable ?? ''} is not set`);
  return value;
}

async function tokenOf({ google, tokenFile }: Endpoint, setting: string): Promise<string | undefined> {
  try {
    return google ? await googleAccessToken() : tokenFile && (await readFile(tokenFile, 'utf8')).trim();
  } catch {
    throw new InputError(
      `${setting}.${google ? 'google: we got no access token' : 'tokenFile cannot be read'}`,
    );
  }
}

/** Throws an InputError that names the setting. */
export async function addressOfEndpoint(
  endpoint: Endpoint,
  setting: string,
): Promise<{ url: URL; headers: Record<string, string> }> {
  const url = valueOf(endpoint.url, `${setting}.url`);
  if (!isUrl(url)) throw new InputError(`${setting}.url: its variable must hold an http(s) URL`);
  const token = await tokenOf(endpoint, setting);
  const headers = Object.entries(endpoint.headers).map(([name, value]): [string, string] => [
    name.toLowerCase(),
    valueOf(value, `${setting}.headers.${name}`),
  ]);
  return {
    url: new URL(url),
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...Object.fromEntries(headers) },
  };
}
