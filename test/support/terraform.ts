import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ensureTools } from '../../infra/local/tools.ts';
import { TERRAFORM } from '../../infra/local/toolsets.ts';
import { zipFunctions } from '../../infra/scripts/function-source.ts';
import { CLI, ROOT, scratchFile, scratchFolder, succeed } from './commands.ts';

export const PROJECT = 'sample-project';

const EMAIL = `function@${PROJECT}.iam.gserviceaccount.com`;
const ACCOUNT = {
  email: EMAIL,
  name: `projects/${PROJECT}/serviceAccounts/${EMAIL}`,
  member: `serviceAccount:${EMAIL}`,
};

/** A copy of the module beside the built product, as in the package. Providers come from the tool cache. */
export class Terraform {
  readonly folder = join(scratchFolder(), 'terraform');
  readonly zip = join(this.folder, '../dist/functions.zip');
  program: string;

  static async copy() {
    const terraform = new Terraform();
    terraform.program = (await ensureTools(TERRAFORM))('terraform');
    const filter = (path) => !/\/\.terraform|\.tfstate/.test(path.slice(ROOT.length));
    cpSync(join(ROOT, 'terraform'), terraform.folder, { recursive: true, filter });
    mkdirSync(dirname(terraform.zip));
    writeFileSync(terraform.zip, zipFunctions(ROOT));
    symlinkSync(CLI, join(terraform.zip, '../cli.js'));
    await terraform.init();
    return terraform;
  }

  run(args, { at = '.', env = {} } = {}) {
    return succeed(this.program, args, {
      cwd: join(this.folder, at),
      env: { TF_CLI_CONFIG_FILE: scratchFile('rc', ''), TF_CLI_ARGS: '-no-color', ...env },
    });
  }

  init(at = '.') {
    return this.run(['init', `-plugin-dir=${join(dirname(this.program), '../plugins')}`], { at });
  }

  /** Applies the module with mock providers, and returns its outputs and a way to look up resources. */
  async applyWithMocks(variables, clusterData = undefined) {
    const all = { project_id: PROJECT, region: 'europe-west1', install_crds: false, ...variables };
    const file = join('tests', 'probe.tftest.hcl');
    const lines = [
      'mock_provider "google" { source = "./tests/mocks" }',
      'mock_provider "kubernetes" {}',
      'mock_provider "time" {}',
      // The functions check the shape of their own account's address.
      `override_resource {\ntarget = google_service_account.function\nvalues = ${JSON.stringify(ACCOUNT)}\n}`,
      clusterData &&
        `override_data {\ntarget = data.google_container_cluster.this\nvalues = ${JSON.stringify(clusterData)}\n}`,
      'run "probe" {}',
    ];
    writeFileSync(join(this.folder, file), lines.filter(Boolean).join('\n'));
    const values = scratchFile('probe.tfvars.json', all);
    const output = await this.run(['test', '-json', '-verbose', `-filter=${file}`, `-var-file=${values}`]);
    const state = JSON.parse(output.split('\n').find((line) => line.includes('"test_state"'))).test_state;
    return {
      output: (name) => state.outputs[name].value,
      resource: (address) => state.root_module.resources.find((one) => one.address === address).values,
    };
  }
}
