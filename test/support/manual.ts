import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './commands.ts';

/** The code blocks of one language in a page of docs/. */
export const blocksOf = (page, language) =>
  [...readFileSync(join(ROOT, `docs/${page}.md`), 'utf8').matchAll(/```(\w+)\n(.*?)```/gs)].flatMap(
    ([, its, block]) => (its === language ? block : []),
  );

/** The table of stored marks, with each name written out. */
export function storedMarks(architecture) {
  const rows = (architecture.split('## Stored marks')[1] ?? '')
    .split('\n## ')[0]
    .matchAll(/^\|[^|]+\|(.*)/gm);
  return [...rows].map(([, names]) => names.replace(/`([\w*-]+)`/g, '`kube-ripple.dev/$1`')).join('\n');
}
