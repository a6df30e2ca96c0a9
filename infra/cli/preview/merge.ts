// What an apply would store, worked out here so that a preview needs no right to write.
import { isDeepStrictEqual } from 'node:util';
import { leavesOf, owningSteps } from '../../../shared/kube/objects/field-owners.ts';
import {
  kubeObjectSchema,
  placeholder,
  type KubeObject,
  type ManagedFields,
} from '../../../shared/kube/objects/kube-object.ts';
import { annotation } from '../../../shared/kube/objects/metadata.ts';
import { isPlainObject, listAt, stringsAt, valueAt, type Path } from '../../../shared/kube/values/fields.ts';
import { parseJson } from '../../../shared/kube/values/text.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** The lists of a pod template that are merged item by item, and the field that tells their items apart. */
const MERGE_KEYS = new Map([
  ...['containers', 'initContainers', 'env', 'volumes', 'imagePullSecrets', 'secrets'].map(
    (list) => [list, 'name'] as const,
  ),
  ['volumeMounts', 'mountPath'],
  ['ports', 'containerPort'],
]);
/** `helm upgrade` sets these, and `helm template` does not show them. */
const ADDED_BY_HELM = /^(meta\.helm\.sh\/|app\.kubernetes\.io\/managed-by$)/;
const FREE_MAPS = ['data', 'binaryData', 'labels', 'annotations', 'nodeSelector', 'limits', 'requests'];
/** Fields that the API server does not store when they are false or 0. For most others, that is a value. */
const ZERO_IS_ABSENT = /^(host(Network|PID|IPC|Port)|readOnly|stdin(Once)?|tty|\w+Seconds|\w+Threshold)$/;
const SCALES: Record<string, number> = {
  m: 1e-3,
  '': 1,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

/** The API server stores 0.5 as "500m", and 1024Mi as "1Gi". */
function isSameQuantity(live: unknown, written: unknown, path: Path): boolean {
  const amount = (value: unknown): number => {
    const [, digits, unit = ''] = /^([\d.]+)(\w*)$/.exec(String(value)) ?? [];
    return Math.round(Number(digits) * (SCALES[unit] ?? NaN) * 1000);
  };
  const isQuantity =
    ['limits', 'requests'].includes(String(path.at(-2))) ||
    ['sizeLimit', 'divisor'].includes(String(path.at(-1)));
  return isQuantity && amount(live) === amount(written);
}

function isNeverStored(value: unknown, path: Path): boolean {
  const [parent = '', field = ''] = path.slice(-2).map(String);
  if (FREE_MAPS.includes(parent)) return false;
  if (Array.isArray(value)) return value.length === 0;
  if (isPlainObject(value)) return Object.keys(value).length === 0 && FREE_MAPS.includes(field);
  return (
    value === '' ||
    ((value === false || value === 0) && ZERO_IS_ABSENT.test(field) && !field.startsWith('termination'))
  );
}

/** One place in the three objects. `path` is its place in the live one. */
interface Place {
  live: unknown;
  written: unknown;
  /** In the manifest that kubectl applied last. */
  applied: unknown;
  path: Path;
}

class Merger {
  private readonly lastApplied: unknown;
  private readonly applier?: ManagedFields;

  constructor(private readonly live: KubeObject) {
    this.lastApplied = parseJson(annotation(live, LAST_APPLIED) ?? '');
    const size = ({ fieldsV1 }: ManagedFields): number => leavesOf(fieldsV1).length;
    [this.applier] = (live.metadata.managedFields ?? [])
      .filter(
        (entry) =>
          !entry.subresource && size(entry) > 0 && (entry.operation === 'Apply' || entry.manager === 'helm'),
      )
      .sort((one, other) => size(other) - size(one));
  }

  merge(written: KubeObject): unknown {
    // kubectl keeps a Secret as it was written.
    const data = { ...stringsAt(this.lastApplied, ['data']), ...stringsAt(this.lastApplied, ['stringData']) };
    const applied = isPlainObject(this.lastApplied) ? { ...this.lastApplied, data } : undefined;
    return this.value({ live: this.live, written, applied, path: [] });
  }

  /** Whether an earlier apply set the field, so that leaving it out removes it. */
  private wasApplied({ applied, path }: Place): boolean {
    if (applied !== undefined) return true;
    if (path[0] === 'metadata' && ADDED_BY_HELM.test(String(path[2]))) return false;
    if (!this.applier || !owningSteps(this.applier.fieldsV1, this.live, path)) return false;
    // Helm 3 also owns the defaults that the API server filled in, which come back.
    return (
      this.applier.operation === 'Apply' ||
      typeof path.at(-1) === 'number' ||
      FREE_MAPS.includes(String(path.at(-2)))
    );
  }

  private value(place: Place): unknown {
    const { live, written, path } = place;
    if (written === undefined || written === null) return this.leftOut(place);
    if (live === undefined && isNeverStored(written, path)) return undefined;
    if (Array.isArray(written)) return this.list(place, written);
    if (isPlainObject(written)) return this.map(place, written);
    return isSameQuantity(live, written, path) ? live : written;
  }

  private leftOut(place: Place): unknown {
    const { live, path } = place;
    if (Array.isArray(live) && MERGE_KEYS.has(String(path.at(-1)))) return this.list(place, []);
    if (!isPlainObject(live) || typeof path.at(-1) === 'number')
      return this.wasApplied(place) ? undefined : live;
    const rest = this.map(place, {});
    return Object.keys(rest).length === 0 && Object.keys(live).length > 0 ? undefined : rest;
  }

  private map({ live, applied, path }: Place, written: Record<string, unknown>): Record<string, unknown> {
    const fields = new Set([...Object.keys(isPlainObject(live) ? live : {}), ...Object.keys(written)]);
    const entries = [...fields].map((field) => {
      const at = (root: unknown): unknown => valueAt(root, [field]);
      return [
        field,
        this.value({ live: at(live), written: at(written), applied: at(applied), path: [...path, field] }),
      ] as const;
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  private list({ live, applied, path }: Place, written: unknown[]): unknown[] | undefined {
    const [present, earlier] = [listAt(live, []), listAt(applied, [])];
    const key = MERGE_KEYS.get(String(path.at(-1)));
    if (key === undefined) return this.atomic(present, written, { live, written, applied, path });
    const among = (items: unknown[], like: unknown): unknown[] =>
      items.filter((item) => valueAt(item, [key]) === valueAt(like, [key]));
    // A port may come twice, for TCP and for UDP.
    const twin = (items: unknown[], item: unknown, own: unknown[]): unknown =>
      among(items, item)[among(own, item).indexOf(item)];
    const placeOf = (item: unknown, own: unknown[]): Place => {
      const found = twin(present, item, own);
      return {
        live: found,
        written: twin(written, item, own),
        applied: twin(earlier, item, own),
        path: [...path, present.indexOf(found)],
      };
    };
    const items = written.map((item) => this.value(placeOf(item, written)));
    for (const [index, item] of present.entries()) {
      const place = placeOf(item, present);
      if (place.written === undefined && !this.wasApplied(place)) items.splice(index, 0, item);
    }
    return items.length > 0 ? items : undefined;
  }

  /** Such a list is replaced whole. What the live one has besides are the API server's defaults, unless it was applied. */
  private atomic(present: unknown[], written: unknown[], { applied, path }: Place): unknown[] {
    const plain = new Merger(placeholder('', { name: '' }));
    const over = (item: unknown, index: number, live: unknown): unknown =>
      isPlainObject(item)
        ? plain.value({ live, written: item, applied: valueAt(applied, [index]), path: [...path, index] })
        : item;
    const isSame = isDeepStrictEqual(
      written.map((item, index) => over(item, index, present[index])),
      present,
    );
    return isSame ? present : written.map((item, index) => over(item, index, undefined));
  }
}

/** `live` after `written` has been applied to it by kubectl, Helm or a server-side apply. */
export function afterApply(live: KubeObject | undefined, written: KubeObject): KubeObject {
  const merged = kubeObjectSchema.parse(
    new Merger(live ?? placeholder(written.kind, written.metadata)).merge(written),
  );
  // kubectl's copy of an exported manifest has these too, and no apply removes them.
  const { uid, creationTimestamp, generation } = live?.metadata ?? {};
  return {
    ...merged,
    metadata: { ...merged.metadata, uid, creationTimestamp, generation },
    status: live?.status,
  };
}
