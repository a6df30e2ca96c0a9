import * as z from 'zod';
import { parseFlag, parseList } from './text.ts';

// Building blocks for config keys. Each also reads the plain string of an environment variable.

export const flagSetting = z.preprocess(
  (value) => (typeof value === 'string' ? (parseFlag(value) ?? value) : value),
  z.boolean({ error: 'must be true or false' }),
);

export const countSetting = z.preprocess(
  (value) => (typeof value === 'string' && /^\s*\d+\s*$/.test(value) ? Number(value) : value),
  z.int({ error: 'must be a whole number' }).min(1, 'must be at least 1'),
);

export const textSetting = z.string({ error: 'must be text; put it in quotes' }).trim().min(1, 'is empty');

export function listSetting<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess(
    (value) => (typeof value === 'string' ? parseList(value) : value),
    z.array(item, { error: 'must be a list' }),
  );
}

/** A host that may be called, as its origin. */
export const originSetting = textSetting
  .transform((text) => (text.includes('://') ? text : `https://${text}`))
  .refine((text) => /^https?:\/\/[^/?#@*]+\/?$/.test(text) && URL.canParse(text), {
    error: 'must be a host, such as api.github.com, or scheme://host:port, with no path and no wildcard',
  })
  .transform((text) => new URL(text).origin);

/** Text that no namespace can match would switch the setting off without a word. */
export const namespaceGlobs = listSetting(
  textSetting.superRefine((glob, context) => {
    const refuse = (message: string): void => context.addIssue({ code: 'custom', message });
    if (/^!(?!\()/.test(glob)) refuse(`"${glob}" cannot leave a namespace out; list those that are in`);
    else if (/\s/.test(glob)) refuse(`"${glob}" holds a space; separate names with commas`);
    else if (!/^[a-z0-9*?[\]{}(),|!^@+-]+$/.test(glob))
      refuse(`"${glob}" matches no namespace; write a name in lower case, or a glob such as team-*`);
  }),
);
