import { InputError } from '../objects/input-error.ts';
import { isTerminating, type KubeObject } from '../objects/kube-object.ts';
import { isPaused, PAUSED } from '../objects/metadata.ts';
import { mayAdopt } from './adoption.ts';
import { consentOf } from './consent.ts';
import { planCopy } from './copy-plan.ts';
import { planLeftover, removal } from './leftover-plan.ts';
import { ACCEPT_FROM, ADOPT_FROM, belongsElsewhere, homeOf } from './marks.ts';
import type { ObservedPush, Occupant } from './observation.ts';
import { planRepair, wasEdited } from './repair-plan.ts';
import type { Rule } from './rule.ts';
import type { Standing } from './standing.ts';

type Fate = Omit<Standing, 'namespace'>;

function conflict({ object, origin }: Occupant, home: string): Fate {
  const holder =
    origin === undefined ? `a ${object.kind} that is not our copy` : 'the copy of another source';
  const offer = belongsElsewhere(object)
    ? ''
    : `, or annotate it with ${ADOPT_FROM}=${home} to have it overwritten`;
  return { reason: 'Conflict', message: `the name is taken by ${holder}; rename one of the two${offer}` };
}

function planAccepted(namespace: string, rule: Rule, observed: ObservedPush): Fate {
  const occupant = observed.occupants.get(namespace);
  const home = homeOf(observed.key);
  if (occupant && occupant.origin !== home && !mayAdopt(occupant, rule, observed))
    return conflict(occupant, home);
  if (occupant && isTerminating(occupant.object))
    return {
      reason: 'Conflict',
      message: 'the copy is being deleted; it comes back once its finalizers are gone',
    };
  const write = planCopy(namespace, occupant?.object, rule, observed);
  if (!write) return { reason: 'InSync', message: 'the copy is up to date' };
  if (occupant && wasEdited(occupant, rule)) return planRepair(write, occupant, observed);
  if (occupant && occupant.origin !== home) write.summary = `adopt it and ${write.summary}`;
  return { reason: 'Outdated', message: occupant ? 'the copy differs' : 'the copy is missing', write };
}

function ownCopy(namespace: string, { occupants, key }: ObservedPush): KubeObject | undefined {
  const occupant = occupants.get(namespace);
  return occupant?.origin === homeOf(key) && !isTerminating(occupant.object) ? occupant.object : undefined;
}

function fateOf(namespace: KubeObject, rule: Rule | undefined, observed: ObservedPush): Fate | undefined {
  const { name } = namespace.metadata;
  const copy = ownCopy(name, observed);
  const wanted = rule?.targets(namespace) ? rule : undefined;
  if (!wanted && !copy) return undefined;
  const consent = consentOf(namespace, observed);
  if (consent === false) {
    const write = copy && removal(copy, observed, 'its namespace does not accept it');
    const message = `it does not accept copies from ${homeOf(observed.key)}; add that to ${ACCEPT_FROM} on the Namespace`;
    return { reason: wanted ? 'NotAccepted' : 'Withdrawn', message, write };
  }
  if (!wanted) return copy && planLeftover(copy, observed);
  // The annotation's text is not quoted: the source's author may have no right to read it.
  if (consent instanceof InputError)
    return {
      reason: 'InvalidConsent',
      message: `${ACCEPT_FROM} on the Namespace is malformed; see its Events`,
    };
  return planAccepted(name, wanted, observed);
}

/** Undefined if the source and the namespace have nothing to do with each other. */
export function planTarget(
  namespace: KubeObject,
  rule: Rule | undefined,
  observed: ObservedPush,
): Standing | undefined {
  const { name } = namespace.metadata;
  // Its own controller empties a terminating namespace, and nothing can be made there.
  const fate = isTerminating(namespace) ? undefined : fateOf(namespace, rule, observed);
  if (!fate?.write) return fate && { namespace: name, ...fate };
  const holder = [namespace, ownCopy(name, observed)].find(isPaused);
  if (!holder) return { namespace: name, ...fate };
  return {
    namespace: name,
    reason: 'Paused',
    message: `the ${holder.kind} is paused; remove ${PAUSED} from it`,
  };
}
