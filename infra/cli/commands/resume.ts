import type { Command } from 'commander';

// Not built yet.
export function addResume(program: Command): Command {
  return program;
}
