import type { KubeObject } from '../kube/objects/kube-object.ts';
import { annotation, parseFlag, parseList } from '../kube/objects/metadata.ts';
import { stringsAt } from '../kube/values/fields.ts';
import { podTemplatePath } from '../workloads/kinds.ts';

const DOMAIN = 'reloader.stakater.com';
const SWITCH =
  /^((configmap|secret)\.reloader\.stakater\.com\/(auto|reload)|reloader\.stakater\.com\/(auto|search))$/;

/** Tests a name against a regex in linear time. Throws on a pattern that it cannot read. */
export type PatternTest = (pattern: string, name: string) => boolean;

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

export function usesReloader(workload: KubeObject): boolean {
  return Object.keys(switchesOf(workload)).length > 0;
}

/** The regexes that name config of this kind, which the workload need not refer to. */
export function reloadPatterns(workload: KubeObject, kind: string): string[] {
  return parseList(switchesOf(workload)[`${kind.toLowerCase()}.${DOMAIN}/reload`] ?? '');
}

/** `named`: any change restarts. `referenced`: if the workload refers to it. `never`: opted out. */
export function reloadRule(
  workload: KubeObject,
  config: KubeObject,
  test: PatternTest,
): 'named' | 'referenced' | 'never' | undefined {
  const kind = config.kind.toLowerCase();
  const { name } = config.metadata;
  const switches = switchesOf(workload);
  const isOn = (key: string): boolean => parseFlag(switches[key] ?? '') === true;
  const isMarked = (key: string): boolean => parseFlag(annotation(config, `${DOMAIN}/${key}`) ?? '') === true;
  const excluded = parseList(annotation(workload, `${kind}s.exclude.${DOMAIN}/reload`) ?? '');
  if (isMarked('ignore') || excluded.includes(name)) return 'never';
  if (reloadPatterns(workload, kind).some((pattern) => test(pattern, name))) return 'named';
  const searched = isOn(`${DOMAIN}/search`) && isMarked('match');
  if (searched || isOn(`${DOMAIN}/auto`) || isOn(`${kind}.${DOMAIN}/auto`)) return 'referenced';
  return parseFlag(switches[`${DOMAIN}/auto`] ?? '') === false ? 'never' : undefined;
}
