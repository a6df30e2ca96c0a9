// Bundles the product into dist/. A few files to read instead of thousands is most of a fast cold start.
import { chmodSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const CLIENT_NODE = '@kubernetes/client-node';
const clientNode = dirname(fileURLToPath(import.meta.resolve(CLIENT_NODE)));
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

/** Large, and of no use to most starts. client-node is needless on Cloud Run, and imports the last four for rare kubeconfigs. */
const ON_DEMAND = [
  ...['cloudevents', 'croner', 'google-auth-library', 'prom-client', 're2js', 'undici', 'yaml'],
  ...[CLIENT_NODE, 'jsonpath-plus', 'node-fetch', 'openid-client', 'socks-proxy-agent'],
];

const exportsOf = async (library) =>
  library === CLIENT_NODE
    ? ['KubeConfig']
    : Object.keys(await import(library)).filter((name) => /^[a-z]\w*$/i.test(name));

/** Each of those is a file in `folder`, which is read when one of its exports is first used. */
const loadOnDemand = (folder) => ({
  name: 'load-on-demand',
  setup(bundler) {
    const namespace = 'on-demand';
    bundler.onResolve({ filter: /./, namespace }, ({ path }) => ({ path, external: true }));
    bundler.onResolve({ filter: new RegExp(`^(${ON_DEMAND.join('|')})$`) }, ({ path, importer }) =>
      importer === '<stdin>' ? undefined : { path, namespace },
    );
    bundler.onLoad({ filter: /./, namespace }, async ({ path }) => {
      const file = `${folder}/${basename(path)}.cjs`;
      const getters = (await exportsOf(path)).map(
        (name) => `get ${name}() { return require('${file}').${name} }`,
      );
      return { contents: `module.exports = { ${getters.join()} };` };
    });
  },
});

/** Leaves out what the other modules import on demand, which is nearly all of their code. */
const onlyModules = (names) => ({
  name: 'only-modules',
  setup(bundler) {
    bundler.onResolve({ filter: /\.ts$/ }, ({ path, importer, kind }) => {
      const [, module] = /functions[\\/](\w+)[\\/]index\.ts$/.exec(importer) ?? [];
      return kind === 'dynamic-import' && module && !names.includes(module)
        ? { path, external: true }
        : undefined;
    });
  },
});

const COMMON = {
  absWorkingDir: ROOT,
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  minifyWhitespace: true,
  minifySyntax: true,
  logLevel: 'warning',
  // client-node's node-fetch brings this stand-in for URL, which makes Node.js warn about punycode.
  alias: { 'whatwg-url': 'node:url' },
};

const buildOurs = (options, plugins = []) =>
  build({
    ...COMMON,
    format: 'esm',
    plugins: [...plugins, shakeClientNode, requireExternals],
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
    ...options,
  });

function buildLibrary(library, folder) {
  const isShaken = library === CLIENT_NODE;
  const contents = isShaken
    ? `export { KubeConfig } from '${library}';`
    : `module.exports = require('${library}');`;
  return build({
    ...COMMON,
    format: 'cjs',
    stdin: { contents, resolveDir: ROOT },
    outfile: join(folder, `${basename(library)}.cjs`),
    plugins: isShaken ? [loadOnDemand('.'), shakeClientNode] : [],
  });
}

/** One file for each of `functions`, which maps a name to its modules, and one with all modules. */
export async function bundleFunctions(dist, functions) {
  const folder = join(dist, 'functions');
  const entryPoints = ['functions/index.ts'];
  await Promise.all([
    buildOurs({ entryPoints: ['functions/start.ts'], outfile: join(folder, 'start.mjs') }),
    buildOurs({ entryPoints, outfile: join(dist, 'functions.js') }, [loadOnDemand('./functions')]),
    ...Object.entries(functions).map(([name, modules]) =>
      buildOurs({ entryPoints, outfile: join(folder, `${name}.js`) }, [
        onlyModules(modules),
        loadOnDemand('.'),
      ]),
    ),
    ...ON_DEMAND.map((library) => buildLibrary(library, folder)),
  ]);
}

/** `plugins` come before our own; tests build mutants with them. */
export async function bundleCommand(dist, plugins = []) {
  const entryPoints = { cli: 'infra/cli/main.ts', tour: 'infra/local/tour/main.ts' };
  // What is imported on demand is a file of its own, and is read only then.
  await buildOurs(
    { entryPoints, outdir: dist, splitting: true, chunkNames: 'chunks/[name]-[hash]' },
    plugins,
  );
  chmodSync(join(dist, 'cli.js'), 0o755);
}
