import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { tsImport } from 'tsx/esm/api';
import { bundleCommand, bundleFunctions } from './bundle.js';

const dist = fileURLToPath(new URL('../../dist', import.meta.url));
const { FUNCTION_NAMES, modulesOf } = await tsImport('../../functions/catalog.ts', import.meta.url);
// `ingest` asks every controller which events it wants, so it runs from the bundle that has them all.
const alone = FUNCTION_NAMES.filter((name) => name !== 'ingest');
const functions = Object.fromEntries(
  alone.map((name) => [name, modulesOf(name).map((module) => module.name)]),
);

rmSync(dist, { recursive: true, force: true });
await Promise.all([bundleCommand(dist), bundleFunctions(dist, functions)]);
