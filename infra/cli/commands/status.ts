import type { Command } from 'commander';

// Not built yet.
export function addStatus(program: Command): Command {
  return program;
}
