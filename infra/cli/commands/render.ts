import type { Command } from 'commander';

// Not built yet.
export function addRender(program: Command): Command {
  return program;
}
