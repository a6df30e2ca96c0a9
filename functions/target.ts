import { parseArgs } from 'node:util';

const { values } = parseArgs({ options: { target: { type: 'string' } }, strict: false });

/** The function that the framework was asked to serve. */
export const TARGET = String(values.target ?? process.env.FUNCTION_TARGET);
