import { notingUpdates } from '../../compat/keel/updates.ts';
import { reloaderFaults } from '../../compat/reloader.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { withMetadata } from '../../kube/objects/metadata.ts';
import {
  CONFIG_MAPS,
  identifies,
  INGRESSES,
  SECRETS,
  SERVICE_ACCOUNTS,
} from '../../kube/objects/resources.ts';
import { type Fault, InputError } from '../../kube/values/input-error.ts';
import { problem, type Problem } from '../../runtime/plan.ts';
import { pauseOn } from '../../runtime/stops/stop-plan.ts';
import { parseVersionName, stemOf } from '../../sources/versions/scheme.ts';
import { podTemplatePath, sameTemplate } from '../../workloads/kinds.ts';
import { BIND, readStamp, RESTARTS, sourceId } from '../../workloads/marks.ts';
import { explicitRefsOf } from '../../workloads/references/explicit-refs.ts';
import { imageReferences, ObjectReferences } from '../../workloads/references/references.ts';
import { useOf } from '../decisions/config.ts';
import { type BindingInputs, type Decision, moves } from '../decisions/decision.ts';
import { inGroups } from '../decisions/group.ts';
import { decideFollowedImages, decideImages } from '../decisions/image.ts';
import { decideRestarts, restartsForPlainConfig } from '../decisions/restart.ts';
import { decideStagedConfig, decideStagedImages } from '../decisions/staged.ts';
import { decideByStamp } from '../decisions/stamped.ts';
import { keepsNames, type Mode, modeOf } from '../mode.ts';
import { restartFieldOf, rewrite } from './rewrite.ts';

/** One object as it should be, and why. */
export interface Binding {
  mode: Mode;
  decisions: Decision[];
  desired: KubeObject;
  problems: Problem[];
}

const NO_TEMPLATE = {
  state: 'pinned',
  reason: 'NoTemplate',
  message: 'its kind has no pod template that we know, so nothing restarts',
  fix: `set ${BIND}: reference`,
} as const;

/** A restart cannot bring another image. The workload is listed all the same, or its Artifact would seem to be followed. */
function notFollowed({ id, artifact, value }: Decision, { because }: Mode): Decision {
  const message = `it only restarts, since ${because}, and so does not follow the image`;
  const fix = `set ${BIND}: reference, or put the image in its manifest with kube-ripple render`;
  return { id, artifact, value, fields: [], state: 'pinned', reason: 'NotBound', message, fix };
}

export function rollsPods(object: KubeObject, { desired, decisions }: Binding): boolean {
  const restartsByField =
    restartFieldOf(object) !== undefined && desired !== object && decisions.some(({ seen }) => seen?.changed);
  return restartsByField || !sameTemplate(object, desired);
}

/** The sources whose baselines stay, even while nothing is decided about them. */
function stillRead(references: ObjectReferences, mode: Mode): string[] | undefined {
  if (mode.name !== 'restart') return undefined;
  return [CONFIG_MAPS.kind, SECRETS.kind].flatMap((kind) =>
    [...references.namesOf(kind), ...(mode.rule?.named(kind).names ?? [])].map((name) =>
      sourceId(kind, name),
    ),
  );
}

function decide(
  object: KubeObject,
  references: ObjectReferences,
  mode: Mode,
  inputs: BindingInputs,
): Decision[] {
  if (mode.name === 'restart') {
    const decisions = decideRestarts(object, references, mode, inputs);
    const images = decideImages(object, inputs.artifacts).map((decision) => notFollowed(decision, mode));
    if (podTemplatePath(object)) return [...decisions, ...images];
    // Without pods there is nothing to restart: the object reads the live source.
    const isBuiltIn = [INGRESSES, SERVICE_ACCOUNTS].some((resource) => identifies(object, resource));
    return decisions.map((decision) => ({
      ...decision,
      ...(!isBuiltIn && decision.seen && NO_TEMPLATE),
      seen: undefined,
    }));
  }
  // A namespace may have hundreds of families, and a workload names few.
  const named = new Set(references.names.flatMap((name) => [name, parseVersionName(name)?.stem]));
  const config = inputs.families.flatMap((family) => {
    const { name } = family.key;
    const use = named.has(name) || named.has(stemOf(name)) ? useOf(object, references, family) : undefined;
    if (!use || (family.versions.length === 0 && use.last.stamped === undefined)) return [];
    return mode.name === 'reference' && keepsNames(object, mode) && !use.isOnlyPulledWith
      ? decideByStamp(object, family, use, { inputs })
      : decideStagedConfig(object, family, use, inputs);
  });
  return [...config, ...decideStagedImages(object, inputs)];
}

/** What would have moved is reported as blocked, and nothing is written. */
export function blocked(
  decisions: Decision[],
  { reason, message, fix }: Fault & { reason: string },
): Decision[] {
  return decisions.map((decision) => ({
    ...decision,
    ...(decision.state === 'behind' && { state: 'blocked', reason, message, fix }),
    target: undefined,
  }));
}

function leftAlone(object: KubeObject, mode: Mode, decisions: Decision[]): Binding {
  const fix = `set ${BIND} to reference or restart${mode.by === 'owner' ? ", or bind the owner's own field with templateRules" : ''}`;
  const missed = decisions.filter(moves).map(({ id }) => id);
  const problems: Problem[] = [];
  if (mode.by === 'fault')
    problems.push(problem(object, 'BadAnnotation', { message: mode.because, fix: mode.fix }));
  if (mode.by === 'owner' && missed.length > 0) {
    problems.push(
      problem(object, 'NotBound', {
        message: `does not follow ${missed.join(', ')}, since ${mode.because}`,
        fix,
      }),
    );
  }
  // Where the author or another tool chose the value, it is a pin and no fault.
  const chosen = decisions.map((decision): Decision =>
    decision.state === 'behind'
      ? { ...decision, state: 'pinned', reason: 'NotBound', message: mode.because, fix, target: undefined }
      : decision,
  );
  return {
    mode,
    decisions:
      problems.length > 0 ? blocked(decisions, { reason: 'NotBound', message: mode.because, fix }) : chosen,
    desired: object,
    problems,
  };
}

/**
 * Marks that must outlive a rewrite though nothing was decided about their source: a field still has the value
 * that we wrote, or may have, behind an annotation that cannot be read.
 */
function undecided(object: KubeObject, references: ObjectReferences, decisions: Decision[]): Decision[] {
  const values = [...references.names, ...imageReferences(object).map(({ value }) => value)];
  const keepAll = explicitRefsOf(object).faults.length > 0;
  return Object.entries(readStamp(object))
    .filter(
      ([id, value]) =>
        !decisions.some((decision) => decision.id === id) && (keepAll || values.includes(value)),
    )
    .map(([id, value]) => ({ id, value, fields: [], state: 'blocked', reason: 'Undecided' }));
}

function missingKeys(object: KubeObject, decisions: Decision[]): Problem[] {
  return decisions.flatMap(({ reason, message = '', fix }) =>
    reason === 'MissingKey' ? problem(object, reason, { message, fix }) : [],
  );
}

/** The plan for one object: the same for `bind`, `admit` and `status`. */
export function bindObject(object: KubeObject, inputs: BindingInputs, rollingAnyway = false): Binding {
  const mode = modeOf(object, inputs);
  const references = new ObjectReferences(object, inputs.templateRules);
  const { excess } = references;
  if (excess)
    return {
      mode,
      decisions: [],
      desired: object,
      problems: mode.name === 'off' ? [] : [problem(object, 'TooManyReferences', excess)],
    };
  const problems = [
    ...explicitRefsOf(object).faults.map((fault) => problem(object, 'BadAnnotation', fault)),
    ...reloaderFaults(object, inputs.compat).map((fault) => problem(object, 'NotHonoured', fault)),
  ];
  let decisions: Decision[];
  try {
    decisions = inGroups(object, decide(object, references, mode, inputs), inputs);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return {
      mode,
      decisions: [],
      desired: object,
      problems: [problem(object, 'BadAnnotation', error.fault)],
    };
  }
  const followed = decideFollowedImages(object, inputs);
  const pause = pauseOn(object);
  if (pause)
    return { mode, decisions: blocked([...decisions, ...followed], pause), desired: object, problems: [] };
  if (mode.name === 'off') {
    const left = leftAlone(object, mode, decisions);
    // A policy on the workload itself is followed even where another tool binds the rest.
    if (followed.every(({ state }) => state === 'current'))
      return { ...left, decisions: [...left.decisions, ...followed] };
    const desired = rewrite(notingUpdates(object, []), [
      ...followed,
      ...undecided(object, references, followed),
    ]);
    return { ...left, decisions: [...left.decisions, ...followed], desired };
  }
  decisions.push(...followed);
  problems.push(...missingKeys(object, decisions));
  const labels = { [RESTARTS]: restartsForPlainConfig(mode) && podTemplatePath(object) ? 'true' : undefined };
  return {
    mode,
    decisions,
    desired: withMetadata(
      rewrite(
        notingUpdates(object, []),
        [...decisions, ...undecided(object, references, decisions)],
        rollingAnyway,
        stillRead(references, mode),
      ),
      { labels },
    ),
    problems,
  };
}
