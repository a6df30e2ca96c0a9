import { dnsLabelSchema } from '../../../shared/deploy/app/app.ts';
import { readBundle } from '../../../shared/deploy/input/read.ts';
import { InputError, parseInput } from '../../../shared/kube/values/input-error.ts';
import { withContext } from '../../../shared/runtime/context.ts';
import { namespaceOf, type ClusterFlags } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import type { ManifestFlags } from '../manifest-flags.ts';
import { readSources, readsStdin } from '../manifest-input.ts';
import { EXIT, print, printData, remark } from '../terminal.ts';
import { previewMarkdown, previewText, previewTotals } from './draw.ts';
import { findPreview } from './find.ts';

export interface PreviewFlags
  extends ClusterFlags, Pick<ManifestFlags, 'filename' | 'recursive' | 'namespace'> {
  output?: 'json' | 'yaml' | 'markdown';
  replace?: boolean;
  maxPods?: number;
  full?: boolean;
}

export async function runPreview(flags: PreviewFlags): Promise<void> {
  const { output, recursive, replace, maxPods = Infinity, full = false } = flags;
  if (!flags.filename && process.stdin.isTTY)
    throw new InputError('give the manifests with -f, or pipe them in');
  const runtime = await connectAsInstalled(flags, { dryRun: false });
  const files = { filename: flags.filename ?? ['-'], recursive };
  readsStdin(files);
  const sources = await readSources(files, runtime.config);
  const { manifests } = readBundle(sources);
  // What a failed command leaves in a pipe must not pass for "nothing would happen".
  if (manifests.length === 0)
    throw new InputError(`${sources.map(({ name }) => name).join(', ')}: holds no object`);
  const namespace = parseInput(dnsLabelSchema, namespaceOf(runtime, flags), '--namespace');
  const preview = await withContext(runtime, (context) =>
    findPreview(context, manifests, { namespace, replace }),
  );

  const totals = previewTotals(preview);
  if (output === 'json' || output === 'yaml') printData(output, { totals, ...preview });
  else print((output === 'markdown' ? previewMarkdown : previewText)(preview, full));
  if (totals.pods > maxPods) remark(`That is more pods than --max-pods ${maxPods} allows.`);
  if (preview.failures.length > 0) process.exitCode = EXIT.failed;
  else if (totals.warnings > 0 || totals.pods > maxPods) process.exitCode = EXIT.problems;
}
