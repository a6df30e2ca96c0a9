import colours from 'picocolors';
import { pino, type Logger } from 'pino';
import * as z from 'zod';
import { printable } from '../kube/values/text.ts';
import type { Config } from './settings/config.ts';

export type Log = Logger;

const lineSchema = z.looseObject({
  severity: z.string(),
  timestamp: z.string(),
  message: z.string().default(''),
});

/** Colour only on a terminal, and never against `NO_COLOR`. */
export function paletteFor(stream: { isTTY?: boolean }): ReturnType<typeof colours.createColors> {
  return colours.createColors(stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== 'dumb');
}

function readable(json: string): string {
  const { dim, cyan, red, yellow } = paletteFor(process.stderr);
  const { severity, timestamp, message, function: name, ...rest } = lineSchema.parse(JSON.parse(json));
  const paint = { ERROR: red, WARNING: yellow }[severity] ?? dim;
  const source = [name, rest.member]
    .flatMap((one) => (typeof one === 'string' ? `${cyan(printable(one))} ` : []))
    .join('');
  // Other fields repeat the message in a form for queries.
  const extra =
    typeof rest.stack === 'string' ? `\n${dim(rest.stack.split('\n').map(printable).join('\n'))}` : '';
  return `${dim(timestamp.slice(11, 19))} ${paint(severity.padEnd(7))} ${source}${printable(message)}${extra}\n`;
}

/** One JSON object a line with Cloud Logging's field names, or plain lines on a terminal. */
export function createLog(
  { logLevel, logFormat }: Pick<Config, 'logLevel' | 'logFormat'>,
  write: (line: string) => void = (line) => void process.stderr.write(line),
): Log {
  const asText = logFormat === 'text' || (logFormat === 'auto' && process.stderr.isTTY);
  return pino(
    {
      level: logLevel,
      base: null,
      messageKey: 'message',
      timestamp: () => `,"timestamp":"${new Date().toISOString()}"`,
      formatters: { level: (level) => ({ severity: level === 'warn' ? 'WARNING' : level.toUpperCase() }) },
    },
    { write: (json) => write(asText ? readable(json) : json) },
  );
}
