import { idOf, type Identity } from '../../../shared/kube/objects/kube-object.ts';
import { INGRESSES, NAMESPACES, SERVICE_ACCOUNTS } from '../../../shared/kube/objects/resources.ts';
import { InputError } from '../../../shared/kube/values/input-error.ts';
import {
  namespaceAround,
  surveyStatus,
  type Focus,
  type Survey,
} from '../../../shared/reporting/tree/survey.ts';
import { flatten } from '../../../shared/reporting/tree/tree.ts';
import type { Context } from '../../../shared/runtime/context.ts';
import { timerMs } from '../../../shared/runtime/delivery/timers.ts';
import { withoutForbiddenSecrets } from '../caller.ts';
import { namespaceOf, requireNamespace, type ClusterFlags } from '../cluster-command.ts';
import { connectAsInstalled } from '../installation.ts';
import { inChosenCluster } from '../members/in-member.ts';
import { parseObjectArguments, PAUSABLE, selectObjects, type ObjectArgument } from '../object-argument.ts';
import { paint, print, printData, progress, remark } from '../terminal.ts';
import { drawMermaid, drawTrees } from './draw.ts';
import { countPods, countStates, outline, totals } from './outline.ts';
import { keepSurveying, Waiting } from './wait.ts';

export interface StatusFlags extends ClusterFlags {
  namespace?: string;
  allNamespaces?: boolean;
  selector?: string;
  output?: 'json' | 'yaml' | 'mermaid';
  full?: boolean;
  wait?: boolean;
  watch?: boolean;
  healthy?: boolean;
  allowBlocked?: boolean;
  /** In milliseconds. */
  timeout: number;
}

async function targetsNamed(
  context: Context,
  words: string[],
  { selector, allNamespaces }: StatusFlags,
  namespace: string,
): Promise<ObjectArgument[]> {
  if (words.length === 0 && selector === undefined) return [];
  const referrers = await Promise.all(context.config.referrers.map((id) => context.cluster.resolve(id)));
  const kinds = [...PAUSABLE, INGRESSES, SERVICE_ACCOUNTS, ...referrers.filter((kind) => kind !== undefined)];
  return selector === undefined
    ? parseObjectArguments(words, kinds, namespace)
    : selectObjects(context, words, kinds, { selector, namespace: allNamespaces ? undefined : namespace });
}

function identityNamed({ resource, key }: ObjectArgument): Identity {
  return { kind: resource.kind, namespace: key.namespace, name: key.name };
}

function focusOn(targets: ObjectArgument[]): Focus {
  const objects = targets.map(identityNamed);
  const [namespace, ...others] = new Set(objects.map(namespaceAround));
  if (others.length > 0) return { objects };
  return objects.some(({ kind }) => kind === NAMESPACES.kind) ? { namespace } : { namespace, objects };
}

/** Shows each survey that differs from the last, in its place on a terminal. */
function liveView(flags: StatusFlags): (survey: Survey) => void {
  let last = '';
  return (survey) => {
    if (last === JSON.stringify(survey)) return;
    if (!flags.output && process.stdout.isTTY) console.clear();
    else if (last) print(flags.output === 'yaml' ? '---' : '');
    last = JSON.stringify(survey);
    show(survey, flags);
  };
}

function show({ sources, notes }: Survey, { output, full = false }: StatusFlags): void {
  const document = { counts: countStates(sources), pods: countPods(sources), notes, sources };
  if (output === 'json' || output === 'yaml') printData(output, document);
  else if (output === 'mermaid') print(drawMermaid(outline(sources, full)));
  else if (sources.length > 0) print(`${drawTrees(outline(sources, full), paint)}\n\n${totals(sources)}.`);
  for (const note of notes) remark(note);
}

/** `named`: the objects that were asked for by name. Each must exist, or `--wait` would pass over a typing error. */
async function firstSurvey(context: Context, named: ObjectArgument[], focus: Focus): Promise<Survey> {
  const namespaces = named.map(identityNamed).map(namespaceAround);
  for (const name of new Set([focus.namespace, ...namespaces]))
    if (name !== undefined) await requireNamespace(context, name);
  const status = await surveyStatus(context.remote?.hub ?? context, { ...focus, progress });
  const found = new Set(flatten(status.sources).map(idOf));
  const within = (namespace: string | undefined): string =>
    namespace === undefined ? '' : ` in namespace ${namespace}`;
  const objects = named.filter(({ resource }) => resource !== NAMESPACES);
  for (const { key, label } of objects.filter(
    (one) => !found.has(idOf({ ...identityNamed(one), member: focus.member })),
  )) {
    if (!(await context.cluster.getMetadata(key)))
      throw new InputError(`${label} not found${within(key.namespace)}`);
    remark(`${label}${within(key.namespace)} is in no chain: it is not a source, and follows none.`);
  }
  const place = within(focus.namespace);
  if (found.size === 0 && objects.length === 0)
    remark(
      focus.objects
        ? 'None of these objects is in a chain.'
        : `Nothing is replicated, versioned or bound${place && `${place}; try -A`}.`,
    );
  return status;
}

export async function runStatus(words: string[], flags: StatusFlags): Promise<void> {
  if (words.length > 0 && flags.allNamespaces && flags.selector === undefined)
    throw new InputError('an object cannot be found by name across namespaces; use -n in place of -A');
  if (flags.healthy && !flags.wait) throw new InputError('--healthy says what --wait waits for', 'pass both');
  const installed = await connectAsInstalled(flags, { dryRun: false });
  const namespace = namespaceOf(installed, flags);
  const runtime = await withoutForbiddenSecrets(installed, flags.allNamespaces ? undefined : namespace);
  const { focus, first } = await inChosenCluster(runtime, flags, async (context) => {
    const targets = await targetsNamed(context, words, flags, namespace);
    const isWide = flags.allNamespaces ?? (flags.member && !flags.namespace);
    const chosen = {
      member: flags.member,
      ...(targets.length > 0 ? focusOn(targets) : { namespace: isWide ? undefined : namespace }),
    };
    return {
      focus: chosen,
      first: await firstSurvey(context, flags.selector === undefined ? targets : [], chosen),
    };
  });
  const [view, waiting] = [liveView(flags), new Waiting(flags)];
  const goesOn = (survey: Survey): boolean => {
    if (flags.watch) view(survey);
    return flags.wait ? waiting.goesOn(survey) : flags.watch === true;
  };
  const last = await keepSurveying(runtime, focus, first, {
    timeoutMs: flags.wait ? flags.timeout : timerMs(Infinity),
    goesOn,
  });
  if (!flags.watch) show(last, flags);
  process.exitCode = flags.wait ? waiting.exitCode(last) : 0;
}
