// `replicate-keys`: which keys of a source leave its namespace, and under which names.
import { wholeContent, type Content } from '../kube/objects/content.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { readAnnotation, REPLICATE_KEYS } from '../kube/objects/metadata.ts';
import { quote } from '../kube/objects/name-patterns.ts';
import { stringAt } from '../kube/values/fields.ts';
import { InputError } from '../kube/values/input-error.ts';
import { parseList } from '../kube/values/text.ts';

const KEY = /^(?!\.$|\.\.)[\w.-]{1,253}$/;

/** The keys without which the API server refuses a Secret of that type. */
const FITS_TYPE = new Map<string, (has: (key: string) => boolean) => boolean>([
  ['kubernetes.io/tls', (has) => has('tls.crt') && has('tls.key')],
  ['kubernetes.io/dockerconfigjson', (has) => has('.dockerconfigjson')],
  ['kubernetes.io/dockercfg', (has) => has('.dockercfg')],
  ['kubernetes.io/ssh-auth', (has) => has('ssh-privatekey')],
  ['kubernetes.io/basic-auth', (has) => has('username') || has('password')],
]);

/** `ca.crt,tls.crt=cert.pem`, as a map from each key of the copy to its key in the source. */
export function parseKeyList(text: string): Map<string, string> {
  const keys = new Map<string, string>();
  for (const item of parseList(text)) {
    const [from = '', to = from, ...rest] = item.split('=').map((part) => part.trim());
    if (rest.length > 0 || !KEY.test(from) || !KEY.test(to))
      throw new InputError(`${quote(item)} is not a key`, `write a comma list like ca.crt,tls.crt=cert.pem`);
    if ((keys.get(to) ?? from) !== from) throw new InputError(`two keys become ${quote(to)}`, `rename one`);
    keys.set(to, from);
  }
  if (keys.size === 0) throw new InputError('is empty', 'list the keys to copy, or remove it to copy all');
  return keys;
}

function subset(whole: Content, keys: Map<string, string>): Content {
  const missing = [...keys.values()].find(
    (key) => (stringAt(whole, ['data', key]) ?? stringAt(whole, ['binaryData', key])) === undefined,
  );
  if (missing)
    throw new InputError(`the source has no key ${quote(missing)}`, `add it, or take it off the list`);
  const content: Content = {};
  for (const field of ['data', 'binaryData'] as const) {
    const entries = [...keys].flatMap(([to, from]) => {
      const value = stringAt(whole, [field, from]);
      return value === undefined ? [] : [[to, value] as const];
    });
    if (entries.length > 0) content[field] = Object.fromEntries(entries);
  }
  if (whole.type)
    content.type = FITS_TYPE.get(whole.type)?.((key) => keys.has(key)) === false ? 'Opaque' : whole.type;
  return content;
}

/** What of the source's content may leave its namespace. */
export function sharedContent(source: KubeObject, whole = wholeContent(source)): Content {
  return readAnnotation(source, REPLICATE_KEYS, (text) => subset(whole, parseKeyList(text))) ?? whole;
}
