import type { Content } from '../../kube/objects/content.ts';
import { annotation, HOLD } from '../../kube/objects/metadata.ts';
import { DOCKER_IMAGE } from '../../registries/spinnaker-artifact.ts';
import type { Value } from '../stages/spec.ts';
import type { Values } from '../values.ts';
import { isImageOf, type Artifact } from './artifact.ts';

/** A copy of an Artifact is one that is pinned. Its status follows a hold a moment after that is set. */
export function artifactValues({ object, name, repository, match, fault, status }: Artifact): Values {
  const { reference, sequence, ranBefore, history } = status;
  const latest = reference === undefined ? undefined : { image: reference, sequence };
  const held = annotation(object, HOLD);
  const contentOf = (value: Value | undefined): Content | undefined =>
    fault || !isImageOf(repository, value?.image)
      ? undefined
      : { spec: { type: DOCKER_IMAGE, name, reference: value?.image, ...(match && { match }) } };
  return {
    latest,
    earlier: [
      ...history.slice(1).map((entry) => ({ image: entry.reference, sequence: entry.sequence })),
      ...(ranBefore ? [{ image: ranBefore, sequence: 0 }] : []),
    ],
    hold: held === undefined ? undefined : { value: held === reference ? latest : undefined },
    isCurrent: ({ image }) => image === reference,
    liveContent: () => contentOf(latest),
    contentOf,
  };
}
