import type { Command } from 'commander';

// Not built yet.
export function addForward(program: Command): Command {
  return program;
}
