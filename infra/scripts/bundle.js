// Bundles the product into dist/. A few files to read instead of thousands is most of a fast cold start.
import { chmodSync, rmSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const clientNode = dirname(fileURLToPath(import.meta.resolve('@kubernetes/client-node')));
const FRAMEWORK = '@google-cloud/functions-framework';

/** We use client-node's KubeConfig alone. Its package does not say that it can be tree-shaken, so we do. */
const shakeClientNode = {
  name: 'shake-client-node',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\.?\/.*\.js$/ }, ({ path, importer, resolveDir }) =>
      importer.startsWith(clientNode) ? { path: join(resolveDir, path), sideEffects: false } : undefined,
    );
  },
};

/**
 * Leaves Node.js's modules and the framework out of the bundle; the framework's registry must exist only once.
 * They are required, since importing one as an ES module runs all its lazy getters.
 */
const requireExternals = {
  name: 'require-externals',
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^(node:|${FRAMEWORK}|[a-z_]+$)`) }, ({ path, kind }) => {
      if (!isBuiltin(path) && !path.startsWith(FRAMEWORK)) return undefined;
      return kind === 'require-call' ? { path, external: true } : { path, namespace: 'required' };
    });
    bundler.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

/** `plugins` come before our own; tests build mutants with them. */
export async function bundle(dist, plugins = []) {
  const common = {
    absWorkingDir: fileURLToPath(new URL('../..', import.meta.url)),
    outdir: dist,
    bundle: true,
    // What is imported on demand is a file of its own, and is read only then.
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    minifyWhitespace: true,
    minifySyntax: true,
    logLevel: 'warning',
    // client-node's node-fetch brings this stand-in for URL, which makes Node.js warn about punycode.
    alias: { 'whatwg-url': 'node:url' },
    plugins: [...plugins, shakeClientNode, requireExternals],
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
  };
  rmSync(dist, { recursive: true, force: true });
  await Promise.all([
    build({
      ...common,
      entryPoints: { functions: 'functions/index.ts' },
      chunkNames: 'functions/[name]-[hash]',
    }),
    build({
      ...common,
      entryPoints: { cli: 'infra/cli/main.ts', tour: 'infra/local/tour/main.ts' },
      chunkNames: 'chunks/[name]-[hash]',
    }),
  ]);
  chmodSync(join(dist, 'cli.js'), 0o755);
}
