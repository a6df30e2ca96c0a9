import { Option, type Command } from 'commander';
import { clusterCommand, parseCount, withExamples } from '../cluster-command.ts';
import { withFileFlags } from '../manifest-flags.ts';
import type { PreviewFlags } from '../preview/run-preview.ts';
import { EXIT } from '../terminal.ts';

export function addPreview(program: Command): void {
  const command = withFileFlags(
    clusterCommand(
      program,
      'preview',
      'show what applying manifests would set off: copies, versions, restarts and stages; writes nothing',
    ),
  )
    .option('-n, --namespace <name>', "the namespace of manifests that name none (default: the context's)")
    .option(
      '--replace',
      'as kubectl replace: drop the keys of a ConfigMap or Secret that the manifest lacks, whoever set them',
    )
    .option(
      '--max-pods <count>',
      `exit with ${EXIT.problems} if more pods than this would restart`,
      parseCount,
    )
    .option('--full', 'list every row; by default, each table ends after 20')
    .addOption(
      new Option('-o, --output <format>', 'print data, or a comment for a pull request').choices([
        'json',
        'yaml',
        'markdown',
      ]),
    )
    .addHelpText(
      'after',
      `\nExit codes: 0 no warning, 1 something could not be read, 2 bad input, ${EXIT.problems} a warning or too many pods.`,
    );
  withExamples(command, {
    'See what an edit would restart': 'kube-ripple preview -f web-conf.yaml',
    'Comment on a pull request': 'helm template shop . | kube-ripple preview -f - -n shop -o markdown',
  }).action(async (flags: PreviewFlags) => (await import('../preview/run-preview.ts')).runPreview(flags));
}
