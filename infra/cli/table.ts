import { printable } from '../../shared/kube/values/text.ts';

/** Rows as aligned lines that are safe for a terminal. */
export function alignedLines(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** Nothing in it is markup, a mention or a link, wherever it stands in a line. */
const PLAIN_WORDS = /^(?:[A-Za-z0-9]+(?:[-/'][A-Za-z0-9]+)*[,;:%]?(?: |$))*$/;

/** Any text as text in a cell of a Markdown table. */
export function markdownCell(text: string): string {
  if (PLAIN_WORDS.test(text)) return text;
  // A pipe ends the cell even inside code, and parsers disagree on a backslash before its escape.
  const code = printable(text).replaceAll('\\|', '\\u005c|').replaceAll('|', '\\|');
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const [fence, space] = ['`'.repeat(longest + 1), longest > 0 ? ' ' : ''];
  return fence + space + code + space + fence;
}

export function markdownTable(header: string[], rows: string[][]): string[] {
  return [header, header.map(() => '---'), ...rows.map((row) => row.map(markdownCell))].map(
    (row) => `| ${row.join(' | ')} |`,
  );
}
