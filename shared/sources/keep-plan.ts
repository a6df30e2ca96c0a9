import { allAnnotations, KEPT, notedAnnotations, noteOf, withNote } from '../kube/objects/kept.ts';
import type { ResourceId } from '../kube/objects/key.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, HOLD, PAUSED, ROLLOUT, withMetadata, type Entries } from '../kube/objects/metadata.ts';
import { patchIfChanged, type Patch } from '../kube/objects/write.ts';
import { parseList } from '../kube/values/text.ts';
import { resumeCommand } from '../runtime/plan.ts';
import { VERSIONING_ANNOTATIONS } from './versions/scheme.ts';

/** What can be kept, and the annotations without which it has no effect. */
const KEEPABLE = new Map([
  [HOLD, [HOLD, ROLLOUT, ...VERSIONING_ANNOTATIONS]],
  [PAUSED, [PAUSED]],
]);

/**
 * The object with these changes to its annotations. A hold or a pause among them outlives a whole-object replace. One
 * that was written by hand is not noted: it may come from the manifest, and must then go with it.
 */
export function withKept(object: KubeObject, changes: Entries = {}): KubeObject {
  // Stored format: `hold-copies` stood beside each hold that was kept, and says nothing more.
  const entries: Entries = {
    ...allAnnotations(object),
    ...changes,
    'kube-ripple.dev/hold-copies': undefined,
  };
  const asked = [
    ...parseList(entries[KEPT] ?? ''),
    ...Object.keys({ ...notedAnnotations(object), ...changes }),
  ];
  const kept = [...KEEPABLE].filter(([name]) => asked.includes(name) && entries[name] !== undefined);
  const noted = kept
    .flatMap(([, names]) => names)
    .flatMap((name) => (entries[name] === undefined ? [] : [[name, entries[name]] as const]));
  const annotations = { ...entries, [KEPT]: kept.map(([name]) => name).join() || undefined };
  return withNote(withMetadata(object, { annotations }), Object.fromEntries(noted));
}

/** Puts back a hold or a pause that a replace has dropped, and forgets one that was ended by hand. */
export function planKept(resource: ResourceId, object: KubeObject | undefined): Patch[] {
  // An object with no uid stands in for another.
  if (!object?.metadata.uid || (!noteOf(object) && annotation(object, KEPT) === undefined)) return [];
  const lost = [...KEEPABLE.keys()].filter(
    (name) => annotation(object, name) !== undefined && object.metadata.annotations?.[name] === undefined,
  );
  const message = `a replace dropped ${lost.join(' and ')}, so that is put back; to end it, run: ${resumeCommand(object)}`;
  return patchIfChanged({
    resource,
    object,
    desired: withKept(object),
    summary: lost.length > 0 ? `put back ${lost.join(' and ')}` : 'note its hold and pause',
    announce: lost.length > 0 ? { object, reason: 'Reinstated', message, warning: true } : undefined,
  });
}
