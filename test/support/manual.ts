import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './commands.ts';

/** The code blocks of one language in a page of docs/, or in one such as `terraform/README`. */
export function blocksOf(page, language) {
  const text = readFileSync(join(ROOT, /[A-Z]/.test(page) ? `${page}.md` : `docs/${page}.md`), 'utf8');
  return [...text.matchAll(/```(\w+)\n(.*?)```/gs)].flatMap(([, its, block]) =>
    its === language ? block : [],
  );
}

export const commandsOf = (page) => [...blocksOf(page, 'sh'), ...blocksOf(page, 'console')];

/** The one block of commands that has these words. A unit test looks for a call of this for each block. */
export function example(page, words) {
  const found = commandsOf(page).filter((block) => block.includes(words));
  if (found.length !== 1) throw new Error(`${page} has ${found.length} examples with "${words}"`);
  return found[0];
}

/** The table of stored marks, with each name written out. */
export function storedMarks(architecture) {
  const rows = (architecture.split('## Stored marks')[1] ?? '')
    .split('\n## ')[0]
    .matchAll(/^\|[^|]+\|(.*)/gm);
  return [...rows].map(([, names]) => names.replace(/`([\w*-]+)`/g, '`kube-ripple.dev/$1`')).join('\n');
}
