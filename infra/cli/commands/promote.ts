import { type Command, Option } from 'commander';
import { annotation, HOLD } from '../../../shared/kube/objects/metadata.ts';
import { ARTIFACTS } from '../../../shared/kube/objects/resources.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { type Context, withContext } from '../../../shared/runtime/context.ts';
import { mustWrite } from '../../../shared/runtime/loop/converge.ts';
import { type Artifact, readArtifact } from '../../../shared/sources/artifacts/artifact.ts';
import {
  planPromotion,
  type Promotion,
  promotionOf,
} from '../../../shared/sources/artifacts/promotion-plan.ts';
import { parseImage } from '../../../shared/workloads/references/image.ts';
import { clusterCommand, type ClusterFlags, namespaceOf, withExamples } from '../cluster-command.ts';
import { printResult, remarkOnPauses } from '../edit.ts';
import { connectAsInstalled } from '../installation.ts';
import { parseObjectArgument, requireObject } from '../object-argument.ts';
import { printData, remark } from '../terminal.ts';

interface PromoteFlags extends ClusterFlags {
  from?: string;
  namespace?: string;
  to: string;
  output?: 'yaml' | 'json';
}

async function pin(context: Context, promotion: Promotion, namespace: string): Promise<void> {
  const { name } = promotion.metadata;
  const read = async (): Promise<Artifact[]> =>
    (await context.cluster.list(ARTIFACTS, { namespace })).map(readArtifact);
  const before = (await read()).find(({ object }) => object.metadata.name === name);
  const changed = await mustWrite(context, async () => planPromotion(promotion, await read()).writes[0]);
  printResult(
    context,
    `artifact/${name} in ${namespace} ${changed ? 'pinned' : 'is already pinned'} to ${promotion.spec.reference}`,
  );
  if (before?.rule) remark(`It no longer follows ${before.rule.by} ${before.rule.value}.`);
  if (before && annotation(before.object, HOLD) !== undefined)
    remark(`It is held by a rollback until: kube-ripple resume artifact/${name} -n ${namespace}`);
  await remarkOnPauses(context, namespace, before?.object);
}

async function promote(name: string, flags: PromoteFlags): Promise<void> {
  const runtime = await connectAsInstalled({ ...flags, namespace: flags.from ?? flags.namespace });
  const from = flags.from ?? namespaceOf(runtime, flags);
  if (!/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(flags.to))
    throw new InputError(`--to: "${flags.to}" is not the name of a namespace`);
  if (from === flags.to) throw new InputError(`--from and --to are both ${from}; name two namespaces`);
  const source = parseObjectArgument(name.includes('/') ? [name] : ['artifact', name], [ARTIFACTS], from);
  await withContext(runtime, async (context) => {
    const promotion = promotionOf(readArtifact(await requireObject(context, source)), flags.to);
    if (!parseImage(promotion.spec.reference)?.digest)
      remark(`${promotion.spec.reference} has no digest, so its tag may come to mean another image.`);
    if (flags.output) printData(flags.output, promotion);
    else await pin(context, promotion, flags.to);
  });
}

export function addPromote(program: Command): void {
  const command = clusterCommand(
    program,
    'promote',
    'pin in one namespace the image that an Artifact has in another',
  )
    .argument('<name>', 'the Artifact')
    .option('--from <namespace>', "where the image is now (default: the context's namespace)")
    .addOption(new Option('-n, --namespace <name>', 'the same as --from').conflicts('from'))
    .requiredOption('--to <namespace>', 'where to pin it')
    .addOption(
      new Option('-o, --output <format>', 'print the Artifact, and write nothing').choices(['yaml', 'json']),
    )
    .option('--dry-run', 'say what would happen, and write nothing');
  withExamples(command, {
    'Run in prod what runs in staging': 'kube-ripple promote web --from staging --to prod',
    'The same through Git': 'kube-ripple promote web --from staging --to prod -o yaml > prod/web.yaml',
  }).action(promote);
}
