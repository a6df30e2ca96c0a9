import jsonPatch from 'fast-json-patch';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { annotation } from '../../kube/objects/metadata.ts';
import { isPlainObject, setAt, valueAt } from '../../kube/values/fields.ts';
import { InputError } from '../../kube/values/input-error.ts';
import { rewriteDocument, toYaml } from '../../kube/yaml/write.ts';
import type { TemplateRule } from '../../workloads/references/template-rules.ts';
import { KEEP_ORIGINAL } from '../input/annotations.ts';
import { requireExactNumbers } from '../input/manifest.ts';
import { documentsOf, objectsIn, readBundle, textOf, type ManifestText } from '../input/read.ts';
import { isKappConfig } from '../kapp/config.ts';
import { unboundImages } from './artifact-matcher.ts';
import { untypedArtifacts } from './object-artifacts.ts';
import { planAppVersions, type Naming, type Resolved } from './version-plan.ts';

export interface RenderOptions extends Naming {
  rules: readonly TemplateRule[];
  output: 'yaml' | 'json';
}

/** The author's own value with only what binding changed: no namespace, default or order of ours. */
function changed(written: unknown, before: KubeObject, after: KubeObject): object {
  const copy = structuredClone(written) as object;
  for (const operation of jsonPatch.compare(before, after)) {
    const path = operation.path.split('/').slice(1).map(jsonPatch.unescapePathComponent);
    const steps = path.reduce<(string | number)[]>(
      (at, step) => [...at, Array.isArray(valueAt(copy, at)) ? Number(step) : step],
      [],
    );
    setAt(copy, steps, 'value' in operation ? operation.value : undefined);
  }
  return copy;
}

/** The object itself, then the original that kapp keeps beside a version. */
function outputsOf(written: unknown, { manifest, plain, version }: Resolved): object[] {
  const objects = version
    ? [version, ...(annotation(plain, KEEP_ORIGINAL) === undefined ? [] : [plain])]
    : [plain];
  return objects.map((object) => changed(written, manifest.object, object));
}

/** Takes the document's objects off the front of `queue`. */
function renderDocument(
  value: unknown,
  queue: Resolved[],
): { desired: unknown; objects: object[]; whole: boolean } {
  const root = { document: structuredClone(value) };
  const objects: object[] = [];
  let whole = true;
  for (const item of objectsIn(value)) {
    const resolved = isKappConfig(item.value) ? undefined : queue.shift();
    const outputs = resolved ? outputsOf(item.value, resolved) : [];
    objects.push(...outputs);
    whole &&= outputs.length === 1;
    setAt(root, ['document', ...item.path], outputs[0]);
  }
  return { desired: root.document, objects, whole };
}

function withoutMarkers(text: string): string {
  return text
    .replace(/^(%.*|\.\.\.[ \t]*)\n/gm, '')
    .replace(/^((?:[ \t]*(?:#.*)?\n)*)---(?:[ \t]+|\n|$)/, '$1')
    .replace(/^\n+/, '');
}

/** What a deploy would apply, without a cluster and without the app's marks. YAML keeps its comments and order. */
export function render(
  sources: readonly ManifestText[],
  options: RenderOptions,
): { text: string; warnings: string[] } {
  const bundle = readBundle(sources);
  if (bundle.manifests.length === 0) throw new InputError('the manifests hold no objects');
  const manifests = bundle.manifests.map(({ object, origin }) => ({
    origin,
    object: { ...object, metadata: { namespace: options.namespace, ...object.metadata } },
  }));
  if (options.output === 'json') manifests.forEach(requireExactNumbers);
  const { resolved } = planAppVersions({ manifests, rules: [...options.rules, ...bundle.rules] }, options);
  const items: object[] = [];
  const texts: string[] = [];
  for (const source of sources) {
    const text = textOf(source);
    let start = 0;
    for (const document of documentsOf(source)) {
      const { desired, objects, whole } = renderDocument(document.value, resolved);
      const [from, end] = [start, document.tree.range[2]];
      start = end;
      items.push(...objects);
      if (options.output === 'json') continue;
      // kubectl would take a stream that starts with a brace for JSON, and it takes no bare list.
      const { contents } = document.tree;
      const keepsLayout =
        whole && isPlainObject(desired) && !(contents && 'flow' in contents && contents.flow);
      if (keepsLayout)
        texts.push(withoutMarkers(rewriteDocument(text.slice(from, end), from, document, desired)));
      else if (document.value === null) texts.push(withoutMarkers(text.slice(from, end)));
      else texts.push(...objects.map((object) => toYaml(object)));
    }
  }
  const documents = texts.filter((one) => one.trim()).map((one) => (one.endsWith('\n') ? one : `${one}\n`));
  const json = (): string => `${JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, undefined, 2)}\n`;
  return {
    text: options.output === 'json' ? json() : documents.join('---\n'),
    warnings: [
      ...bundle.warnings,
      ...untypedArtifacts(options.artifacts),
      ...manifests.flatMap((one) => unboundImages(one, options.artifacts)),
    ],
  };
}
