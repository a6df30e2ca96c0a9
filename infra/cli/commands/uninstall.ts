import type { Command } from 'commander';

// Not built yet.
export function addUninstall(program: Command): Command {
  return program;
}
