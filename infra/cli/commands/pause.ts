import type { Command } from 'commander';

// Not built yet.
export function addPause(program: Command): Command {
  return program;
}
