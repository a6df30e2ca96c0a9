import { Option, type Command } from 'commander';
import { loadConfig } from '../../../functions/catalog.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import { withExamples } from '../cluster-command.ts';
import { withManifestFlags, type ManifestFlags } from '../manifest-flags.ts';
import { remark } from '../terminal.ts';

interface RenderFlags extends ManifestFlags {
  namespace: string;
  output: 'yaml' | 'json';
  config?: string;
}

async function run(given: RenderFlags): Promise<void> {
  const { readInputs, readSources, readsStdin } = await import('../manifest-input.ts');
  const { render } = await import('../../../shared/deploy/render/render.ts');
  const named = given.filename ?? given.manifestArtifact;
  if (!named && process.stdin.isTTY) throw new InputError('give the manifests with -f, or pipe them in');
  const flags = named ? given : { ...given, filename: ['-'] };
  readsStdin(flags);
  const config = loadConfig({ file: flags.config });
  const { text, warnings } = render(await readSources(flags, config), {
    ...(await readInputs(flags)),
    namespace: flags.namespace,
    scheme: flags.scheme ?? 'none',
    rules: config.templateRules,
    output: flags.output,
  });
  for (const warning of warnings) remark(`warning: ${warning}`);
  process.stdout.write(text);
}

export function addRender(program: Command): void {
  const command = program
    .command('render')
    .description('print manifests with artifacts bound; needs no cluster');
  withManifestFlags(command, 'also name versions, as a first deploy under this scheme would')
    .option('-n, --namespace <name>', 'the namespace of manifests and artifacts that name none', 'default')
    .addOption(
      new Option('-o, --output <format>', 'json gives one List').choices(['yaml', 'json']).default('yaml'),
    )
    .option('--config <file>', "kube-ripple's config file, for its templateRules (default: $RIPPLE_CONFIG)");
  withExamples(command, {
    'Bind an image and a ConfigMap version': 'kube-ripple render -f app.yaml --artifacts artifacts.json',
    'In a pipe': 'helm template shop . | kube-ripple render --artifacts artifacts.json | kubectl apply -f -',
  }).action(run);
}
