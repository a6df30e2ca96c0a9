import { printable } from '../../../shared/kube/values/text.ts';
import type { State } from '../../../shared/runtime/plan.ts';
import type { paint } from '../terminal.ts';
import type { Entry } from './outline.ts';

const STYLES = {
  current: { colour: 'green', fill: '#d3f0d8' },
  behind: { colour: 'yellow', fill: '#fdf0c2' },
  held: { colour: 'cyan', fill: '#d0ecf5' },
  pinned: { colour: 'cyan', fill: '#e3dcf7' },
  blocked: { colour: 'red', fill: '#f8d2d0' },
} as const satisfies Record<State, object>;

/** One very long name must not push every other line off the screen. */
const WIDEST_COLUMN = 60;

interface Row {
  entry: Entry;
  branch: string;
  /** What continues the branches on the lines below. */
  indent: string;
}

function rowsOf(entry: Entry, branch = '', indent = ''): Row[] {
  const below = entry.children.flatMap((child, index) =>
    index === entry.children.length - 1
      ? rowsOf(child, `${indent}└─ `, `${indent}   `)
      : rowsOf(child, `${indent}├─ `, `${indent}│  `),
  );
  return [{ entry, branch, indent }, ...below];
}

export function drawTrees(entries: Entry[], palette: typeof paint): string {
  const trees = entries.map((entry) => rowsOf(entry));
  const lengthOf = ({ entry, branch }: Row): number => branch.length + printable(entry.label).length;
  const width = trees.flat().reduce((most, row) => Math.max(most, Math.min(lengthOf(row), WIDEST_COLUMN)), 0);
  const draw = (row: Row): string => {
    const { label, state, detail, fix, children } = row.entry;
    const name = row.branch ? palette.dim(row.branch) + printable(label) : palette.bold(printable(label));
    const gap = ' '.repeat(Math.max(0, width - lengthOf(row)) + 2);
    const rest = detail ? `${' '.repeat(9 - state.length)}${printable(detail)}` : '';
    const line = name + gap + palette[STYLES[state].colour](state) + rest;
    const margin = `${row.indent}${children.length > 0 ? '│' : ''}`.padEnd(width + 11);
    return fix ? `${line}\n${palette.dim(margin)}fix: ${printable(fix)}` : line;
  };
  return trees.map((rows) => rows.map(draw).join('\n')).join('\n\n');
}

/** Only characters that mean nothing to Mermaid, Markdown or HTML stay; the rest become entity codes. */
function mermaidText(text: string): string {
  return printable(text).replace(/[^A-Za-z0-9 ./,-]/gu, (character) => `#${character.codePointAt(0) ?? 63};`);
}

export function drawMermaid(entries: Entry[]): string {
  const lines = ['flowchart LR'];
  let count = 0;
  const draw = ({ label, state, detail, children }: Entry, parent?: string): void => {
    const id = `n${++count}`;
    const text = [label, detail ? `${state}, ${detail}` : state].map(mermaidText).join('<br>');
    lines.push(`  ${parent ? `${parent} --> ` : ''}${id}["${text}"]:::${state}`);
    for (const child of children) draw(child, id);
  };
  for (const entry of entries) draw(entry);
  for (const [state, { fill }] of Object.entries(STYLES))
    lines.push(`  classDef ${state} fill:${fill},color:#000`);
  return lines.join('\n');
}
