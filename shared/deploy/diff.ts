import { structuredPatch } from 'diff';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { isPlainObject, stringsAt } from '../kube/values/fields.ts';
import { toYaml } from '../kube/yaml/write.ts';
import { unmarked } from './app/app.ts';
import { authored } from './input/manifest.ts';
import type { Step } from './step.ts';

function tidy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(tidy);
  if (!isPlainObject(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, tidy(value[key])]));
}

/** Says which of a Secret's values change, and nothing about them. `unmarked` drops kubectl's copy of them. */
function shown(object: KubeObject | undefined, other: KubeObject | undefined, side: string): string {
  if (!object) return '';
  const { metadata, ...body } = authored(unmarked(object));
  for (const field of ['labels', 'annotations'] as const)
    if (Object.keys(metadata[field] ?? {}).length === 0) metadata[field] = undefined;
  if (object.kind === 'Secret' && object.apiVersion === 'v1') {
    const theirs = new Map(Object.entries(stringsAt(other, ['data'])));
    const masked = Object.entries(stringsAt(object, ['data'])).map(([key, value]): [string, string] => [
      key,
      (theirs.get(key) ?? value) === value ? '(hidden)' : `(hidden, ${side})`,
    ]);
    body.data = Object.fromEntries(masked);
  }
  return toYaml(tidy({ ...body, metadata }));
}

/** The lines of a unified diff, with `...` between hunks. */
export function diffOf(step: Step): string[] {
  const { before } = step;
  const after = step.action === 'delete' ? undefined : (step.after ?? step.object);
  const { hunks } = structuredPatch(
    '',
    '',
    shown(before, after, 'old'),
    shown(after, before, 'new'),
    '',
    '',
    { context: 3 },
  );
  return hunks.flatMap(({ lines }, index) => (index > 0 ? [' ...', ...lines] : lines));
}
