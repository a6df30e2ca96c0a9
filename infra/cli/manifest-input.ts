import { randomUUID } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fetchSources } from '../../shared/deploy/input/fetch.ts';
import { documentsOf, type ManifestText } from '../../shared/deploy/input/read.ts';
import { inputArtifactsSchema } from '../../shared/deploy/render/object-artifacts.ts';
import type { Naming } from '../../shared/deploy/render/version-plan.ts';
import { InputError, parseInput } from '../../shared/kube/values/input-error.ts';
import { decodeText } from '../../shared/kube/values/text.ts';
import type { SpinnakerArtifact } from '../../shared/registries/spinnaker-artifact.ts';
import type { Config } from '../../shared/runtime/settings/config.ts';
import { readUserFile } from '../../shared/runtime/settings/load.ts';
import type { ManifestFlags } from './manifest-flags.ts';

export function readsStdin(flags: ManifestFlags): boolean {
  const paths = [flags.filename, flags.manifestArtifact, flags.artifacts, flags.requiredArtifacts].flat();
  const count = paths.filter((path) => path === '-').length;
  if (count > 1) throw new InputError('stdin (-) can be read only once; put the other input in a file');
  return count === 1;
}

async function readSource(path: string): Promise<ManifestText> {
  if (path === '-') return { name: 'stdin', text: decodeText(await buffer(process.stdin)) };
  return { name: path, text: readUserFile(path) };
}

/** As kubectl: a folder gives its .yaml, .yml and .json files by name, and links to folders are not followed. */
function filesIn(folder: string, recursive: boolean): string[] {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((one, other) =>
    one.name < other.name ? -1 : 1,
  );
  return entries.flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return recursive ? filesIn(path, recursive) : [];
    return /\.(ya?ml|json)$/.test(entry.name) ? path : [];
  });
}

function expand(path: string, recursive: boolean): string[] {
  if (path === '-' || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const files = filesIn(path, recursive);
  if (files.length > 0) return files;
  throw new InputError(
    `${path}: holds no .yaml, .yml or .json file${recursive ? '' : '; -R reads inner folders too'}`,
  );
}

async function readArtifacts(paths: string[] = []): Promise<SpinnakerArtifact[]> {
  const sources = await Promise.all(paths.map(readSource));
  return sources.flatMap((source) => {
    const documents = [...documentsOf(source)].filter(({ value }) => value !== null);
    // What a failed command leaves in a pipe or a file must not pass for "nothing to bind".
    if (documents.length === 0) throw new InputError(`${source.name}: is empty; for no artifacts, write []`);
    return documents.flatMap(({ value, origin }) => parseInput(inputArtifactsSchema, value, origin));
  });
}

/** The command acts for its user, so it fetches from wherever they say. */
export async function readSources(flags: ManifestFlags, config: Config): Promise<ManifestText[]> {
  const rules = { ...config, allowsOrigin: () => true, allowsBucket: () => true };
  const sources: ManifestText[] = [];
  for (const path of flags.filename ?? []) {
    const type = path.startsWith('gs://') ? 'gcs/object' : /^https?:\/\//.test(path) && 'http/file';
    if (type) sources.push(...(await fetchSources([], [{ type, reference: path }], rules)));
    else for (const file of expand(path, flags.recursive ?? false)) sources.push(await readSource(file));
  }
  return [...sources, ...(await fetchSources([], await readArtifacts(flags.manifestArtifact), rules))];
}

export async function readInputs(flags: ManifestFlags): Promise<Omit<Naming, 'namespace' | 'scheme'>> {
  return {
    id: randomUUID(),
    artifacts: await readArtifacts(flags.artifacts),
    requiredArtifacts: await readArtifacts(flags.requiredArtifacts),
    account: flags.account,
    imageMatch: flags.imageMatch,
  };
}
