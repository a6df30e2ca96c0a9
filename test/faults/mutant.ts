import { cpSync, symlinkSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { bundleCommand } from '../../infra/scripts/bundle.js';
import { ROOT, scratchFolder } from '../support/commands.ts';

/** Builds the product with `mutants/NAME.ts` in the place of each source file, and returns the path of its command. */
export async function mutant(mutations) {
  const root = scratchFolder();
  cpSync(join(ROOT, 'package.json'), join(root, 'package.json'));
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  const pathOf = (name) => join(ROOT, 'test/faults/mutants', `${name}.ts`);
  const unused = new Set(Object.keys(mutations));
  const setup = (bundler) =>
    bundler.onResolve({ filter: /\.ts$/ }, ({ path: imported, resolveDir, importer }) => {
      const file = relative(ROOT, resolve(resolveDir, imported));
      if (!mutations[file] || importer === pathOf(mutations[file])) return undefined;
      unused.delete(file);
      return { path: pathOf(mutations[file]) };
    });
  await bundleCommand(join(root, 'dist'), [{ name: 'mutant', setup }]);
  if (unused.size > 0) throw new Error(`nothing imports ${[...unused]}`);
  return join(root, 'dist/cli.js');
}
