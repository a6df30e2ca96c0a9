import { keyOf } from '../../../shared/objects/key.ts';
import type { KubeObject } from '../../../shared/objects/kube-object.ts';
import { isPaused } from '../../../shared/objects/metadata.ts';
import { configResources } from '../../../shared/objects/resources.ts';
import { describeWrite } from '../../../shared/objects/write.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { currentVersion, heldAt, wantedVersion } from '../../../shared/versioning/family.ts';
import { readFamily } from '../../../shared/versioning/observe.ts';
import { nextName, planCurrent, planVersions, type ObservedFamily } from '../../../shared/versioning/plan.ts';
import { asksForVersions, schemeOf } from '../../../shared/versioning/source.ts';
import { pausedAt } from './copies.ts';
import { blockedBy, CURRENT, type Forest, type Verdict } from './tree.ts';

function sourceVerdict(observed: ObservedFamily, source: KubeObject): Verdict {
  const paused = [source, observed.namespace].find(isPaused);
  if (paused) return pausedAt(paused);
  const [problem] = planVersions(observed).problems;
  if (problem) return blockedBy(problem.message);
  const held = heldAt(observed);
  if (!held) return CURRENT;
  return { state: 'held', reason: `it was rolled back to ${held}`, fix: pausedAt(source).fix };
}

function versionVerdict(observed: ObservedFamily, source: Verdict): Verdict {
  if (currentVersion(observed)) return heldAt(observed) ? { state: 'held' } : CURRENT;
  const reason = wantedVersion(observed)
    ? 'it is not marked as the current one yet'
    : 'it has not been made yet';
  return {
    state: source.state === 'blocked' && planCurrent(observed).length === 0 ? 'blocked' : 'behind',
    reason,
  };
}

function addFamily(forest: Forest, observed: ObservedFamily): void {
  const { source, key } = observed;
  if (!source) return;
  const verdict = sourceVerdict(observed, source);
  const link = forest.add({ ...key, kind: source.kind }, verdict);
  const scheme = schemeOf(source);
  if (!scheme) return;
  const [write] = planCurrent(observed);
  link.children.push({
    role: 'version',
    kind: source.kind,
    namespace: key.namespace,
    name: wantedVersion(observed)?.name ?? heldAt(observed) ?? nextName(observed, scheme),
    ...versionVerdict(observed, verdict),
    due: write && describeWrite(write),
    children: [],
  });
}

/** Adds each versioned source of the namespace, with the version that it has or is due to get. */
export async function addVersions(
  { cluster, config }: Context,
  forest: Forest,
  namespace: KubeObject,
): Promise<void> {
  const facts = { namespace, taken: [], now: Date.now(), graceMs: config.grace };
  for (const resource of configResources(config)) {
    const all = await cluster.listMetadata(resource, { namespace: namespace.metadata.name });
    const keys = all.filter(asksForVersions).map(({ metadata }) => keyOf(resource, metadata));
    for (const family of await Promise.all(keys.map((key) => readFamily(cluster, key))))
      addFamily(forest, { ...family, ...facts });
  }
}
