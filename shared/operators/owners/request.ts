import * as z from 'zod';

const referenceSchema = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  namespace: z.string().optional(),
  name: z.string().min(1),
  uid: z.string().optional(),
});

export const causeSchema = z.object({
  /** `retry`: an earlier run failed, was killed or asked to run again. */
  reason: z.enum(['owner', 'dependent', 'period', 'retry']),
  verb: z.enum(['create', 'update', 'delete']).optional(),
  dependent: referenceSchema.optional(),
  /** The fields that changed, where the event said so. Never their values. */
  paths: z.array(z.string()).optional(),
  /** The dependent is gone and nothing says whose it was: it may have been this owner's. */
  unconfirmed: z.boolean().optional(),
});

/** The data of `reconcile.requested`. */
export const requestSchema = z.object({
  owner: referenceSchema,
  cause: causeSchema.optional(),
  /** Further causes that this one request stands for, oldest first. */
  earlierCauses: z.array(causeSchema).optional(),
  /** Only for our own playbook function: the feed will watch whichever kinds the run makes. */
  feedLearns: z.boolean().optional(),
});

export type ObjectRef = z.infer<typeof referenceSchema>;
export type Cause = z.infer<typeof causeSchema>;
export type ReconcileRequest = z.infer<typeof requestSchema>;

export function describeReference({ kind, namespace, name }: ObjectRef): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** `Service shop/web was updated (spec.ports[0].port)` */
export function describeCause({ reason, verb = 'update', dependent, paths = [] }: Cause): string {
  if (reason === 'period') return 'its period is up';
  if (reason === 'retry') return 'an earlier run left work to do';
  const fields =
    paths.length > 0 ? ` (${paths.slice(0, 5).join(', ')}${paths.length > 5 ? ', ...' : ''})` : '';
  return `${dependent ? describeReference(dependent) : 'it'} was ${verb}d${fields}`;
}
