// Writes the zip that the Terraform module uploads: zip.ts [FILE]
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { zipFunctions } from './function-source.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));
const file = process.argv[2] ?? join(root, 'dist/functions.zip');
const zip = zipFunctions(root);
writeFileSync(file, zip);
// Not on stdout: `npm pack` runs this, and its callers read the tarball's name there.
console.error(`${file} (${Math.round(zip.length / 1024)} KiB)`);
