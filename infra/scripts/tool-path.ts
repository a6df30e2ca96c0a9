// Prints the path of a development tool, installing it first if need be: tool-path.ts PROGRAM
import { ensureTools } from '../local/tools.ts';
import * as toolsets from '../local/toolsets.ts';

const program = process.argv[2] ?? '';
const all = Object.values(toolsets);
const toolset = all.find(({ programs }) => programs.includes(program));
if (!toolset) throw new Error(`name one of ${all.flatMap(({ programs }) => programs).join(', ')}`);
console.log((await ensureTools(toolset))(program));
