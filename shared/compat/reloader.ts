// Reloader's annotations, translated into our own rule for restarts. Nothing else knows their names.
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation } from '../kube/objects/metadata.ts';
import { CONFIG_MAPS, JOBS, SECRETS } from '../kube/objects/resources.ts';
import { stringsAt } from '../kube/values/fields.ts';
import type { Fault } from '../kube/values/input-error.ts';
import { compileRegex } from '../kube/values/regex.ts';
import { parseList } from '../kube/values/text.ts';
import { podTemplatePath } from '../workloads/kinds.ts';

const DOMAIN = 'reloader.stakater.com';
const LITERAL = /^[a-z0-9-]+$/;
/** As Go reads a boolean. */
const [ON, OFF] = [/^(1|t|T|true|True|TRUE)$/, /^(0|f|F|false|False|FALSE)$/];

/** What Reloader has and we lack, and what to do instead. */
const NOT_READ: [RegExp, string][] = [
  [
    /^deployment\.reloader\.stakater\.com\/pause-period$/,
    'the setting settle makes close changes one restart',
  ],
  [
    /^reloader\.stakater\.com\/rollout-strategy$/,
    'a restart changes the pod template, so a Rollout goes through its steps',
  ],
  [
    /^secretproviderclass(es\.exclude)?\.reloader\.stakater\.com\//,
    'have the class sync to a Secret, and name that',
  ],
];

/** For which ConfigMaps and Secrets a workload restarts, beyond those that are versioned. */
export interface RestartRule {
  /** Those of this kind that it names outright, and need not refer to. `more`: a pattern may match others. */
  named(kind: string): { names: string[]; more?: (name: string) => boolean };
  /** `named`: any change restarts. `referenced`: if the workload refers to it. `never`: opted out. */
  reach(config: KubeObject): 'named' | 'referenced' | 'never' | undefined;
}

/** The annotations on config that the rule reads. Copies inherit them. */
export function restartMarks(compat: readonly string[]): string[] {
  return compat.includes('reloader') ? [`${DOMAIN}/match`, `${DOMAIN}/ignore`] : [];
}

const switchesFor = (kind: string): string[] => [
  `${kind.toLowerCase()}.${DOMAIN}/reload`,
  `${kind.toLowerCase()}.${DOMAIN}/auto`,
  `${DOMAIN}/auto`,
  `${DOMAIN}/search`,
];

/** As in Reloader, the pod template's annotations count for a kind only when the workload has none for that kind. */
function switchesOf(places: Record<string, string>[], kind: string): Record<string, string> | undefined {
  return places.find((annotations) => switchesFor(kind).some((name) => name in annotations));
}

/** Anchored without a group, as Reloader does it: `a|b` starts with a or ends with b. */
const matches = (pattern: string, name: string): boolean =>
  LITERAL.test(pattern) ? pattern === name : (compileRegex(`^${pattern}$`)?.matcher(name).find() ?? false);

function differencesIn(workload: KubeObject, places: Record<string, string>[], patterns: string[]): Fault[] {
  if (workload.kind === JOBS.kind)
    return [
      {
        message:
          'Reloader would delete this Job and run it again when its config changes, and kube-ripple does not',
        fix: 'run it again yourself, or make it a CronJob',
      },
    ];
  const unread = places
    .flatMap(Object.keys)
    .flatMap((name) =>
      NOT_READ.flatMap(([key, fix]) => (key.test(name) ? { message: `${name} is not honoured`, fix } : [])),
    );
  const bad = patterns
    .filter((one) => !LITERAL.test(one) && !compileRegex(one))
    .map((one) => ({
      message: `Reloader's reload annotation has "${one.slice(0, 60)}", which is not a regular expression`,
      fix: 'correct it',
    }));
  return [...unread, ...bad].slice(0, 5);
}

function annotationsOf(workload: KubeObject, compat: readonly string[]): Record<string, string>[] {
  const template = compat.includes('reloader') ? podTemplatePath(workload) : undefined;
  return template ? [[], template].map((at) => stringsAt(workload, [...at, 'metadata', 'annotations'])) : [];
}

const patternsIn = (places: Record<string, string>[], kind: string): string[] =>
  parseList(switchesOf(places, kind)?.[`${kind.toLowerCase()}.${DOMAIN}/reload`] ?? '');

/** Where we cannot do as Reloader's annotations on this workload say. The rest of them still count. */
export function reloaderFaults(workload: KubeObject, compat: readonly string[]): Fault[] {
  const places = annotationsOf(workload, compat);
  if (!places.flatMap(Object.keys).some((name) => name.includes(`${DOMAIN}/`))) return [];
  return differencesIn(
    workload,
    places,
    [CONFIG_MAPS, SECRETS].flatMap(({ kind }) => patternsIn(places, kind)),
  );
}

/** Undefined unless Reloader is honoured, and the workload has its annotations. */
export function restartRuleOf(workload: KubeObject, compat: readonly string[]): RestartRule | undefined {
  const places = annotationsOf(workload, compat);
  if (![CONFIG_MAPS, SECRETS].some(({ kind }) => switchesOf(places, kind))) return undefined;
  return {
    named(kind) {
      const patterns = patternsIn(places, kind);
      const names = patterns.filter((pattern) => LITERAL.test(pattern));
      const more = (name: string): boolean => patterns.some((pattern) => matches(pattern, name));
      return { names, more: names.length < patterns.length ? more : undefined };
    },
    reach(config) {
      const [kind, { name }] = [config.kind.toLowerCase(), config.metadata];
      const said = (key: string): string => switchesOf(places, kind)?.[key]?.trim() ?? '';
      const isMarked = (key: string): boolean => annotation(config, `${DOMAIN}/${key}`) === 'true';
      const excluded = parseList(annotation(workload, `${kind}s.exclude.${DOMAIN}/reload`) ?? '');
      if (isMarked('ignore') || excluded.includes(name)) return 'never';
      if (patternsIn(places, kind).some((pattern) => matches(pattern, name))) return 'named';
      const searched = said(`${DOMAIN}/search`) === 'true' && isMarked('match');
      if (searched || ON.test(said(`${DOMAIN}/auto`)) || ON.test(said(`${kind}.${DOMAIN}/auto`)))
        return 'referenced';
      return OFF.test(said(`${DOMAIN}/auto`)) ? 'never' : undefined;
    },
  };
}
