import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import * as z from 'zod';
import manifest from '../../package.json' with { type: 'json' };

/** All else is in the bundle. */
const FRAMEWORK = '@google-cloud/functions-framework';

const ranges = z.record(z.string(), z.string()).optional();
const lockSchema = z.object({
  packages: z.record(
    z.string(),
    z.looseObject({ dependencies: ranges, optionalDependencies: ranges, peerDependencies: ranges }),
  ),
});
type Packages = z.infer<typeof lockSchema>['packages'];

/** Where Node.js finds `name` from the package at `from`. */
function locate(packages: Packages, from: string, name: string): string | undefined {
  const path = `${from}${from && '/'}node_modules/${name}`;
  if (path in packages) return path;
  return from
    ? locate(packages, from.slice(0, Math.max(0, from.lastIndexOf('/node_modules/'))), name)
    : undefined;
}

/** The part of our lock file that the framework needs: the platform installs the versions that we test. */
function lockedForFramework(root: string): Packages {
  const { packages } = lockSchema.parse(JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8')));
  const needed: Packages = {};
  const add = (from: string, name: string): void => {
    const path = locate(packages, from, name);
    const entry = path && packages[path];
    if (!entry || path in needed) return;
    // Our package carries it, and the zip does not.
    needed[path] = { ...entry, inBundle: undefined };
    const wanted = { ...entry.dependencies, ...entry.optionalDependencies, ...entry.peerDependencies };
    for (const dependency of Object.keys(wanted)) add(path, dependency);
  };
  add('', FRAMEWORK);
  return needed;
}

/**
 * The source of every Cloud Run function: the built bundle, and a manifest with no script for the platform to
 * run. The same build gives the same bytes, so Terraform redeploys only when the code has changed.
 */
export function zipFunctions(root: string): Uint8Array {
  const { name, version, license, type, main } = manifest;
  const own = { name, version, license, dependencies: { [FRAMEWORK]: manifest.dependencies[FRAMEWORK] } };
  const lock = { name, version, lockfileVersion: 3, packages: { '': own, ...lockedForFramework(root) } };
  const bundles = readdirSync(join(root, 'dist/functions')).map((file) => `dist/functions/${file}`);
  const json = (value: object): Buffer => Buffer.from(JSON.stringify(value, null, 2));
  return zipSync(
    {
      'package.json': json({ ...own, private: true, type, main }),
      'package-lock.json': json(lock),
      ...Object.fromEntries(
        ['LICENSE', 'dist/functions.js', ...bundles.sort()].map((path) => [
          path,
          readFileSync(join(root, path)),
        ]),
      ),
    },
    // A zip holds local time, so this is the same in every time zone.
    { mtime: new Date(2000, 0, 1), os: 3, attrs: 0o100644 * 2 ** 16 },
  );
}
