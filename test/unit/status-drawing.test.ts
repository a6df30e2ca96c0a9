import fc from 'fast-check';
import colours from 'picocolors';
import { expect, test } from 'vitest';
import { drawMermaid, drawTrees } from '../../infra/cli/status/draw.ts';
import { outline, totals } from '../../infra/cli/status/outline.ts';

const plain = colours.createColors(false);
const link = (role, namespace, name, more = {}) => ({
  role,
  kind: 'ConfigMap',
  namespace,
  name,
  state: 'current',
  children: [],
  ...more,
});

function fanOut(verdictOf) {
  const copies = Array.from({ length: 1000 }, (_, index) => {
    const namespace = `team-${index}`;
    const workload = link('workload', namespace, 'web', { kind: 'Deployment', ...verdictOf(index) });
    return link('copy', namespace, 'conf', {
      children: [link('version', namespace, 'conf-ver-1', { children: [workload] })],
    });
  });
  return [link('source', 'hub', 'conf', { children: copies })];
}

test('at 1,000 namespaces the healthy are summed up and the rest are listed', () => {
  const sources = fanOut((index) =>
    index === 700 ? { state: 'blocked', reason: 'it is paused', fix: 'resume it' } : {},
  );
  expect(drawTrees(outline(sources, false), plain).split('\n')).toEqual([
    'configmap/conf in hub     blocked  deployment/web in team-700: it is paused',
    '├─ 999 copies             current  with 999 versions, 999 workloads',
    '└─ copy in team-700       current',
    '   └─ version conf-ver-1  current',
    '      └─ deployment/web   blocked  it is paused',
    '                                   fix: resume it',
  ]);
  expect(totals(sources)).toBe(
    '1 source, 1000 copies, 1000 versions, 1000 workloads: 1 blocked, the rest current',
  );
  expect(drawTrees(outline(sources, true), plain).split('\n')).toHaveLength(3002);
});

test('a rare trouble is not lost among 999 of another kind', () => {
  const sources = fanOut((index) =>
    index === 999 ? { state: 'pinned' } : { state: 'behind', reason: 'due' },
  );
  const text = drawTrees(outline(sources, false), plain);
  expect(text).toMatch(/and 989 copies more like these +behind/);
  expect(text).toMatch(/team-999.*\n.*\n.*pinned/);
  expect(text.split('\n').length).toBeLessThan(40);
});

const pieces = [
  '\u001b[2J',
  '\u009b',
  '\n',
  '\r',
  '\u202e',
  '"]',
  ' --> ',
  '%%{init}%%',
  '<img>',
  '`',
  '#35;',
  'end',
];
const hostile = fc
  .array(fc.oneof(fc.constantFrom(...pieces), fc.string({ unit: 'binary' })), { minLength: 1 })
  .map((parts) => `x${parts.join('')}`);

test('no name or message can inject terminal escapes, lines or Mermaid syntax', () => {
  const property = fc.property(hostile, (text) => {
    const entries = outline(
      [link('source', text, text, { state: 'blocked', reason: text, fix: text, value: text })],
      false,
    );
    const lines = drawTrees(entries, plain).split('\n');
    expect(lines).toHaveLength(2);
    expect(lines.join('')).not.toMatch(/[\p{Cc}\u202e]/u);
    const [, box, next] = drawMermaid(entries).split('\n');
    expect(box).toMatch(/^ {2}n1\["([A-Za-z0-9 ./,-]|#\d+;)+<br>([A-Za-z0-9 ./,-]|#\d+;)+"\]:::blocked$/);
    expect(next).toMatch(/^ {2}classDef/);
  });
  fc.assert(property, { seed: 9 });
});
