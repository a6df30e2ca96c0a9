import * as z from 'zod';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { InputError, parseInput, type Fault } from '../../kube/values/input-error.ts';
import { parseYaml } from '../../kube/yaml/read.ts';
import { toYaml } from '../../kube/yaml/write.ts';

export const EXPLICIT_REF = 'kapp.k14s.io/versioned-explicit-ref';

const text = z.string({ error: 'is missing or not text' }).min(1);
const explicitRefSchema = z.looseObject(
  { apiVersion: text, kind: text, name: text, namespace: z.string().nullish() },
  { error: 'is not a YAML map' },
);

export type ExplicitRef = z.infer<typeof explicitRefSchema>;

function parse(written: string, annotation: string): ExplicitRef {
  const origin = `annotation ${annotation}`;
  return parseInput(explicitRefSchema, parseYaml(written, origin), origin);
}

/** The readable explicit refs by annotation, and what is wrong with the others. */
export function explicitRefsOf(object: KubeObject): { refs: Map<string, ExplicitRef>; faults: Fault[] } {
  const refs = new Map<string, ExplicitRef>();
  const faults: Fault[] = [];
  for (const [annotation, written] of Object.entries(object.metadata.annotations ?? {})) {
    if (annotation !== EXPLICIT_REF && !annotation.startsWith(`${EXPLICIT_REF}.`)) continue;
    try {
      refs.set(annotation, parse(written, annotation));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      faults.push({
        message: error.message,
        fix: 'Write apiVersion, kind and name, each on a line of its own',
      });
    }
  }
  return { refs, faults };
}

/** As kapp writes it: keys sorted, extra ones kept. */
export function renameExplicitRef(written: string, name: string): string {
  const entries = Object.entries({ ...parse(written, EXPLICIT_REF), name });
  return toYaml(Object.fromEntries(entries.sort(([one], [other]) => (one < other ? -1 : 1))));
}
