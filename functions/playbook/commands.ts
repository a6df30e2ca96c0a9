import pLimit, { type LimitFunction } from 'p-limit';
import { RECONCILE_REQUESTED } from '../../shared/events/event.ts';
import { keyOf } from '../../shared/kube/objects/key.ts';
import { InputError, parseInput } from '../../shared/kube/values/input-error.ts';
import { loadProject } from '../../shared/operators/ansible/project.ts';
import { findAnsible, locateScripts, missingAnsible } from '../../shared/operators/ansible/scripts.ts';
import { concurrencyOf, splitArguments, verbosityOf } from '../../shared/operators/ansible/sdk-options.ts';
import { requestSchema } from '../../shared/operators/owners/request.ts';
import type { Job } from '../../shared/operators/playbook/run-once.ts';
import { timeLimitWarning } from '../../shared/operators/playbook/time-limit.ts';
import { UserMetrics } from '../../shared/operators/proxy/user-metrics.ts';
import { loadWatches } from '../../shared/operators/watches/watches.ts';
import type { Log } from '../../shared/runtime/log.ts';
import type { Command, RippleFunction } from '../../shared/runtime/module.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';

type Entry = Omit<Job, 'key' | 'resource'> & { slots: LimitFunction };

/** Runs an owner's playbook or role on `reconcile.requested`. Fails at start if one of them does not exist. */
export function create(config: Config, log: Log): RippleFunction {
  const watches = loadWatches(config).watches.filter(({ sink }) => !sink);
  if (watches.length === 0) return { commands: [commandFor([])] };
  const shared = pLimit(config.playbookConcurrency);
  const setup = {
    project: loadProject(config),
    args: splitArguments(config.ansibleArgs),
    metrics: new UserMetrics(),
  };
  const entries = watches.map((watch): Entry => {
    const concurrency = concurrencyOf(watch, log);
    const slots = concurrency ? pLimit(concurrency) : shared;
    return {
      ...setup,
      watch,
      scripts: locateScripts(watch, config),
      verbosity: verbosityOf(watch, log),
      slots,
    };
  });
  if (!findAnsible(config)) log.warn(missingAnsible(config));
  const tooShort = timeLimitWarning(config);
  if (tooShort) log.warn(tooShort);
  return { commands: [commandFor(entries)], metrics: () => setup.metrics.page() };
}

function commandFor(entries: Entry[]): Command {
  return {
    accepts: ({ type }) => type === RECONCILE_REQUESTED,
    async run(context, event) {
      const { owner, cause, feedLearns } = parseInput(requestSchema, event.data, 'its data');
      const { apiVersion, kind, name } = owner;
      const entry = entries.find(({ watch }) => watch.apiVersion === apiVersion && watch.kind === kind);
      if (!entry) throw new InputError(`no watch gives ${kind} in ${apiVersion} a playbook or role`);
      const resource = await context.cluster.resolve({ apiVersion, kind });
      if (!resource)
        throw new InputError(`the cluster does not serve ${kind} in ${apiVersion}; install its CRD`);
      if (resource.namespaced && !owner.namespace)
        throw new InputError(`owner.namespace: is required for a ${kind}`);
      const key = keyOf(resource, { name, namespace: resource.namespaced ? owner.namespace : undefined });
      const { runForOwner } = await import('../../shared/operators/playbook/run-for-owner.ts');
      return runForOwner(context, { ...entry, key, resource, feedLearns }, cause, entry.slots);
    },
  };
}
