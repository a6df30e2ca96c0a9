import { describeObject, type KubeObject } from '../../kube/objects/kube-object.ts';
import { ARTIFACTS } from '../../kube/objects/resources.ts';
import { patchIfChanged } from '../../kube/objects/write.ts';
import { setAt } from '../../kube/values/fields.ts';
import { InputError, sentence } from '../../kube/values/input-error.ts';
import { DOCKER_IMAGE } from '../../registries/spinnaker-artifact.ts';
import type { Plan } from '../../runtime/plan.ts';
import { isImageOf, refuseDuplicate, winnerFor, type Artifact } from './artifact.ts';
import type { Match } from './spec.ts';

/** An Artifact that pins what another one stands at. */
export interface Promotion extends KubeObject {
  spec: { type: string; name: string; reference: string; match?: Match };
}

export function promotionOf(source: Artifact, namespace: string): Promotion {
  refuseDuplicate(source);
  const { object, repository, name, match, fault, status } = source;
  const { reference } = status;
  if (reference === undefined || name === undefined || !isImageOf(repository, reference)) {
    const why = fault ? sentence(fault) : 'it awaits its first push, or the bind function is not running';
    throw new InputError(`${describeObject(object)} has no reference to promote: ${why}`);
  }
  return {
    apiVersion: ARTIFACTS.apiVersion,
    kind: ARTIFACTS.kind,
    metadata: { name: object.metadata.name, namespace },
    spec: { type: DOCKER_IMAGE, name, reference, ...(match && { match }) },
  };
}

/** `existing`: the Artifacts of the namespace that the promotion is for. */
export function planPromotion(promotion: Promotion, existing: Artifact[]): Plan {
  const { reference } = promotion.spec;
  const target = existing.find(({ object }) => object.metadata.name === promotion.metadata.name);
  if (target && !isImageOf(target.repository, reference))
    throw new InputError(
      `${describeObject(target.object)} is for another repository than ${promotion.spec.name}; delete it or mend its spec.name`,
    );
  const rival = winnerFor(
    existing.find(({ repository }) => isImageOf(repository, reference))?.repository,
    existing,
    target ? target.match : promotion.spec.match,
  );
  if (rival && rival !== target)
    throw new InputError(
      `${describeObject(rival.object)} already binds ${promotion.spec.name} there; delete it, or set its spec.reference to ${reference}`,
    );
  const summary = `pin ${reference}`;
  if (!target)
    return { writes: [{ verb: 'create', resource: ARTIFACTS, object: promotion, summary }], statuses: [] };
  const desired = structuredClone(target.object);
  setAt(desired, ['spec', 'reference'], reference);
  setAt(desired, ['spec', 'follow'], undefined);
  return {
    writes: patchIfChanged({ resource: ARTIFACTS, object: target.object, desired, summary }),
    statuses: [],
  };
}
