import type { Command } from 'commander';

// Not built yet.
export function addSweep(program: Command): Command {
  return program;
}
