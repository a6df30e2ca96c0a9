import * as z from 'zod';

export const DOCKER_IMAGE = 'docker/image';

/** Spinnaker writes null for a field that is not set. Empty text is kept: it is the version of an unversioned object. */
const text = z
  .string({ error: 'must be text; put it in quotes' })
  .trim()
  .nullish()
  .transform((value) => value ?? undefined)
  .optional();

/** Spinnaker's artifact JSON. Every field is optional, as it is there; unknown ones pass through. */
export const spinnakerArtifactSchema = z.looseObject(
  {
    type: text,
    name: text,
    version: text,
    location: text,
    reference: text,
    artifactAccount: text,
    provenance: text,
    uuid: text,
    customKind: z.boolean().nullish(),
    metadata: z.record(z.string(), z.unknown()).nullish(),
  },
  { error: 'must be an artifact: a map with type, name and reference' },
);

export type SpinnakerArtifact = z.output<typeof spinnakerArtifactSchema>;
