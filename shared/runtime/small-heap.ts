import { setFlagsFromString } from 'node:v8';

/**
 * V8 sizes its heap by the machine, and lets garbage grow to four times what is alive. In a container, memory is scarcer than
 * the few per cent of processor time that these cost. Both flags are read at each collection, so they work after the start.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=60');
}
