import { REFLECTOR, REPLICATOR } from '../compat/replicators.ts';
import { wholeContent, type Content } from '../kube/objects/content.ts';
import { allAnnotations } from '../kube/objects/kept.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import {
  BODY_COPIES,
  OUR_PREFIX,
  parseList,
  readAnnotation,
  REPLICATE_KEYS,
} from '../kube/objects/metadata.ts';
import { ALPHABETS, parseGlobs, quote } from '../kube/objects/name-patterns.ts';
import { stringAt } from '../kube/values/fields.ts';
import { InputError } from '../kube/values/input-error.ts';
import { VERSIONING_ANNOTATIONS } from '../sources/versions/scheme.ts';
import { REPLICATE_ANNOTATIONS, REPLICATE_LABELS } from './marks.ts';
import type { Compat } from './policy.ts';

const KEY = /^(?!\.$|\.\.)[\w.-]{1,253}$/;

/** The keys without which the API server refuses a Secret of that type. */
const FITS_TYPE = new Map<string, (has: (key: string) => boolean) => boolean>([
  ['kubernetes.io/tls', (has) => has('tls.crt') && has('tls.key')],
  ['kubernetes.io/dockerconfigjson', (has) => has('.dockerconfigjson')],
  ['kubernetes.io/dockercfg', (has) => has('.dockercfg')],
  ['kubernetes.io/ssh-auth', (has) => has('ssh-privatekey')],
  ['kubernetes.io/basic-auth', (has) => has('username') || has('password')],
]);

/** With these, a deploy tool would take a copy for its own and prune it. */
const TRACKING_LABEL =
  /^(app\.kubernetes\.io\/(instance|managed-by)$|([^/]+\.)?(argoproj\.io|fluxcd\.io|helm\.sh|k14s\.io|spinnaker\.io|applyset\.kubernetes\.io)\/)/;

const RELOADER_MARKS = ['reloader.stakater.com/match', 'reloader.stakater.com/ignore'];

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

/** The entries that an allow list names. Those of deploy tools must be named in full. */
function allowedBy(list: string, entries: Record<string, string> = {}): Record<string, string> {
  const allowed = parseGlobs(list, ALPHABETS.label);
  const named = new Set(parseList(list));
  return Object.fromEntries(
    Object.entries(entries).filter(
      ([name]) =>
        !name.startsWith(OUR_PREFIX) && (TRACKING_LABEL.test(name) ? named.has(name) : allowed(name)),
    ),
  );
}

/** The source's labels that its allow list names. `byDefault` is the list if it has none. */
export function sharedLabels(source: KubeObject, byDefault = ''): Record<string, string> {
  const pick = (list: string): Record<string, string> => allowedBy(list, source.metadata.labels);
  return readAnnotation(source, REPLICATE_LABELS, pick) ?? pick(byDefault);
}

/** Those of versioning, and those that its allow list names. None that holds its body, or would make a copy a source. */
export function sharedAnnotations(source: KubeObject, compat: Compat): Record<string, string> {
  const annotations = allAnnotations(source);
  const always = [...VERSIONING_ANNOTATIONS, ...(compat.includes('reloader') ? RELOADER_MARKS : [])];
  const listed = Object.entries(
    readAnnotation(source, REPLICATE_ANNOTATIONS, (list) => allowedBy(list, annotations)) ?? {},
  );
  const isSafe = (name: string): boolean =>
    ![...BODY_COPIES, REFLECTOR, REPLICATOR].some((start) => name.startsWith(start));
  return {
    ...Object.fromEntries(listed.filter(([name]) => isSafe(name))),
    ...allowedBy(always.join(), annotations),
  };
}
