import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const KEPT_OUTPUT = 4000;
const START_LIMIT_MS = 120_000;

const running = new Set<ChildProcess>();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

export async function stopDaemons(isChosen: (child: ChildProcess) => boolean): Promise<void> {
  const chosen = [...running].filter(isChosen).filter((child) => child.kill('SIGKILL'));
  await Promise.all(chosen.map((child) => once(child, 'exit')));
}

/** A child process that ends when this process does. */
export class Daemon {
  readonly child: ChildProcess;
  readonly ended: Promise<void>;
  private output = '';

  constructor(
    private readonly program: string,
    args: string[],
    options: SpawnOptions = {},
  ) {
    this.child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
    running.add(this.child);
    const keep = (text: unknown): void => {
      this.output = (this.output + String(text)).slice(-KEPT_OUTPUT);
    };
    this.child.stdout?.on('data', keep);
    this.child.stderr?.on('data', keep);
    this.child.on('error', keep);
    this.ended = new Promise((resolve) => {
      this.child.on('close', () => {
        running.delete(this.child);
        resolve();
      });
    });
  }

  /** Waits until `isReady`. If the process ends first, the error holds its last output. */
  async ready(isReady: () => Promise<boolean> | boolean): Promise<void> {
    const giveUpAt = Date.now() + START_LIMIT_MS;
    while (!(await isReady())) {
      if (!running.has(this.child) || Date.now() > giveUpAt) {
        throw new Error(`${basename(this.program)} did not start:\n${this.output}`);
      }
      await sleep(50);
    }
  }

  async stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.child.kill(signal);
    await this.ended;
  }
}

/** Loopback ports that were free a moment ago. */
export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers
    .map((server) => server.address())
    .map((at) => (typeof at === 'object' && at ? at.port : 0));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
