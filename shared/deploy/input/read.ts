import { label } from '../../kube/objects/metadata.ts';
import { formatPath, isPlainObject, listAt, stringAt, type Path } from '../../kube/values/fields.ts';
import { cleanText, parseYaml, readDocuments, type YamlDocument } from '../../kube/yaml/read.ts';
import { addKappConfig, emptyKappConfig, isKappConfig, type KappConfig } from '../kapp/config.ts';
import { toManifest, type Manifest } from './manifest.ts';

/** The text of one file, stream or artifact. */
export interface ManifestText {
  name: string;
  text: string;
}

/** What a set of sources asks for. */
export interface Bundle extends KappConfig {
  manifests: Manifest[];
}

/** kubectl takes JSON objects one after another, as `jq` prints them. Each becomes a YAML document. */
function separateJson(text: string): string {
  if (!/^\s*\{\s*"/.test(text)) return text;
  const documents: string[] = [];
  let [start, depth, quoted] = [0, 0, false];
  for (const { 0: token, index } of text.matchAll(/\\.|"|\{|\}/g)) {
    if (token === '"') quoted = !quoted;
    else if (!quoted && token === '{') depth++;
    else if (!quoted && token === '}' && --depth === 0) {
      // Anything but another object is YAML, whose braces mean nothing here.
      if (
        !text
          .slice(index + 1)
          .trimStart()
          .startsWith('{')
      )
        break;
      documents.push(text.slice(start, index + 1));
      start = index + 1;
    }
  }
  return [...documents, text.slice(start)].join('\n--- ');
}

/** The text that the positions in `documentsOf` refer to. */
export function textOf(source: ManifestText): string {
  return separateJson(cleanText(source.text));
}

export function documentsOf(source: ManifestText): Generator<YamlDocument> {
  return readDocuments(textOf(source), source.name, 'last wins');
}

/** Each object of a document and where it is: lists, and lists of lists, are flattened. */
export function objectsIn(value: unknown, path: Path = []): { value: unknown; path: Path }[] {
  if (value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => objectsIn(item, [...path, index]));
  const kind = stringAt(value, ['kind']);
  if (!isPlainObject(value) || !kind?.endsWith('List') || !(kind === 'List' || 'items' in value))
    return [{ value, path }];
  if (!Array.isArray(value.items ?? [])) return [{ value, path }];
  // The items of a typed list, as the API server returns it, do not name their kind.
  const implied =
    kind === 'List' ? {} : { apiVersion: value.apiVersion, kind: kind.slice(0, -'List'.length) };
  return listAt(value, ['items']).flatMap((item, index) =>
    objectsIn(isPlainObject(item) ? { ...implied, ...item } : item, [...path, 'items', index]),
  );
}

function addObject(bundle: Bundle, value: unknown, origin: string): void {
  if (isKappConfig(value)) return addKappConfig(bundle, value, origin);
  const manifest = toManifest(value, origin);
  bundle.manifests.push(manifest);
  if (manifest.object.kind !== 'ConfigMap' || label(manifest.object, 'kapp.k14s.io/config') === undefined)
    return;
  const inner = `${origin}: data.config.yml`;
  addKappConfig(bundle, parseYaml(stringAt(value, ['data', 'config.yml']) ?? '', inner), inner);
}

/** Reads manifests as kubectl does. An error names the source, the document and the field. */
export function readBundle(sources: readonly ManifestText[]): Bundle {
  const bundle: Bundle = { manifests: [], ...emptyKappConfig() };
  for (const source of sources) {
    for (const document of documentsOf(source)) {
      for (const { value, path } of objectsIn(document.value))
        addObject(bundle, value, [document.origin, formatPath(path)].filter(Boolean).join(': '));
    }
  }
  return bundle;
}
