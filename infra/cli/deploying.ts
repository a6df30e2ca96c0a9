import { setTimeout as sleep } from 'node:timers/promises';
import { dnsLabelSchema } from '../../shared/deploy/app/app.ts';
import { deploy, type Review } from '../../shared/deploy/deploy.ts';
import type { DeployRequest, DeployResult } from '../../shared/deploy/request.ts';
import { NotReady } from '../../shared/deploy/run/pass.ts';
import type { Prepared } from '../../shared/deploy/run/prepare.ts';
import { isWrite } from '../../shared/deploy/step.ts';
import { InputError, parseInput } from '../../shared/kube/values/input-error.ts';
import { type Runtime, withContext } from '../../shared/runtime/context.ts';
import { paletteFor } from '../../shared/runtime/log.ts';
import { whoAmI } from './caller.ts';
import { type ClusterFlags, namespaceOf } from './cluster-command.ts';
import { describeSteps, progressTeller } from './deploy-report.ts';
import { connectAsInstalled } from './installation.ts';
import type { ManifestFlags } from './manifest-flags.ts';
import { readInputs, readSources, readsStdin } from './manifest-input.ts';
import { confirm, printData, remark, TimeIsUp } from './terminal.ts';

export interface DeployFlags extends ClusterFlags, ManifestFlags {
  app: string;
  diff?: boolean;
  dryRun?: boolean;
  yes?: boolean;
  adopt?: boolean;
  pruneData?: boolean;
  delete?: boolean;
  wait?: boolean;
  timeout: number;
  rollbackOnFailure?: boolean;
  strict?: boolean;
}

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 3000;

/** What the user sees and is asked over all passes of one deploy. */
class Dialogue {
  private readonly warned = new Set<string>();
  private shown?: Prepared;

  constructor(
    private readonly flags: DeployFlags,
    private readonly question: string | undefined,
  ) {}

  readonly warn = (warning: string): void => {
    if (!this.warned.has(warning)) remark(`warning: ${warning}`);
    this.warned.add(warning);
  };

  readonly review: Review = async (plan) => {
    const { steps, warnings } = plan;
    const stream = this.flags.output ? process.stderr : process.stdout;
    warnings.forEach(this.warn);
    if (this.shown) remark('The app has changed meanwhile. The changes are now:');
    this.shown = plan;
    stream.write(`${describeSteps(steps, this.flags.diff ?? false, paletteFor(stream))}\n`);
    if (this.question && steps.some(isWrite)) await confirm(this.question);
  };

  /** A later pass deletes nothing that was not shown, and asks again before a replace that was not. */
  readonly reviewAgain: Review = async (plan) => {
    const agreed = new Set(this.shown?.steps.map(({ action, id }) => `${action} ${id}`));
    const unseen = plan.steps.filter(({ action, id }) => !agreed.has(`${action} ${id}`));
    for (const step of unseen) if (step.action === 'delete') step.action = 'keep';
    if (unseen.some(({ action }) => action === 'replace')) await this.review(plan);
  };
}

/** Each pass has its own deadline, and between them the app is not locked. */
async function deployToTheEnd(
  runtime: Runtime,
  request: DeployRequest,
  dialogue: Dialogue,
): Promise<DeployResult> {
  const first = await withContext(runtime, (context) => deploy(context, request, dialogue.review));
  let { status } = first;
  for (let pause = FIRST_PAUSE_MS; status === 'waiting'; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
    await sleep(pause);
    const again = { ...request, resumes: true };
    ({ status } = await withContext(runtime, (context) => deploy(context, again, dialogue.reviewAgain)));
  }
  if (status === 'superseded')
    throw new Error(`another deploy of ${request.app.name} came while this one waited`);
  return { ...first, status, waitingFor: undefined };
}

export async function runDeploy(flags: DeployFlags): Promise<void> {
  if (!flags.delete && !flags.filename && !flags.manifestArtifact)
    throw new InputError('give the manifests with -f, or pass --delete');
  const name = parseInput(dnsLabelSchema, flags.app, '--app');
  // It acts with its user's rights, wherever the functions may act.
  const runtime = await connectAsInstalled(flags, { logLevel: 'warn' }, ['namespaces', 'secrets']);
  const asks = !flags.yes && !runtime.config.dryRun;
  if (readsStdin(flags) && asks)
    throw new InputError('stdin holds the input, so it cannot also answer a question; pass -y or --dry-run');
  const sources = flags.delete ? undefined : await readSources(flags, runtime.config);
  const { server } = runtime.member.live.transport.credentials;
  const dialogue = new Dialogue(flags, asks ? `Make these changes on ${server}?` : undefined);
  const request: DeployRequest = {
    ...(await readInputs(flags)),
    app: { name, namespace: parseInput(dnsLabelSchema, namespaceOf(runtime, flags), '--namespace') },
    sources: sources && (() => Promise.resolve(sources)),
    scheme: flags.scheme ?? 'kapp',
    adopt: flags.adopt,
    pruneData: flags.pruneData,
    wait: flags.wait,
    timeout: flags.timeout,
    rollbackOnFailure: flags.rollbackOnFailure,
    strict: flags.strict,
    onWarning: dialogue.warn,
    author: () => withContext(runtime, whoAmI),
    onProgress: progressTeller(remark),
    // The API server holds the user to their own rights.
    forbids: () => undefined,
  };
  const result = await deployToTheEnd(runtime, request, dialogue).catch((error: unknown) => {
    throw error instanceof NotReady && error.timedOut ? new TimeIsUp(error.message) : error;
  });
  if (flags.output) printData(flags.output, result);
  remark(result.status === 'dry-run' ? 'Dry run: nothing was written.' : `App ${name} is ${result.status}.`);
}
