import * as z from 'zod';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { labelSelectorSchema } from '../../kube/objects/selector.ts';
import { durationSchema } from '../../kube/values/duration.ts';
import { stringAt, valueAt } from '../../kube/values/fields.ts';
import { describeIssues, type Fault } from '../../kube/values/input-error.ts';
import { isTagPattern, ORDERS, RULE_KINDS, ruleFault, type TagRule } from '../../registries/tag-rule.ts';
import { parseImage } from '../../workloads/references/image.ts';

const SHORTEST_POLL_MS = 1000;

const text = z.string().trim();

export const pollSchema = durationSchema.refine(
  (ms) => ms === 0 || ms >= SHORTEST_POLL_MS,
  'must be at least 1s, or 0 for no polling',
);

const matchSchema = z.object({
  tags: text.refine(isTagPattern, 'must be a tag, with * and ? as wildcards').optional(),
  containers: z.array(text).optional(),
  workloadSelector: labelSelectorSchema.optional(),
});

const optionsSchema = z.object({
  poll: pollSchema.optional(),
  minAge: durationSchema.optional(),
  pullSecret: text
    .regex(/^[a-z0-9][a-z0-9.-]*$/, 'must be the name of a Secret of this namespace')
    .optional(),
  resolveDigest: z.boolean().optional(),
});

export type Match = z.infer<typeof matchSchema>;

/** With a `fault` it has neither `pin` nor `rule`. Durations are in milliseconds. */
export interface ArtifactSpec extends z.infer<typeof optionsSchema> {
  /** The repository as `spec.name` spells it. */
  name?: string;
  /** `spec.name` in full; undefined if it is no image name. */
  repository?: string;
  pin?: string;
  rule?: TagRule;
  /** Undefined: every field that names the repository. */
  match?: Match;
  fault?: Fault;
}

/** Why `reference` cannot be what an Artifact of this repository stands for, if so. */
export function referenceFault(field: string, reference: string, repository: string): Fault | undefined {
  const image = parseImage(reference);
  if (image?.repository === repository && (image.tag ?? image.digest)) return undefined;
  return {
    message: `${field}: "${reference}" is not a tag or digest of spec.name`,
    fix: `write ${repository}:TAG or ${repository}@sha256:DIGEST`,
  };
}

function readChoice(object: KubeObject, repository: string): Pick<ArtifactSpec, 'pin' | 'rule' | 'fault'> {
  const field = (...path: string[]): string | undefined => stringAt(object, ['spec', ...path])?.trim();
  const pin = field('reference');
  if (pin !== undefined) {
    const fault = referenceFault('spec.reference', pin, repository);
    return fault ? { fault } : { pin };
  }
  const by = RULE_KINDS.find((key) => field('follow', key) !== undefined);
  if (!by) return { fault: { message: 'spec: set reference or follow' } };
  const rule = {
    by,
    value: field('follow', by) ?? '',
    // No version ends in a letter, so `alpine` can only mean `-alpine`.
    suffix: field('follow', 'suffix')?.replace(/^(?=[a-z])/i, '-'),
    order: ORDERS.find((order) => order === field('follow', 'order')),
  };
  const fault = ruleFault(rule);
  return fault ? { fault } : { rule };
}

/** A `match` that cannot be read selects nothing, since its author wanted less than everything. */
function readMatch(object: KubeObject): Pick<ArtifactSpec, 'match' | 'fault'> {
  const { data, error } = matchSchema.safeParse(valueAt(object, ['spec', 'match']) ?? {});
  if (error) return { match: { containers: [] }, fault: { message: `spec.match.${describeIssues(error)}` } };
  return Object.keys(data).length > 0 ? { match: data } : {};
}

export function readSpec(object: KubeObject): ArtifactSpec {
  const name = stringAt(object, ['spec', 'name'])?.trim() ?? '';
  const image = parseImage(name);
  if (!image) {
    const fix = 'write one like registry.example.com/team/web';
    return { fault: { message: `spec.name: "${name}" is not an image name`, fix } };
  }
  const named = { name: image.name, repository: image.repository, ...readMatch(object) };
  if (image.name !== name) {
    const message = `spec.name: "${name}" has a tag or digest`;
    return { ...named, fault: { message, fix: `write ${image.name}` } };
  }
  const { data: options, error } = optionsSchema.safeParse(object.spec);
  if (error) return { ...named, fault: { message: `spec.${describeIssues(error)}` } };
  return named.fault ? named : { ...named, ...options, ...readChoice(object, image.repository) };
}
