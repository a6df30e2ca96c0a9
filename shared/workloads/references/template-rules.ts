import * as z from 'zod';
import { groupOf, type KubeObject } from '../../kube/objects/kube-object.ts';
import { EACH, isPlainObject, pathsMatching, valueAt, type Pattern } from '../../kube/values/fields.ts';

const stepSchema = z.union(
  [z.string(), z.strictObject({ allIndexes: z.literal(true) }), z.strictObject({ index: z.int().min(0) })],
  { error: 'must be a field name, {allIndexes: true} or {index: N}' },
);

/** kapp's way to write a path. */
export const patternSchema = z
  .array(stepSchema)
  .transform((steps): Pattern =>
    steps.map((step) => (typeof step === 'string' ? step : 'index' in step ? step.index : EACH)),
  );

export interface Matcher {
  allMatcher?: object;
  anyMatcher?: { matchers: Matcher[] };
  andMatcher?: { matchers: Matcher[] };
  notMatcher?: { matcher: Matcher };
  apiVersionKindMatcher?: { apiVersion: string; kind: string };
  apiGroupKindMatcher?: { apiGroup: string; kind: string };
  kindNamespaceNameMatcher?: { kind: string; namespace: string; name: string };
  hasAnnotationMatcher?: { keys: string[] };
  hasNamespaceMatcher?: { names: string[] };
  customResourceMatcher?: object;
  emptyFieldMatcher?: { path: Pattern };
}

/** kapp reads keys whatever their case. */
export function caseless<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const spelled = (key: string): string =>
    Object.keys(shape).find((known) => known.toLowerCase() === key.toLowerCase()) ?? key;
  return z.preprocess(
    (value) =>
      isPlainObject(value)
        ? Object.fromEntries(Object.entries(value).map(([key, inner]) => [spelled(key), inner]))
        : value,
    z.strictObject(shape),
  );
}

const orEmpty = z.string().default('');

function defineMatcher(): z.ZodType<Matcher> {
  const several = caseless({ matchers: z.array(matcherSchema) }).optional();
  return caseless({
    allMatcher: z.object({}).optional(),
    anyMatcher: several,
    andMatcher: several,
    notMatcher: caseless({ matcher: matcherSchema }).optional(),
    apiVersionKindMatcher: caseless({ apiVersion: z.string(), kind: z.string() }).optional(),
    apiGroupKindMatcher: caseless({ apiGroup: orEmpty, kind: z.string() }).optional(),
    kindNamespaceNameMatcher: caseless({ kind: z.string(), namespace: orEmpty, name: z.string() }).optional(),
    hasAnnotationMatcher: caseless({ keys: z.array(z.string()) }).optional(),
    hasNamespaceMatcher: caseless({ names: z.array(z.string()).default([]) }).optional(),
    customResourceMatcher: z.object({}).optional(),
    emptyFieldMatcher: caseless({ path: patternSchema }).optional(),
  }).refine(
    (matcher) => Object.keys(matcher).length === 1,
    'must hold exactly one matcher, such as apiVersionKindMatcher',
  );
}

export const matcherSchema: z.ZodType<Matcher> = z.lazy(defineMatcher);

/** Groups of Kubernetes itself: those without a dot, and its own `*.k8s.io` ones. */
const BUILT_IN_GROUP =
  /^([a-z]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|metrics|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

function isEmpty(value: unknown): boolean {
  return value === '' || (typeof value === 'object' && Object.keys(value ?? {}).length === 0);
}

type Tests = {
  [Name in keyof Matcher]-?: (options: NonNullable<Matcher[Name]>, object: KubeObject) => boolean;
};

const TESTS: Tests = {
  allMatcher: () => true,
  anyMatcher: ({ matchers }, object) => matchesAny(matchers, object),
  andMatcher: ({ matchers }, object) => matchers.every((matcher) => matchesAny([matcher], object)),
  notMatcher: ({ matcher }, object) => !matchesAny([matcher], object),
  apiVersionKindMatcher: ({ apiVersion, kind }, object) =>
    object.apiVersion === apiVersion && object.kind === kind,
  apiGroupKindMatcher: ({ apiGroup, kind }, object) =>
    groupOf(object.apiVersion) === apiGroup && object.kind === kind,
  kindNamespaceNameMatcher: ({ kind, namespace, name }, { metadata, ...object }) =>
    object.kind === kind && (metadata.namespace ?? '') === namespace && metadata.name === name,
  hasAnnotationMatcher: ({ keys }, { metadata }) =>
    keys.every((key) => metadata.annotations?.[key] !== undefined),
  hasNamespaceMatcher: ({ names }, { metadata: { namespace } }) =>
    namespace !== undefined && (names.length === 0 || names.includes(namespace)),
  customResourceMatcher: (_options, object) => !BUILT_IN_GROUP.test(groupOf(object.apiVersion)),
  emptyFieldMatcher: ({ path }, object) =>
    pathsMatching(object, path).every((at) => isEmpty(valueAt(object, at))),
};

/** An OR, as in kapp: the empty list matches nothing. */
export function matchesAny(matchers: readonly Matcher[], object: KubeObject): boolean {
  return matchers.some((matcher) =>
    Object.entries(matcher).every(([name, options]) =>
      TESTS[name as keyof Matcher](options as never, object),
    ),
  );
}

const matchers = z.array(matcherSchema).default([]);

/** One of kapp's `templateRules`: which objects are named by which fields of which other objects. */
export const templateRuleSchema = caseless({
  resourceMatchers: matchers,
  affectedResources: caseless({
    objectReferences: z.array(
      caseless({ resourceMatchers: matchers, path: patternSchema, nameKey: z.string().default('name') }),
    ),
  }),
});

export type TemplateRule = z.output<typeof templateRuleSchema>;
