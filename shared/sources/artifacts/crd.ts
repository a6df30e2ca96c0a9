import { CONDITIONS_SCHEMA, defineCrd, selectorSchema } from '../../kube/objects/crd.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { DOCKER_IMAGE } from '../../registries/spinnaker-artifact.ts';
import { ORDERS } from '../../registries/tag-rule.ts';

function text(description: string, maxLength?: number): object {
  return { type: 'string', description, ...(maxLength && { minLength: 1, maxLength }) };
}

function integer(description: string): object {
  return { type: 'integer', format: 'int64', description };
}

function time(description: string): object {
  return { type: 'string', format: 'date-time', description };
}

function listOf(description: string, required: string[], properties: object): object {
  return { type: 'array', description, items: { type: 'object', required, properties } };
}

const follow = {
  type: 'object',
  description: 'Which pushes move this Artifact.',
  properties: {
    tag: text('One tag, such as main. The newest push wins.', 128),
    semver: text('A range, such as ^1.4. The highest version wins.', 256),
    pattern: text('Tags with * and ? as wildcards, such as release-*. The newest push wins.', 128),
    regexp: text('Tags that match this RE2 expression. Without an order, the newest push wins.', 256),
    suffix: text('With semver: what follows the version in each tag, such as -alpine.', 128),
    order: {
      ...text('With regexp: the highest wins, by the group named compare or else the whole tag.'),
      enum: ORDERS,
    },
  },
  'x-kubernetes-validations': [
    {
      rule: '[has(self.tag), has(self.semver), has(self.pattern), has(self.regexp)].exists_one(given, given)',
      message: 'set exactly one of tag, semver and pattern, or regexp alone',
    },
    { rule: '!has(self.suffix) || has(self.semver)', message: 'suffix goes with semver' },
    { rule: '!has(self.order) || has(self.regexp)', message: 'order goes with regexp' },
  ],
};

const match = {
  type: 'object',
  description: 'Which of the fields that name the repository follow. Each key narrows it. Default: all.',
  properties: {
    tags: text('Those whose tag matches, with * and ? as wildcards.', 128),
    containers: {
      type: 'array',
      description:
        'Those of containers and image volumes with one of these names, with * and ? as wildcards.',
      minItems: 1,
      items: { type: 'string' },
    },
    workloadSelector: selectorSchema('Those of workloads with these labels.'),
  },
};

function duration(description: string): object {
  return { 'x-kubernetes-int-or-string': true, description };
}

const spec = {
  type: 'object',
  required: ['name'],
  properties: {
    type: {
      ...text("The artifact's type, as Spinnaker names it."),
      enum: [DOCKER_IMAGE],
      default: DOCKER_IMAGE,
    },
    name: text('The repository, with no tag or digest. Workloads of this namespace that run it follow.', 255),
    reference: text('Pins the image: the repository with a tag, a digest or both.', 1024),
    resolveDigest: { type: 'boolean', description: 'Looks up the digest of a pinned tag, once.' },
    follow,
    match,
    poll: duration(
      'How often the registry is asked, such as 5m. 0: only for the first value. Default: the setting pollInterval.',
    ),
    minAge: duration('How long an image waits after we first see it, such as 1h.'),
    pullSecret: text(
      'The Secret with the login for look-ups. Default: those of the workloads that follow.',
      253,
    ),
  },
  'x-kubernetes-validations': [
    {
      rule: 'has(self.reference) != has(self.follow)',
      message: 'set exactly one of reference (to pin an image) and follow (to follow pushes)',
    },
  ],
};

const status = {
  type: 'object',
  properties: {
    observedGeneration: integer('The generation that this status describes.'),
    reference: text('The image that workloads are bound to.'),
    sequence: integer('Rises each time the reference changes.'),
    latest: text('What the spec asks for. It differs from the reference during a hold or a pause.'),
    ranBefore: text('What the workloads ran before the first reference, if they all ran the same.'),
    history: listOf('The references so far, newest first.', ['sequence', 'reference', 'cause', 'since'], {
      sequence: integer('The number that `kube-ripple rollback --to` takes.'),
      reference: text('The image.'),
      cause: { ...text('Why it became current.'), enum: ['Pinned', 'Pushed', 'Held'] },
      since: time('When it became current.'),
      by: text('The field manager that pinned or held it.'),
    }),
    pushes: listOf('The best pushes that spec.follow matches, best first.', ['reference', 'tag', 'time'], {
      reference: text('The image.'),
      tag: text('The tag that it was pushed to.'),
      time: time('When it was pushed, by the clock of the sender.'),
      seen: time('When we first heard of it.'),
    }),
    passedOver: listOf('The last pushes that spec.follow did not take, newest first.', ['tag', 'why'], {
      tag: text('The tag that was pushed.'),
      why: text('Why it was not taken.'),
    }),
    resolved: text('The pinned tag with its digest, under spec.resolveDigest.'),
    retryAfter: time('Until when the registry has asked not to be called.'),
    ignorePushesUntil: time('The last push that an earlier spec followed. One that is no newer is late.'),
    workloads: {
      type: 'array',
      description: 'The first 100 workloads whose pod template names the reference, as Kind/name.',
      items: { type: 'string' },
    },
    bound: text('Workloads that name the reference, out of those that name the repository: 2/3.'),
    conditions: CONDITIONS_SCHEMA,
  },
};

const ready = '.status.conditions[?(@.type=="Ready")]';

export const ARTIFACT_CRD = defineCrd(ARTIFACTS, {
  schema: {
    type: 'object',
    description: 'An image that the workloads of its namespace follow.',
    required: ['spec'],
    properties: { spec, status },
  },
  columns: [
    { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
    { name: 'State', type: 'string', jsonPath: `${ready}.reason` },
    { name: 'Bound', type: 'string', jsonPath: '.status.bound' },
    { name: 'Reference', type: 'string', jsonPath: '.status.reference' },
    { name: 'Sequence', type: 'integer', jsonPath: '.status.sequence', priority: 1 },
    { name: 'Message', type: 'string', jsonPath: `${ready}.message`, priority: 1 },
  ],
});
