import type { NameTest, RegexEngine } from '../kube/objects/name-patterns.ts';
import { globMatcher } from '../kube/values/globs.ts';
import { listSetting, textSetting } from '../kube/values/setting.ts';
import type { Config, Settings } from '../runtime/settings/config.ts';

export const replicationSettings = {
  trustedSources: listSetting(textSetting)
    .default([])
    .describe('Globs of the namespaces whose sources every namespace accepts copies from.'),
};

export type Compat = Config['compat'];

/** What the operator's config means for replication. */
export interface Policy {
  compat: Compat;
  graceMs: number;
  /** Whether every namespace accepts copies from this one. */
  trusts: NameTest;
  regex: RegexEngine;
}

export function honoursPeers(compat: Compat): boolean {
  return compat.includes('reflector') || compat.includes('replicator');
}

async function loadRegexEngine(): Promise<RegexEngine> {
  const { RE2JS } = await import('re2js');
  return (pattern) => {
    const compiled = RE2JS.compile(pattern);
    return { test: (name) => compiled.matcher(name).find(), size: compiled.programSize() };
  };
}

function noRegexEngine(): never {
  throw new Error('only the annotations of other tools hold regexes');
}

/** The regex engine is loaded only where another tool's annotations count. */
export async function loadPolicy(
  config: Pick<Config, 'compat' | 'grace' | 'trustedSources'>,
): Promise<Policy> {
  const { compat, grace, trustedSources } = config;
  return {
    compat,
    graceMs: grace,
    trusts: globMatcher(trustedSources),
    regex: honoursPeers(compat) ? await loadRegexEngine() : noRegexEngine,
  };
}

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof replicationSettings> {}
}
