import { lstat, mkdir, mkdtemp, readdir, rm, rmdir, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatKey, formatResource, keyOf, type Key } from '../../kube/objects/key.ts';
import type { ApiResource } from '../../kube/objects/resources.ts';
import type { Context } from '../../runtime/context.ts';
import type { Config } from '../../runtime/settings/config.ts';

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

const pruneTimes = (): Map<string, number> => new Map();

/** Removes the runs of this kind's deleted owners, `grace` after their last. It looks no more often than that. */
export async function pruneArtifacts(
  { config, cluster, member }: Context,
  resource: ApiResource,
): Promise<void> {
  const prunedAt = member.cache(pruneTimes);
  const root = config.playbookArtifacts ?? (await defaultRoot());
  const home = join(root, formatResource(resource));
  const before = Date.now() - config.grace;
  if ((prunedAt.get(home) ?? 0) > before) return;
  prunedAt.set(home, Date.now());
  const owners = await cluster.listMetadata(resource);
  const kept = new Set(owners.map(({ metadata }) => join(root, formatKey(keyOf(resource, metadata)))));
  const inside = async (folder: string): Promise<string[]> =>
    (await readdir(folder, { withFileTypes: true }))
      .filter((one) => one.isDirectory())
      .map(({ name }) => join(folder, name));
  for (const parent of resource.namespaced ? await inside(home) : [home]) {
    for (const folder of await inside(parent))
      if (!kept.has(folder) && (await lstat(folder)).mtimeMs < before)
        await rm(folder, { recursive: true, force: true });
    // Fails, as it should, while other owners are left.
    await rmdir(parent).catch(() => undefined);
  }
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
