import { describeObject, type KubeObject } from '../../../shared/objects/kube-object.ts';
import { printable } from '../../../shared/objects/text.ts';
import { homeOf, originOf } from '../../../shared/replication/marks.ts';
import { counted } from '../sweep-output.ts';
import { paint } from '../terminal.ts';
import type { Inventory } from './inventory.ts';
import type { Departure } from './namespace-plan.ts';

/** One line for each source, however many copies it has. */
function describeCopies(objects: KubeObject[]): string[] {
  const counts = new Map<string, number>();
  for (const object of objects) {
    const origin = originOf(object);
    if (origin === undefined) continue;
    const { name } = object.metadata;
    const source = origin === homeOf({}) ? `${origin} ${name}` : `${object.kind} ${origin}/${name}`;
    const advice = object.kind === 'Secret' ? ' (if it expires, renew each copy some other way)' : '';
    counts.set(source + advice, (counts.get(source + advice) ?? 0) + 1);
  }
  return [...counts].map(([source, count]) => `${count} of ${source}`);
}

export function obstaclesOf({ departures }: Inventory): string[] {
  return departures.flatMap(({ obstacles }) => obstacles);
}

/** Everything that uninstalling will do, in order, and what the user must see to. */
export function describeInventory(inventory: Inventory): string {
  const { webhooks, departures, releases, leases, crds, runningOnce } = inventory;
  const all = (pick: (departure: Departure) => string[]): string[] => departures.flatMap(pick);
  const copies = releases.map(({ object }) => object);
  const marked = [
    ...copies.filter((object) => originOf(object) === undefined),
    ...departures.flatMap(({ unbindings }) =>
      unbindings.filter(({ write, frozen }) => write && frozen.every(({ stays }) => stays)),
    ),
  ];
  const sections = {
    'Remove the webhook': webhooks.map(({ object }) => describeObject(object)),
    'Make these sources again, which are gone but still needed': all(({ remade }) => remade),
    'Point these back at their live sources': all(({ repointed }) => repointed),
    'Of those, these get other content than they have now': all(({ otherContent }) => otherContent),
    'These stay on a version, which nothing will update': [
      ...all(({ staying }) => staying),
      ...runningOnce.map((object) => `${describeObject(object)}: it cannot be changed; make it again`),
    ],
    'Leave these copies as ordinary objects, which no longer follow their source': describeCopies(copies),
    'Tidy up': [
      ...(marked.length > 0 ? [`our marks on ${counted(marked.length, 'more object')}`] : []),
      ...(leases.length > 0 ? [counted(leases.length, 'Lease')] : []),
    ],
    'Images stay as they are. Put these in your manifests, or the next apply undoes them': all(
      ({ images }) => images,
    ),
    'Save the objects of these CRDs to a file, then delete the CRDs': crds.map(
      ({ metadata }) => metadata.name,
    ),
    'Mend these first, or the CRDs stay': obstaclesOf(inventory),
  };
  return Object.entries(sections)
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) =>
      [paint.bold(`${title}:`), ...lines.map((line) => `  ${printable(line)}`)].join('\n'),
    )
    .join('\n\n');
}
