import { structuredPatch } from 'diff';
import { contentOf, type Content } from '../../../shared/kube/objects/content.ts';
import { differingKeys } from '../../../shared/kube/objects/history.ts';
import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { SECRETS } from '../../../shared/kube/objects/resources.ts';
import { stringAt } from '../../../shared/kube/values/fields.ts';

/** Beyond this, finding the shortest diff takes too long, and the value is shown as replaced. */
const MOST_EDITS = 2000;

const wholeLines = (mark: string, text: string | undefined): string[] =>
  text === undefined
    ? []
    : text
        .replace(/\n$/, '')
        .split('\n')
        .map((line) => mark + line);

function valueDiff(before: string | undefined, after: string | undefined): string[] {
  const patch =
    before !== undefined && after !== undefined && `${before}${after}`.includes('\n')
      ? structuredPatch('', '', before, after, '', '', { context: 3, maxEditLength: MOST_EDITS })
      : undefined;
  return patch
    ? patch.hunks.flatMap(({ lines }, index) => (index > 0 ? [' ...', ...lines] : lines))
    : [...wholeLines('-', before), ...wholeLines('+', after)];
}

/** `@@ key: changed @@` for a key that is marked as in `KeyChanges`. */
export function keyHeading(marked: string, remark = ''): string {
  return `@@ ${marked.slice(1)}: ${{ '+': 'added', '-': 'removed' }[marked.charAt(0)] ?? 'changed'}${remark} @@`;
}

/** The lines of a diff, key by key. Of a Secret, and of binary data, it only names the keys. */
export function contentDiff(before: KubeObject | undefined, after: KubeObject): string[] {
  const [old, fresh] = [before && contentOf(before), contentOf(after)];
  const type = old && old.type !== fresh.type ? [`@@ its type is now ${fresh.type ?? ''} @@`] : [];
  const keys = differingKeys(old, fresh).flatMap((marked) => {
    const valueIn = (content: Content | undefined, field: string): string | undefined =>
      stringAt(content, [field, marked.slice(1)]);
    if (after.kind === SECRETS.kind) return keyHeading(marked);
    if ((valueIn(old, 'binaryData') ?? valueIn(fresh, 'binaryData')) !== undefined)
      return keyHeading(marked, ', binary');
    return [keyHeading(marked), ...valueDiff(valueIn(old, 'data'), valueIn(fresh, 'data'))];
  });
  return [...type, ...keys];
}
