// Reloader's annotations, translated into our own rule for restarts. Nothing else knows their names.
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation } from '../kube/objects/metadata.ts';
import { CONFIG_MAPS, SECRETS } from '../kube/objects/resources.ts';
import { stringsAt } from '../kube/values/fields.ts';
import type { Fault } from '../kube/values/input-error.ts';
import { compileRegex } from '../kube/values/regex.ts';
import { parseFlag, parseList } from '../kube/values/text.ts';
import { podTemplatePath } from '../workloads/kinds.ts';

const DOMAIN = 'reloader.stakater.com';
const SWITCH =
  /^((configmap|secret)\.reloader\.stakater\.com\/(auto|reload)|reloader\.stakater\.com\/(auto|search))$/;
const LITERAL = /^[a-z0-9-]+$/;

/** For which ConfigMaps and Secrets a workload restarts, beyond those that are versioned. */
export interface RestartRule {
  /** Those of this kind that it names outright, and need not refer to. `more`: a pattern may match others. */
  named(kind: string): { names: string[]; more?: (name: string) => boolean };
  /** `named`: any change restarts. `referenced`: if the workload refers to it. `never`: opted out. */
  reach(config: KubeObject): 'named' | 'referenced' | 'never' | undefined;
  fault?: Fault;
}

/** The annotations on config that the rule reads. Copies inherit them. */
export function restartMarks(compat: readonly string[]): string[] {
  return compat.includes('reloader') ? [`${DOMAIN}/match`, `${DOMAIN}/ignore`] : [];
}

/** As in Reloader, the pod template's annotations count only when the workload has none of its own. */
function switchesOf(workload: KubeObject): Record<string, string> {
  const template = podTemplatePath(workload);
  if (!template) return {};
  const found = [[], template].map((at) =>
    Object.entries(stringsAt(workload, [...at, 'metadata', 'annotations'])).filter(([name]) =>
      SWITCH.test(name),
    ),
  );
  return Object.fromEntries(found.find((entries) => entries.length > 0) ?? []);
}

const matches = (pattern: string, name: string): boolean =>
  LITERAL.test(pattern) ? pattern === name : (compileRegex(pattern)?.matches(name) ?? false);

/** Undefined unless Reloader is honoured, and the workload has its annotations. */
export function restartRuleOf(workload: KubeObject, compat: readonly string[]): RestartRule | undefined {
  const switches = compat.includes('reloader') ? switchesOf(workload) : {};
  if (Object.keys(switches).length === 0) return undefined;
  const patternsFor = (kind: string): string[] =>
    parseList(switches[`${kind.toLowerCase()}.${DOMAIN}/reload`] ?? '');
  const isOn = (key: string): boolean => parseFlag(switches[key] ?? '') === true;
  const bad = [CONFIG_MAPS, SECRETS]
    .flatMap(({ kind }) => patternsFor(kind))
    .find((one) => !LITERAL.test(one) && !compileRegex(one));
  return {
    fault:
      bad === undefined
        ? undefined
        : {
            message: `Reloader's reload annotation has "${bad.slice(0, 60)}", which is not a regular expression`,
            fix: 'correct it',
          },
    named(kind) {
      const patterns = patternsFor(kind);
      const names = patterns.filter((pattern) => LITERAL.test(pattern));
      const more = (name: string): boolean => patterns.some((pattern) => matches(pattern, name));
      return { names, more: names.length < patterns.length ? more : undefined };
    },
    reach(config) {
      const [kind, { name }] = [config.kind.toLowerCase(), config.metadata];
      const isMarked = (key: string): boolean =>
        parseFlag(annotation(config, `${DOMAIN}/${key}`) ?? '') === true;
      const excluded = parseList(annotation(workload, `${kind}s.exclude.${DOMAIN}/reload`) ?? '');
      if (isMarked('ignore') || excluded.includes(name)) return 'never';
      if (patternsFor(kind).some((pattern) => matches(pattern, name))) return 'named';
      const searched = isOn(`${DOMAIN}/search`) && isMarked('match');
      if (searched || isOn(`${DOMAIN}/auto`) || isOn(`${kind}.${DOMAIN}/auto`)) return 'referenced';
      return parseFlag(switches[`${DOMAIN}/auto`] ?? '') === false ? 'never' : undefined;
    },
  };
}
