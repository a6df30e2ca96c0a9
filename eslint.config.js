import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import importX from 'eslint-plugin-import-x';
import typescript from 'typescript-eslint';

const clientNode = {
  name: '@kubernetes/client-node',
  allowImportNames: ['KubeConfig'],
  message: 'Its serializer, YAML loaders and typed APIs corrupt objects. Use shared/kube/client.',
};
const outerLayers = { regex: '^(\\.\\./)+(functions|infra)/', message: 'Depend inwards only.' };
const siblingFunction = { regex: '^\\.\\./[^./]+/', message: 'No function imports another.' };
const inputOutput = {
  regex: '^node:(?!crypto$|util$)|/client/|/runtime/(?!plan|stops/stop-plan)',
  allowTypeImports: true,
  message: 'Objects and plans do no I/O.',
};
const nodeGlobals = Object.fromEntries(Object.getOwnPropertyNames(globalThis).map((name) => [name, false]));
const forbid = (...patterns) => ({
  '@typescript-eslint/no-restricted-imports': ['error', { paths: [clientNode], patterns }],
});

/** A folder may import only those before it, so folders form no cycle. One that is not listed may not be imported. */
const LAYERS = [
  'shared/kube/values',
  'shared/kube/objects',
  'shared/kube/yaml',
  'shared/outbound',
  'shared/kube/client',
  'shared/events',
  'shared/runtime',
  'shared/members',
  'shared/workloads',
  'shared/registries',
  'shared/sources',
  'shared/compat',
  'shared/copies',
  'shared/binding',
  'shared/fleet',
  'shared/rollouts',
  'shared/deploy',
  'shared/operators',
  'shared/reporting',
  'functions',
  'infra/forwarder',
  'infra/server',
  'infra/cli',
  'infra/local',
  'infra/scripts',
];
const zones = LAYERS.map((target, index) => ({
  target,
  from: '.',
  except: ['node_modules', 'package.json', ...LAYERS.slice(0, index + 1)],
  message: 'Folders form no cycle: see LAYERS in eslint.config.js.',
}));

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  typescript.configs.recommended,
  // No type checker reads tests and scripts, so this is what finds a name that does not exist.
  { languageOptions: { globals: nodeGlobals }, rules: { 'no-undef': 'error', ...forbid() } },
  {
    files: ['{functions,shared,infra,examples}/**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'import-x': importX },
    settings: { 'import-x/extensions': ['.ts'] },
    rules: {
      complexity: ['error', { max: 15, variant: 'modified' }],
      'max-depth': ['error', 3],
      'max-params': ['error', 4],
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
      // That is how each concern adds its settings to `Config`.
      '@typescript-eslint/no-empty-object-type': ['error', { allowInterfaces: 'with-single-extends' }],
      'import-x/no-restricted-paths': ['error', { zones }],
      'no-restricted-syntax': [
        'error',
        {
          selector: "ImportDeclaration[source.value='zod'] > ImportSpecifier[imported.name='z']",
          message: 'Write `import * as z`, or every function loads all of zod.',
        },
      ],
    },
  },
  { files: ['shared/**'], rules: forbid(outerLayers) },
  { files: ['functions/*/*'], rules: forbid(outerLayers, siblingFunction) },
  {
    files: ['shared/kube/{values,objects}/**', 'shared/**/{plans,decisions}/**', 'shared/**/*plan.ts'],
    rules: forbid(outerLayers, inputOutput),
  },
);
