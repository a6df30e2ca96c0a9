// The package's `main`. It is built as .mjs, which spares the framework its search for a package.json.
import { existsSync } from 'node:fs';
import { TARGET } from './target.ts';

const ownBundle = new URL(`./${TARGET}.js`, import.meta.url);
await import(existsSync(ownBundle) ? ownBundle.href : new URL('../functions.js', import.meta.url).href);
