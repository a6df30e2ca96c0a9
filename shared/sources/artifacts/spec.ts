import * as z from 'zod';
import { validations } from '../../kube/objects/crd.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { labelSelectorSchema } from '../../kube/objects/selector.ts';
import { durationSchema } from '../../kube/values/duration.ts';
import { stringAt, valueAt } from '../../kube/values/fields.ts';
import { describeIssues, type Fault } from '../../kube/values/input-error.ts';
import { pollSchema } from '../../registries/settings.ts';
import { DOCKER_IMAGE } from '../../registries/spinnaker-artifact.ts';
import { isTagPattern, ORDERS, RULE_KINDS, ruleFault, type TagRule } from '../../registries/tag-rule.ts';
import { parseImage } from '../../workloads/references/image.ts';

const text = z.string().trim();

const upTo = (maxLength: number, description: string): z.ZodOptional<z.ZodString> =>
  text.optional().meta({ description, minLength: 1, maxLength });

const matchSchema = z
  .object({
    tags: upTo(128, 'Those whose tag matches, with * and ? as wildcards.').refine(
      (tags) => tags === undefined || isTagPattern(tags),
      'must be a tag, with * and ? as wildcards',
    ),
    containers: z.array(text).optional().meta({
      minItems: 1,
      description:
        'Those of containers and image volumes with one of these names, with * and ? as wildcards.',
    }),
    workloadSelector: labelSelectorSchema.optional().describe('Those of workloads with these labels.'),
  })
  .describe('Which of the fields that name the repository follow. Each key narrows it. Default: all.');

const followSchema = z
  .object({
    tag: upTo(128, 'One tag, such as main. The newest push wins.'),
    semver: upTo(256, 'A range, such as ^1.4. The highest version wins.'),
    pattern: upTo(128, 'Tags with * and ? as wildcards, such as release-*. The newest push wins.'),
    regexp: upTo(256, 'Tags that match this RE2 expression. Without an order, the newest push wins.'),
    suffix: upTo(128, 'With semver: what follows the version in each tag, such as -alpine.'),
    order: z
      .enum(ORDERS)
      .optional()
      .describe('With regexp: the highest wins, by the group named compare or else the whole tag.'),
  })
  .meta({
    description: 'Which pushes move this Artifact.',
    ...validations(
      [
        '[has(self.tag), has(self.semver), has(self.pattern), has(self.regexp)].exists_one(given, given)',
        'set exactly one of tag, semver and pattern, or regexp alone',
      ],
      ['!has(self.suffix) || has(self.semver)', 'suffix goes with semver'],
      ['!has(self.order) || has(self.regexp)', 'order goes with regexp'],
    ),
  });

const choiceSchema = z.object({
  reference: upTo(1024, 'Pins the image: the repository with a tag, a digest or both.'),
  follow: followSchema.optional(),
});

const optionsSchema = z.object({
  poll: pollSchema
    .optional()
    .describe(
      'How often the registry is asked, such as 5m. 0: only for the first value. Default: the setting pollInterval.',
    ),
  minAge: durationSchema.optional().describe('How long an image waits after we first see it, such as 1h.'),
  pullSecret: upTo(
    253,
    'The Secret with the login for look-ups. Default: those of the workloads that follow.',
  ).refine(
    (name) => name === undefined || /^[a-z0-9][a-z0-9.-]*$/.test(name),
    'must be the name of a Secret of this namespace',
  ),
  resolveDigest: z.boolean().optional().describe('Looks up the digest of a pinned tag, once.'),
});

/** For the CRD. `readSpec` reads it part by part, so that a fault in one part leaves the others known. */
export const artifactSpecSchema = z
  .object({
    type: z
      .enum([DOCKER_IMAGE])
      .optional()
      .meta({ description: "The artifact's type, as Spinnaker names it.", serverDefault: DOCKER_IMAGE }),
    name: text.meta({
      description: 'The repository, with no tag or digest. Workloads of this namespace that run it follow.',
      minLength: 1,
      maxLength: 255,
    }),
    ...choiceSchema.shape,
    match: matchSchema.optional(),
    ...optionsSchema.shape,
  })
  .meta(
    validations([
      'has(self.reference) != has(self.follow)',
      'set exactly one of reference (to pin an image) and follow (to follow pushes)',
    ]),
  );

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
  const { reference: pin, follow = {} } = choiceSchema.safeParse(object.spec).data ?? {};
  if (pin !== undefined) {
    const fault = referenceFault('spec.reference', pin, repository);
    return fault ? { fault } : { pin };
  }
  const by = RULE_KINDS.find((key) => follow[key] !== undefined);
  if (!by) return { fault: { message: 'spec: set reference or follow' } };
  const rule = {
    by,
    value: follow[by] ?? '',
    // No version ends in a letter, so `alpine` can only mean `-alpine`.
    suffix: follow.suffix?.replace(/^(?=[a-z])/i, '-'),
    order: follow.order,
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
