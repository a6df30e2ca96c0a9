import { lstat, mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatKey, type Key } from '../../shared/objects/key.ts';
import type { Config } from '../../shared/runtime/config.ts';

/** Anyone can make a folder of this name in the temporary folder, so it must prove to be ours. */
async function defaultRoot(): Promise<string> {
  const user = process.getuid?.() ?? 0;
  const root = join(tmpdir(), `kube-ripple-runs-${user}`);
  await mkdir(root, { recursive: true, mode: 0o700 });
  const found = await lstat(root);
  if (!found.isDirectory() || found.uid !== user)
    throw new Error(`${root} is not ours; set playbookArtifacts`);
  return root;
}

/** Stores the files of one run, and removes all but the owner's newest `limit` runs. */
export async function keepArtifacts(
  { playbookArtifacts }: Pick<Config, 'playbookArtifacts'>,
  owner: Key,
  files: Record<string, string>,
  limit: number,
): Promise<void> {
  const home = join(playbookArtifacts ?? (await defaultRoot()), formatKey(owner));
  await mkdir(home, { recursive: true, mode: 0o700 });
  const folder = await mkdtemp(join(home, `${new Date().toISOString().replace(/[-:]/g, '')}-`));
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  const runs = (await readdir(home)).filter((name) => /^\d{8}T/.test(name)).sort();
  for (const old of runs.slice(0, -limit)) await rm(join(home, old), { recursive: true, force: true });
}
