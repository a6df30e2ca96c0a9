import type { Command } from 'commander';

// Not built yet.
export function addRollback(program: Command): Command {
  return program;
}
