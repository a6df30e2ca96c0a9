import * as z from 'zod';
import { durationSchema } from '../kube/values/duration.ts';
import { countSetting, namespaceGlobs, textSetting } from '../kube/values/setting.ts';
import type { Settings } from '../runtime/settings/config.ts';

const LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

export const ownershipSettings = {
  watches: z
    .union([textSetting, z.array(z.unknown())], { error: 'must be the path of a watches.yaml, or its list' })
    .optional()
    .describe("The path of an Ansible operator's watches.yaml, or its list of entries."),
  watchesText: z
    .union([z.string(), z.array(z.unknown())], { error: 'must be the text of a watches.yaml, or its list' })
    .optional()
    .describe('The content of a watches.yaml, for where there are no files. In place of `watches`.'),
  reconcilePeriod: durationSchema
    .prefault('10h')
    .describe('The period of a watch that names none. 0: no period.'),
  wakeLimit: countSetting
    .default(20)
    .describe('How many reconcile requests for one owner may follow each other before it is slowed.'),

  installation: textSetting
    .regex(LABEL, 'must be lower-case letters, digits and -')
    .optional()
    .describe(
      'A name that keeps its Leases apart from those of other installations that watch the same kind.',
    ),
  watchNamespace: namespaceGlobs
    .default([])
    .describe('The namespaces whose owners are reconciled. Default: those in `WATCH_NAMESPACE`, else all.'),
  ansibleArgs: z
    .string({ error: 'must be text, such as "--skip-tags slow"' })
    .optional()
    .describe('More arguments for ansible-playbook, quoted as in a shell.'),
  ansiblePlaybook: textSetting
    .default('ansible-playbook')
    .describe('The program that runs playbooks: a path, or a name on PATH.'),
  playbookTimeout: durationSchema
    .refine((ms) => ms > 0, 'must be more than 0')
    .prefault('5m')
    .describe(
      'How long one run of a playbook may take. `deadline` grows with it, unless it is set or a platform bounds it.',
    ),
  playbookLease: durationSchema
    .refine((ms) => ms >= 2000, 'must be at least 2s')
    .prefault('30s')
    .describe('How long after its last sign of life a run is taken for dead.'),
  playbookConcurrency: countSetting.default(2).describe('How many playbooks one instance runs at once.'),
  playbookArtifacts: textSetting
    .optional()
    .describe('The folder for the output of past runs. Default: one in the temporary folder.'),
};

declare module '../runtime/settings/config.ts' {
  interface Config extends Settings<typeof ownershipSettings> {}
}
