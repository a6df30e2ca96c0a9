import { isDeepStrictEqual } from 'node:util';
import { type Content, contentOf, wholeContent } from '../../kube/objects/content.ts';
import { FIELD_MANAGER, managersOf } from '../../kube/objects/field-owners.ts';
import { KEPT, notedAnnotations } from '../../kube/objects/kept.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation, HOLD, REPLICATE_KEYS, ROLLOUT, withMetadata } from '../../kube/objects/metadata.ts';
import { type Fault, InputError, orFault } from '../../kube/values/input-error.ts';
import { sharedContent } from '../keys.ts';
import type { RolloutSpec, Value } from '../stages/spec.ts';
import { versionOfValue } from '../stages/staging.ts';
import type { Values } from '../values.ts';
import { currentVersion, type Family } from './family.ts';
import { deployedBy, schemeOf } from './opt-in.ts';
import { locator, mayBeRejected, withDigests } from './recorded.ts';
import { HELD, RELEASED_SEQUENCE, type Version } from './version.ts';

function faultOf(source: KubeObject): Fault | undefined {
  const deployer = deployedBy(source);
  if (deployer)
    return {
      message: `${deployer} deploys it, so it has no versions to stage`,
      fix: `remove ${ROLLOUT}, or apply it some other way`,
    };
  const shaped = orFault(() => sharedContent(source));
  return shaped instanceof InputError ? shaped.fault : undefined;
}

/** Each value is shaped once, however many targets get it. */
function shapedContents(source: KubeObject, versions: Version[]): Values['contentOf'] {
  const shaped = new Map<Value, Content | InputError>();
  return (value) => {
    const version = versionOfValue(versions, value);
    if (!value || !version) return undefined;
    const listing = withMetadata(source, { annotations: { [REPLICATE_KEYS]: value.keys } });
    const content = shaped.get(value) ?? orFault(() => sharedContent(listing, contentOf(version.object)));
    shaped.set(value, content);
    return content instanceof InputError ? undefined : content;
  };
}

/**
 * Stored format: a hold that was meant for the source's own namespace, and whose copies have moved on. Following it now
 * would roll their pods. It is known by what it lacks: `rollback` keeps each hold, and `version` marks what it holds.
 */
function isLocalHold(source: KubeObject, current: Version | undefined): boolean {
  if (notedAnnotations(source)?.[HOLD] !== undefined || annotation(source, KEPT)?.includes(HOLD))
    return false;
  if (managersOf(source, ['metadata', 'annotations', HOLD]).includes(FIELD_MANAGER)) return true;
  return isOldHold(current);
}

/** Whether a hold made this version current before `version` marked what it holds. */
export function isOldHold(current: Version | undefined): boolean {
  return (
    current !== undefined &&
    annotation(current.object, RELEASED_SEQUENCE) !== undefined &&
    !annotation(current.object, HELD)
  );
}

/** Versions get new numbers when content comes back, so values are compared by content. */
export function configValues(
  source: KubeObject,
  family: Family | undefined,
  isStaged: boolean,
  spec?: RolloutSpec,
): Values {
  const versions = family?.versions ?? [];
  const [locate, shaped] = [locator(source, versions, spec?.digests), shapedContents(source, versions)];
  const [keys, held] = [annotation(source, REPLICATE_KEYS), annotation(source, HOLD)];
  const current = family && currentVersion(family);
  const fault = faultOf(source) ?? mayBeRejected(source, versions, current, spec);
  const isHeld = held && (isStaged || (schemeOf(source) && !isLocalHold(source, current)));
  const heldValue = versions.some(({ name }) => name === held) ? { version: held, keys } : undefined;
  return {
    fault,
    latest: current && !fault ? { version: current.name, keys } : undefined,
    earlier: versions.filter((version) => version !== current).map(({ name }) => ({ version: name, keys })),
    hold: isHeld ? { value: heldValue } : undefined,
    locate,
    withDigests: (spec) => withDigests(spec, source, versions),
    isCurrent(value) {
      const version = versionOfValue(versions, locate(value));
      return (
        version !== undefined &&
        value.keys === keys &&
        isDeepStrictEqual(contentOf(version.object), wholeContent(source))
      );
    },
    liveContent: () => sharedContent(source),
    contentOf: (value) => shaped(locate(value)),
  };
}
