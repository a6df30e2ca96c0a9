import type { Command } from 'commander';

// Not built yet.
export function addPromote(program: Command): Command {
  return program;
}
