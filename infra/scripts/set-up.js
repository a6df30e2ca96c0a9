// Makes a fresh clone runnable. It has no dependencies, since it is what installs them.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));
const { dependencies, devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const isInstalled = (name) => existsSync(join(root, 'node_modules', name, 'package.json'));

if (!Object.keys({ ...dependencies, ...devDependencies }).every(isInstalled)) {
  console.error('Installing dependencies...');
  // The flags undo what an enclosing `npm install --global` or `--omit=dev` would pass down.
  const flags = [
    '--include=dev',
    '--ignore-scripts',
    '--global=false',
    '--dry-run=false',
    '--loglevel=error',
  ];
  const { status } = spawnSync('npm', ['ci', ...flags, `--prefix=${root}`], {
    cwd: root,
    stdio: ['ignore', process.stderr, 'inherit'],
    shell: process.platform === 'win32',
  });
  if (status !== 0) process.exit(status ?? 1);
}

if (process.argv.includes('--build')) await import('./build.js');
