import type { Command } from 'commander';

// Not built yet.
export function addDoctor(program: Command): Command {
  return program;
}
