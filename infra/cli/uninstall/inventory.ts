import type { KubeObject } from '../../../shared/kube/objects/kube-object.ts';
import { counted, printable } from '../../../shared/kube/values/text.ts';
import type { Cleanup } from '../../../shared/runtime/module.ts';
import { paint } from '../terminal.ts';
import { obstaclesOf } from './carry-out.ts';

/** Everything that uninstalling will do, and what the user must see to. */
export function describeInventory(cleanups: Cleanup[], crds: KubeObject[]): string {
  const { 'Tidy up': leftovers = [], ...notes } = Object.fromEntries(
    cleanups.flatMap((one) => Object.entries(one.notes ?? {})),
  );
  const tidied = cleanups.reduce((sum, { tidies = 0 }) => sum + tidies, 0);
  const sections = {
    ...notes,
    'Tidy up': [...(tidied > 0 ? [`our marks on ${counted(tidied, 'more object')}`] : []), ...leftovers],
    'Save the objects of these CRDs to a file, then delete the CRDs': crds.map(
      ({ metadata }) => metadata.name,
    ),
    [`Mend these first${crds.length > 0 ? ', or the CRDs stay' : ''}`]: obstaclesOf(cleanups),
  };
  return Object.entries(sections)
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) =>
      [paint.bold(`${title}:`), ...lines.map((line) => `  ${printable(line)}`)].join('\n'),
    )
    .join('\n\n');
}
