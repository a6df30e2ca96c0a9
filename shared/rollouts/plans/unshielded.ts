import type { Notice } from '../../kube/objects/notice.ts';
import { sentence } from '../../kube/values/input-error.ts';
import { listed } from '../../kube/values/text.ts';
import { kindAndName } from '../../sources/stages/staging.ts';
import { BIND } from '../../workloads/marks.ts';
import type { ObservedStaged } from '../observation.ts';
import type { Reader } from '../targets/target.ts';

/** Pods that read the source by its own name get an edit as soon as they start, whatever is admitted. */
export function unshielded({ source, targets }: ObservedStaged): Notice | undefined {
  const isExposed = ({ object, restarts }: Reader): boolean =>
    restarts && object.metadata.namespace === source.metadata.namespace;
  const names = targets
    .flatMap(({ readers }) => readers.filter(isExposed))
    .map(({ object }) => kindAndName(object));
  const message = `the pods of ${listed(names.sort())} read it by its own name, so only their restart is staged and no rollback reaches them`;
  const fix = `keep the source in a namespace of its own and replicate it, or set ${BIND}: reference with admit`;
  return names.length > 0
    ? { object: source, reason: 'Unshielded', message: sentence({ message, fix }), warning: true }
    : undefined;
}
