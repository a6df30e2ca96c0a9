import { describeKeys } from '../../../shared/kube/objects/history.ts';
import { idOf, placeName, type Identity } from '../../../shared/kube/objects/kube-object.ts';
import { formatDuration } from '../../../shared/kube/values/duration.ts';
import { counted, listed } from '../../../shared/kube/values/text.ts';
import { alignedLines, markdownTable } from '../table.ts';
import { paint } from '../terminal.ts';
import { podsRestarted, type Preview, type StagedRun, type Touched } from './report.ts';

/** A pull request's comment is limited in size, and so is a reader's patience. */
const ROWS_SHOWN = 20;

interface Section {
  title: string;
  header: string[];
  rows: string[][];
}

const WHERE = ['Namespace', 'Object'];
const where = ({ member, kind, namespace = '', name }: Identity): string[] => [
  placeName(member, namespace),
  `${kind.toLowerCase()}/${name}`,
];

function touchedSection(title: string, all: Touched[]): Section {
  const detail = ({ image, keys = [] }: Touched): string =>
    image ?? describeKeys({ keys: keys.slice(0, 10), moreKeys: Math.max(0, keys.length - 10) });
  return {
    title,
    header: [...WHERE, 'Action', 'Keys or image'],
    rows: all.map((one) => [...where(one), one.action, detail(one)]),
  };
}

function stageRows({ stages, policy, ...source }: StagedRun): string[][] {
  return stages.flatMap(({ name, approval, soak, batches }) =>
    batches.map(({ targets, pods }, index) => [
      ...where(source),
      `${policy}: ${name}`,
      `${index + 1} of ${batches.length}`,
      listed(targets),
      String(pods),
      [approval && index === 0 && 'needs approval', soak !== formatDuration(0) && `soaks for ${soak}`]
        .filter(Boolean)
        .join(', '),
    ]),
  );
}

/** Without the sections that have no row, and the columns that have no cell. */
function sectionsOf(preview: Preview): Section[] {
  const sections = [
    { title: 'Not worked out', header: ['Failure'], rows: preview.failures.map((failure) => [failure]) },
    {
      title: 'Warnings',
      header: [...WHERE, 'Reason', 'Message'],
      rows: preview.warnings.map((one) => [...where(one), one.reason, one.message]),
    },
    touchedSection('Changes', preview.changes),
    touchedSection('Copies', preview.copies),
    {
      title: 'Versions',
      header: [...WHERE, 'Action'],
      rows: preview.versions.map((one) => [
        ...where(one),
        one.action === 'create' ? 'create' : 'make current again',
      ]),
    },
    {
      title: 'Workloads that roll',
      header: [...WHERE, 'Pods', 'Why', 'Note'],
      rows: preview.rolls.map((one) => [
        ...where(one),
        String(one.pods),
        one.causes.join('; '),
        one.note ?? '',
      ]),
    },
    {
      title: 'Workloads that are spared',
      header: [...WHERE, 'Why'],
      rows: preview.spared.map((one) => [...where(one), one.message]),
    },
    {
      title: 'Stages',
      header: [...WHERE, 'Stage', 'Batch', 'Targets', 'Pods', 'Waits'],
      rows: preview.rollouts.flatMap(stageRows),
    },
    {
      title: 'Checks',
      header: [...WHERE, 'Check', 'Passes if', 'On failure'],
      rows: preview.rollouts.flatMap((run) =>
        run.checks.map(({ name, passesIf, onFailure = '' }) => [...where(run), name, passesIf, onFailure]),
      ),
    },
    { title: 'Notes', header: ['Note'], rows: preview.notes.map((note) => [note]) },
  ];
  return sections
    .filter(({ rows }) => rows.length > 0)
    .map(({ title, header, rows }) => {
      const filled = header.map((_, column) => rows.some((row) => row[column]));
      const used = (cells: string[]): string[] => cells.filter((_, column) => filled[column]);
      return { title, header: used(header), rows: rows.map(used) };
    });
}

export function previewTotals({
  copies,
  versions,
  rolls,
  spared,
  warnings,
}: Preview): Record<'copies' | 'versions' | 'rolls' | 'pods' | 'spared' | 'warnings', number> {
  return {
    copies: copies.length,
    versions: versions.length,
    rolls: rolls.length,
    pods: podsRestarted(rolls),
    spared: new Set(spared.map(idOf)).size,
    warnings: warnings.length,
  };
}

function verdictOf(preview: Preview): string {
  const { copies, versions, pods, spared, warnings } = previewTotals(preview);
  const rolls = preview.rolls.filter((one) => one.pods > 0).length;
  const parts = [
    `${counted(pods, 'pod')} would restart${rolls > 0 ? ` in ${counted(rolls, 'workload')}` : ''}`,
    spared > 0 && `${counted(spared, 'workload')} spared`,
    copies > 0 && `${copies} ${copies === 1 ? 'copy' : 'copies'}`,
    versions > 0 && counted(versions, 'version'),
    warnings > 0 && counted(warnings, 'warning'),
  ];
  return `${preview.failures.length > 0 ? 'Incomplete: ' : ''}${parts.filter(Boolean).join(', ')}.`;
}

function cutRows(rows: string[][], full: boolean): { rows: string[][]; rest: string[] } {
  const more = full ? 0 : rows.length - ROWS_SHOWN;
  return more > 0
    ? { rows: rows.slice(0, ROWS_SHOWN), rest: [`and ${more} more, which --full lists`] }
    : { rows, rest: [] };
}

export function previewText(preview: Preview, full: boolean): string {
  const blocks = sectionsOf(preview).map(({ title, header, rows: all }) => {
    const { rows, rest } = cutRows(all, full);
    const [heading = '', ...lines] = alignedLines([header.map((word) => word.toUpperCase()), ...rows]);
    const body = [...(header.length > 1 ? [paint.dim(heading)] : []), ...lines, ...rest];
    return [paint.bold(title), ...body.map((line) => `  ${line}`)].join('\n');
  });
  return [...blocks, paint.bold(verdictOf(preview))].join('\n\n');
}

export function previewMarkdown(preview: Preview, full: boolean): string {
  const blocks = sectionsOf(preview).flatMap(({ title, header, rows: all }) => {
    const { rows, rest } = cutRows(all, full);
    return [`#### ${title}`, markdownTable(header, rows).join('\n'), ...rest];
  });
  return [`### kube-ripple preview`, `**${verdictOf(preview)}**`, ...blocks].join('\n\n');
}
