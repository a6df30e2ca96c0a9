// The package's `main`: what `functions-framework --target=NAME` and Cloud Run functions load.
import { parseArgs } from 'node:util';
import { InputError } from '../shared/objects/input-error.ts';
import { createRuntime } from '../shared/runtime/context.ts';
import { loadConfig } from '../shared/runtime/load-config.ts';
import { createLog } from '../shared/runtime/log.ts';
import { register } from '../shared/runtime/register.ts';
import { createFunctions, FUNCTION_NAMES, isFunctionName } from './catalog.ts';

const { values } = parseArgs({ options: { target: { type: 'string' } }, strict: false });
const target = String(values.target ?? process.env.FUNCTION_TARGET);

try {
  const runtime = createRuntime(loadConfig());
  const functions = await createFunctions(runtime, isFunctionName(target) ? [target] : FUNCTION_NAMES);
  for (const [name, definition] of functions) register(runtime, name, definition);
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  createLog({ logLevel: 'error', logFormat: 'auto' }).error(`cannot start: ${error.message}`);
  process.exit(2);
}
