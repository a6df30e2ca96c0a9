import type { ReferrerPlan } from '../../../shared/binding/plans/referrer.ts';
import type { Cluster } from '../../../shared/kube/client/cluster.ts';
import { contentOf } from '../../../shared/kube/objects/content.ts';
import { differingKeys } from '../../../shared/kube/objects/history.ts';
import { keyOf } from '../../../shared/kube/objects/key.ts';
import { placeholder } from '../../../shared/kube/objects/kube-object.ts';
import { type ApiResource, configResources } from '../../../shared/kube/objects/resources.ts';
import { listed } from '../../../shared/kube/values/text.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { podTemplatePath } from '../../../shared/workloads/kinds.ts';
import { sourceId } from '../../../shared/workloads/marks.ts';
import {
  missingKey,
  ObjectReferences,
  type Reference,
} from '../../../shared/workloads/references/references.ts';
import { keyOfSource } from '../history/workloads.ts';
import { type Remarked, remarkOn, type Sides } from './report.ts';
import { type Comparison, fieldsNaming } from './workloads.ts';

/** No warning, since a controller such as cert-manager may be about to make it. */
export const NOT_MADE_YET = 'NotMadeYet';

const isRequired = ({ optional, path }: Reference): boolean =>
  !optional && !path.includes('imagePullSecrets');

/** What a workload's pods cannot start without, and this cluster lacks. */
async function lacking(
  { cluster, config }: Context,
  plan: ReferrerPlan | undefined,
  earlier: Cluster,
): Promise<Remarked[]> {
  if (!plan || !podTemplatePath(plan.object)) return [];
  const { object, decisions } = plan;
  const { namespace } = object.metadata;
  const references = new ObjectReferences(object, config.templateRules);
  const check = async (resource: ApiResource, field: Reference): Promise<Remarked[]> => {
    // One that we bind gets its source's content in the end, even if it is held back for now.
    const bound = decisions.find(({ fields }) =>
      fields.some(({ path }) => path.join() === field.path.join()),
    );
    const key = keyOfSource(bound?.id, namespace) ?? keyOf(resource, { namespace, name: field.value });
    const [source, id] = [await cluster.get(key), sourceId(resource.kind, key.name)];
    if (!source)
      return [
        (await earlier.get(key))
          ? remarkOn(object, 'SourceGone', `it requires ${id}, which would be deleted`)
          : remarkOn(object, NOT_MADE_YET, `it requires ${id}, which does not exist yet`),
      ];
    return (field.keys ?? [])
      .filter((one) => missingKey([{ ...field, keys: [one] }], contentOf(source)))
      .map((one) => remarkOn(object, 'MissingKey', `it requires the key ${one}, which ${id} would lack`));
  };
  const checks = configResources(config).flatMap((resource) =>
    references
      .to(placeholder(resource.kind, object.metadata))
      .filter(isRequired)
      .map((field) => check(resource, field)),
  );
  return (await Promise.all(checks)).flat();
}

/** The keys and objects that a workload would newly lack. */
export async function lacksOf(contexts: Sides<Context>, { before, after }: Comparison): Promise<Remarked[]> {
  const [earlier, later] = await Promise.all([
    lacking(contexts.before, before, contexts.before.cluster),
    lacking(contexts.after, after, contexts.before.cluster),
  ]);
  return later.filter(({ message }) => !earlier.some((one) => one.message === message));
}

/** Nobody can tell which keys a reader of the whole object needs. */
export function wholeReadNotes({ after, moved, rules }: Comparison): string[] {
  return moved.flatMap(({ object, ...sides }) => {
    const isReadWhole = fieldsNaming(after.object, object, rules).some(({ keys }) => !keys);
    if (!isReadWhole || !sides.before || !sides.after) return [];
    const removed = differingKeys(contentOf(sides.before), contentOf(sides.after)).filter((key) =>
      key.startsWith('-'),
    );
    const id = sourceId(object.kind, object.metadata.name);
    return removed.length > 0
      ? `${id} loses ${listed(removed.map((key) => key.slice(1)))}, and some workloads read all of its keys.`
      : [];
  });
}
