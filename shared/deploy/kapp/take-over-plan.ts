import { describeObject } from '../../kube/objects/kube-object.ts';
import type { App } from '../app/app.ts';
import { identityOf } from '../input/manifest.ts';
import type { Live, Observed } from '../observation.ts';
import { KAPP_APP } from './marks.ts';

/** What is left to do about kapp's own app once a deploy has taken its objects. */
export interface TakeOver {
  /** Objects that it has and the manifests lack. */
  leaving: Live[];
  /** Without these, `kapp delete` finds no app. */
  records: Live[];
  warnings: string[];
}

/**
 * kapp's app of our name becomes ours whole, so what has left its manifests is pruned as kapp would have. One of
 * another name may be giving up only a part, and ends only when nothing is left in it.
 */
export function planTakeOver(app: App, observed: Observed, staying: ReadonlySet<string>): TakeOver {
  const plan: TakeOver = { leaving: [], records: [], warnings: [] };
  for (const { name, objects, records } of observed.kappApps) {
    const left = objects.filter(
      ({ object }) =>
        ![staying, observed.others, observed.owned].some((known) => known.has(identityOf(object))),
    );
    if (name === app.name) plan.leaving.push(...left);
    if (name === app.name || left.length === 0) plan.records.push(...records);
    else
      plan.warnings.push(
        `kapp's app ${name} keeps ${left
          .slice(0, 5)
          .map(({ object }) => describeObject(object))
          .join(', ')}${left.length > 5 ? ' and more' : ''}, which kapp delete would still delete`,
      );
  }
  for (const id of observed.kappIds.filter((one) => !observed.kappApps.some((found) => found.id === one)))
    plan.warnings.push(
      `kapp's record of the app with the label ${KAPP_APP}=${id} is not in ${app.namespace}; delete that ConfigMap with kubectl, and do not run kapp delete`,
    );
  return plan;
}
