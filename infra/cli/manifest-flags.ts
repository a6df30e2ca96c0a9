import { InvalidArgumentError, Option, type Command } from 'commander';

export interface ManifestFlags {
  filename?: string[];
  recursive?: boolean;
  manifestArtifact?: string[];
  artifacts?: string[];
  requiredArtifacts?: string[];
  account?: string;
  imageMatch?: 'match-name-and-tag' | 'match-name-only';
  scheme?: 'kapp' | 'spinnaker';
  namespace?: string;
  output?: 'json' | 'yaml';
}

function collect(value: string, earlier: string[] = []): string[] {
  if (!value) throw new InvalidArgumentError('It is empty.');
  return [...earlier, value];
}

export function withFileFlags(command: Command): Command {
  return command
    .option(
      '-f, --filename <path>',
      'a file, a folder, an http(s) or gs URL, or - for stdin; may be repeated',
      collect,
    )
    .option('-R, --recursive', 'also read the folders inside a folder');
}

/** The flags that `deploy` and `render` share. */
export function withManifestFlags(command: Command, schemeHelp: string): Command {
  return withFileFlags(command)
    .option('--manifest-artifact <file>', 'artifacts that hold manifests, such as github/file', collect)
    .option('--artifacts <file>', 'artifacts to bind, or the JSON output of an earlier deploy', collect)
    .option('--required-artifacts <file>', 'artifacts that must each bind somewhere', collect)
    .option('--account <name>', 'bind no Kubernetes artifact of another Spinnaker account')
    .addOption(
      new Option('--image-match <mode>', 'match-name-only leaves images with a tag or digest alone').choices([
        'match-name-and-tag',
        'match-name-only',
      ]),
    )
    .addOption(new Option('--scheme <name>', schemeHelp).choices(['kapp', 'spinnaker']));
}
