import pLimit from 'p-limit';
import { InputError } from '../../../shared/objects/input-error.ts';
import { sameResource, type Key } from '../../../shared/objects/key.ts';
import type { KubeObject } from '../../../shared/objects/kube-object.ts';
import { isPaused } from '../../../shared/objects/metadata.ts';
import { SECRETS } from '../../../shared/objects/resources.ts';
import { describeWrite } from '../../../shared/objects/write.ts';
import type { Agenda } from '../../../shared/replication/agenda.ts';
import { pulling, pushing } from '../../../shared/replication/concerns.ts';
import { CLUSTER_HOME } from '../../../shared/replication/marks.ts';
import type { ObservedPush } from '../../../shared/replication/observation.ts';
import type { ObservedPull } from '../../../shared/replication/pull-plan.ts';
import type { Standing } from '../../../shared/replication/standing.ts';
import { standingsOf } from '../../../shared/replication/standings-plan.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { progress } from '../terminal.ts';
import { blockedBy, CURRENT, pausedVerdict, type Forest, type Verdict } from './tree.ts';

const kindOf = (key: Key): string => (sameResource(key, SECRETS) ? 'Secret' : 'ConfigMap');

export function goneVerdict(name: string): Verdict {
  return { state: 'blocked', reason: 'it is gone', fix: `create ${name} again` };
}

export function pausedAt({ kind, metadata }: KubeObject): Verdict {
  return pausedVerdict({ kind, ...metadata });
}

function copyVerdict({ reason, message }: Standing, paused: boolean): Verdict {
  if (reason === 'InSync') return CURRENT;
  if (reason !== 'Outdated' && reason !== 'Withdrawn') return blockedBy(message);
  const why = reason === 'Withdrawn' ? `it is due to go: ${message}` : message;
  return paused
    ? { state: 'blocked', reason: `${why}, and its source is paused` }
    : { state: 'behind', reason: why };
}

function sourceVerdict({ key, source, paused }: ObservedPush): Verdict {
  if (!source) return goneVerdict(key.name);
  if (!paused) return CURRENT;
  return isPaused(source)
    ? pausedAt(source)
    : pausedVerdict({ kind: 'Namespace', name: key.namespace ?? '' });
}

function addPush(forest: Forest, observed: ObservedPush): void {
  const { key, rule, paused } = observed;
  const fault = pushing.plan(observed, []).problems.find(({ reason }) => reason === 'InvalidReplication');
  const standings = fault ? [] : standingsOf(observed);
  if (!rule && !fault && standings.length === 0) return;
  const kind = kindOf(key);
  const source = forest.add(
    { ...key, kind: key.namespace === undefined ? CLUSTER_HOME : kind },
    fault ? blockedBy(fault.message) : sourceVerdict(observed),
  );
  for (const standing of standings) {
    const { namespace, write } = standing;
    const copy = forest.addCopy(source, { kind, namespace, name: key.name }, copyVerdict(standing, paused));
    copy.due = write && describeWrite(write);
  }
}

function addPull(forest: Forest, observed: ObservedPull): void {
  const { key, object, wish, namespace, source, sourceNamespace } = observed;
  if (!object || !wish) return;
  const identity = { kind: kindOf(key), namespace: key.namespace, name: key.name };
  const { writes, problems } = pulling.plan(observed, []);
  const paused = [object, namespace, source, sourceNamespace].find(isPaused);
  const obstacle = problems[0] ? blockedBy(problems[0].message) : paused && pausedAt(paused);
  if (obstacle || wish instanceof InputError) return void forest.add(identity, obstacle, 'copy');
  const verdict: Verdict = writes[0] ? { state: 'behind', reason: 'it is due to be filled' } : CURRENT;
  const copy = forest.addCopy(forest.add({ ...wish, kind: identity.kind }), identity, verdict);
  copy.due = writes[0] && describeWrite(writes[0]);
}

/** Adds each source on the agenda, with its copies. */
export async function addCopies(context: Context, forest: Forest, { pushes, pulls }: Agenda): Promise<void> {
  const limit = pLimit(context.config.concurrency);
  const done = progress('Reading sources', pushes.length + pulls.length);
  await limit.map(pushes, async (push) => {
    addPush(forest, await pushing.observe(context, push));
    done();
  });
  await limit.map(pulls, async (key) => {
    addPull(forest, await pulling.observe(context, key));
    done();
  });
}
