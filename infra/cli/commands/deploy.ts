import type { Command } from 'commander';

// Not built yet.
export function addDeploy(program: Command): Command {
  return program;
}
