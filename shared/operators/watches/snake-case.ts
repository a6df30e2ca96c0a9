import { isPlainObject } from '../../kube/values/fields.ts';

const ACRONYMS = ['HTTP', 'URL', 'IP'];

/** Sets the first use of an acronym, with its plural s, apart from its neighbours. */
function setApart(key: string, acronym: string): string {
  return key.replace(new RegExp(`${acronym}s?`), (word: string, at: number) => {
    const isLast = at + word.length === key.length;
    return `${at > 0 || isLast ? '_' : ''}${word.toUpperCase()}${isLast ? '' : '_'}`;
  });
}

/** The operator SDK's rule with its quirks, since existing playbooks use the names that it gives. */
export function snakeCase(written: string): string {
  const key = written.replace(/([a-z])(\d+)([a-z]\d+)/gi, '$1 $2 $3').trim();
  const words = (/[a-z]/.test(key) ? ACRONYMS.reduce(setApart, key) : key)
    .split(/[ _-]/)
    .flatMap((part) => part.split(/(?<=.)(?=[A-Z][a-z])|(?<=.[a-z])(?=[A-Z])/));
  const prefixed = /^[A-Z]/.test(key) && !ACRONYMS.includes(words[0]?.toUpperCase() ?? '');
  return `${prefixed ? '_' : ''}${words.join('_').toLowerCase()}`;
}

export function withSnakeKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSnakeKeys);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [snakeCase(key), withSnakeKeys(inner)]),
  );
}
