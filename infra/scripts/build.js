// Bundles the product into dist/. One file to read instead of thousands is most of a fast cold start.
import { chmodSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('../..', import.meta.url));

const clientNode = dirname(fileURLToPath(import.meta.resolve('@kubernetes/client-node')));

/** We use client-node's KubeConfig alone. Its index files would bring in every generated API with it. */
const kubeConfigOnly = {
  name: 'kube-config-only',
  setup(bundler) {
    bundler.onLoad({ filter: /client-node.dist.(gen.)?index\.js$/ }, ({ path }) => ({
      contents:
        dirname(path) === clientNode
          ? "export * from './config.js';"
          : "export * from './configuration.js'; export * from './servers.js';",
    }));
  },
};

const options = {
  absWorkingDir: root,
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  minifyWhitespace: true,
  minifySyntax: true,
  logLevel: 'warning',
  // The framework keeps its registry in module state: there must be one copy of it.
  external: ['@google-cloud/functions-framework'],
  plugins: [kubeConfigOnly],
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
};

rmSync(join(root, 'dist'), { recursive: true, force: true });
await Promise.all([
  build({
    ...options,
    entryPoints: { functions: 'functions/index.ts' },
    chunkNames: 'functions/[name]-[hash]',
  }),
  build({
    ...options,
    entryPoints: { cli: 'infra/cli/main.ts', tour: 'infra/local/tour/main.ts' },
    chunkNames: 'cli/[name]-[hash]',
  }),
]);
chmodSync(join(root, 'dist/cli.js'), 0o755);
