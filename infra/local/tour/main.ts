// `npm start`
import { Command } from 'commander';
import { parsePort } from '../../cli/cluster-command.ts';
import { interrupted, print, reportError } from '../../cli/terminal.ts';
import { runTour, type TourOptions } from './tour.ts';

const options = new Command('npm start --')
  .description('Start kube-ripple on a throwaway local control plane, and show one edit rippling through.')
  .option('--once', 'exit after the tour, with a non-zero code if a step failed')
  .option('--alerts', 'also start a Prometheus, and catch a change that leaves Pods ready but wrong')
  .option('--port <number>', "the functions' port (default: a free one)", parsePort, 0)
  .option('--kubeconfig <file>', 'use this cluster instead; the CRDs and examples/ stay in it')
  .option('--context <name>', 'use this context instead; the CRDs and examples/ stay in it')
  .parse()
  .opts<TourOptions & { once?: boolean }>();

const stops: (() => Promise<void>)[] = [];
const cancel = new AbortController();
const stopped = interrupted().then(() => cancel.abort());

try {
  const commands = await Promise.race([runTour(options, stops, cancel.signal), stopped]);
  if (!commands) process.exitCode = 130;
  else if (!options.once) {
    print(`\nEverything stays up until Ctrl-C. In another terminal:\n\n  ${commands.join('\n  ')}\n`);
    await stopped;
  }
} catch (error) {
  process.exitCode = cancel.signal.aborted ? 130 : reportError(error);
}
for (const stop of stops.reverse()) await stop();
// Exiting ends whatever an interrupted start has left running.
process.exit();
