import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/cli.js');

/**
 * The developer's own cluster, settings and Google identity never reach a test. Nor do their extra root certificates,
 * which each Node.js process would spend a tenth of a second on.
 */
export function cleanEnv(extra = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(RIPPLE_|KUBE(CONFIG|RNETES_)|GOOGLE_|NODE_(ENV|EXTRA_CA_CERTS)$)/.test(name),
  );
  return {
    ...Object.fromEntries(inherited),
    KUBECONFIG: join(ROOT, 'no-kubeconfig'),
    METADATA_SERVER_DETECTION: 'none',
    ...extra,
  };
}

/** For a program that must reach the developer's package registry. */
export const ROOT_CERTIFICATES = { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS };

/** Runs a program to its end, whatever its exit code. */
export async function exec(program, args, { input = '', env = {}, cwd = ROOT } = {}) {
  const child = spawn(program, args, { cwd, env: cleanEnv(env) });
  const result = { stdout: '', stderr: '', code: -1 };
  child.stdout.setEncoding('utf8').on('data', (text) => (result.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (result.stderr += text));
  child.stdin.on('error', () => {}).end(input);
  [result.code] = await once(child, 'close');
  return result;
}

/** Runs a program that must succeed, and returns its stdout. */
export async function succeed(program, args, options = {}) {
  const { code, stdout, stderr } = await exec(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}:\n${stderr}${stdout}`);
  return stdout;
}

/** The built `kube-ripple` command. */
export function cli(args, options = {}) {
  return exec(process.execPath, [CLI, ...args], options);
}

let scratch;

/** A new empty folder, removed when the process ends. */
export function scratchFolder() {
  if (!scratch) {
    scratch = mkdtempSync(join(tmpdir(), 'kube-ripple-test-'));
    process.on('exit', removeScratch);
  }
  return mkdtempSync(join(scratch, 'folder-'));
}

export function removeScratch() {
  if (scratch) rmSync(scratch, { recursive: true, force: true });
  scratch = undefined;
  process.off('exit', removeScratch);
}

/** Writes text, or anything else as JSON, and returns the path. */
export function scratchFile(name, content) {
  const path = join(scratchFolder(), name);
  writeFileSync(
    path,
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  );
  return path;
}
