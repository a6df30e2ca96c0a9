import * as z from 'zod';
import { groupOf, kubeObjectSchema, type KubeObject } from '../../kube/objects/kube-object.ts';
import { formatPath, isPlainObject, type Path } from '../../kube/values/fields.ts';
import { InputError, parseInput } from '../../kube/values/input-error.ts';

/** One object as its author wrote it. */
export interface Manifest {
  object: KubeObject;
  /** File, document and list position, for errors. */
  origin: string;
}

export const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const QUOTE_IT = 'must be text; put it in quotes';

const text = z.string({
  error: ({ input }) => (input === undefined || input === null ? 'is missing' : QUOTE_IT),
});
const notEmpty = text.min(1, 'is empty');
/** The API server reads a null entry as empty text. */
function mapOf(value: z.ZodType<string>): z.ZodType<Record<string, string> | null | undefined> {
  const entry = value.nullable().transform((written) => written ?? '');
  return z.record(z.string(), entry, { error: 'must be a map' }).nullish();
}

export const SET_BY_THE_SERVER = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
];

const manifestSchema = z.looseObject(
  {
    apiVersion: notEmpty,
    kind: notEmpty,
    metadata: z.looseObject(
      {
        name: notEmpty.regex(/^(?!\.\.?$)[^/%]*$/, 'must not hold / or %').optional(),
        generateName: text.nullish(),
        namespace: text.refine((name) => !name || DNS_LABEL.test(name), 'is not a namespace name').nullish(),
        labels: mapOf(text),
        annotations: mapOf(text),
      },
      { error: 'is missing, or not a map' },
    ),
  },
  { error: 'is not a Kubernetes object: a map with apiVersion, kind and metadata' },
);

const base64 = text
  .transform((written) => written.replace(/[\r\n]/g, ''))
  .refine(
    (written) => written.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(written),
    'is not base64; for plain text use stringData in a Secret, or data in a ConfigMap',
  )
  .transform((written) => Buffer.from(written, 'base64').toString('base64'));

const configMapSchema = z.looseObject({ data: mapOf(text), binaryData: mapOf(base64) });

/** Checked in full here: what the API server says about a Secret is withheld, as it may quote the values. */
const secretSchema = z.strictObject({
  apiVersion: text,
  kind: text,
  metadata: z.strictObject(
    Object.fromEntries(
      ['name', 'generateName', 'namespace', 'labels', 'annotations', 'finalizers', 'ownerReferences'].map(
        (field) => [field, z.unknown().optional()],
      ),
    ),
  ),
  type: text.nullish(),
  immutable: z.boolean().nullish(),
  data: mapOf(base64),
  stringData: mapOf(text),
});

/** `Deployment.apps`, or `ConfigMap`: a kind whatever its API version. */
export function kindName({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  return [kind, groupOf(apiVersion)].filter(Boolean).join('.');
}

export function isConfig(object: KubeObject): boolean {
  return ['ConfigMap', 'Secret'].includes(kindName(object));
}

/** Deleting one of these deletes other objects, or stored data. */
export function holdsData({ kind }: KubeObject): boolean {
  return ['Namespace', 'CustomResourceDefinition', 'PersistentVolume', 'PersistentVolumeClaim'].includes(
    kind,
  );
}

/** Unique to an object in a cluster. */
export function identityOf(object: KubeObject): string {
  return [kindName(object), object.metadata.namespace ?? '', object.metadata.name].join('/');
}

function withoutNulls(map: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(map).filter(([, value]) => value !== null && value !== undefined));
}

/** Checks what every object needs. With `generateName` alone, the name is empty. */
export function toManifest(value: unknown, origin: string): Manifest {
  const { metadata, ...body } = parseInput(manifestSchema, value, origin);
  if (!metadata.name && !metadata.generateName) throw new InputError(`${origin}: metadata.name: is missing`);
  const meta = withoutNulls({ ...metadata, name: metadata.name ?? '' });
  if (meta.namespace === '') delete meta.namespace;
  for (const field of SET_BY_THE_SERVER) Reflect.deleteProperty(meta, field);
  return { origin, object: parseInput(kubeObjectSchema, { ...body, metadata: meta }, origin) };
}

function inexactInteger(value: unknown, path: Path): Path | undefined {
  if (typeof value === 'number')
    return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 64 ? path : undefined;
  if (!isPlainObject(value) && !Array.isArray(value)) return undefined;
  for (const [step, inner] of Object.entries(value)) {
    const found = inexactInteger(inner, [...path, Array.isArray(value) ? Number(step) : step]);
    if (found) return found;
  }
  return undefined;
}

/** Refuses an integer that would be rounded on its way out. A CRD's bounds are floats on the server too. */
export function requireExactNumbers({ object, origin }: Manifest): void {
  const path = object.kind === 'CustomResourceDefinition' ? undefined : inexactInteger(object, []);
  if (path)
    throw new InputError(`${origin}: ${formatPath(path)}: is above 2^53 and would be rounded; quote it`);
}

/**
 * The object as the API server will store it. A Secret's `stringData` is folded into `data`: server-side apply
 * cannot remove a key that came by `stringData`, and the two spellings must make the same version.
 */
export function asStored(manifest: Manifest): KubeObject {
  const { origin } = manifest;
  const object = { ...manifest.object };
  delete object.status;
  // The control plane fills these in. Applying the manifest's empty list would take them away for a moment.
  if (object.kind === 'ClusterRole' && object.aggregationRule) delete object.rules;
  if (!object.metadata.name)
    throw new InputError(`${origin}: metadata.name: is missing; generateName cannot be applied twice`);
  const { apiVersion, kind, metadata } = object;
  if (kindName(object) === 'ConfigMap')
    return { ...withoutNulls(parseInput(configMapSchema, object, origin)), apiVersion, kind, metadata };
  if (kindName(object) !== 'Secret') {
    requireExactNumbers(manifest);
    return object;
  }
  const { stringData, data, ...rest } = parseInput(secretSchema, object, origin);
  const encoded = Object.entries(stringData ?? {}).map(([key, plain]): [string, string] => [
    key,
    Buffer.from(plain).toString('base64'),
  ]);
  return {
    ...withoutNulls(rest),
    apiVersion,
    kind,
    metadata,
    data: { ...data, ...Object.fromEntries(encoded) },
  };
}

/** Without what the API server and controllers keep up by themselves. */
export function authored(object: KubeObject): KubeObject {
  const metadata = { ...object.metadata };
  for (const field of SET_BY_THE_SERVER) Reflect.deleteProperty(metadata, field);
  return { ...object, metadata, status: undefined };
}
