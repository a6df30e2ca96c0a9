import { InputError } from '../objects/input-error.ts';
import type { KubeObject } from '../objects/kube-object.ts';
import { annotation } from '../objects/metadata.ts';

/** Undefined if the annotation is absent. An InputError comes out with the annotation's name in front. */
export function readAnnotation<Value>(
  object: KubeObject,
  name: string,
  parse: (text: string) => Value,
): Value | undefined {
  const text = annotation(object, name);
  try {
    return text === undefined ? undefined : parse(text);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${name}: ${error.message}`) : error;
  }
}

/** Hands back an InputError as a value, for a plan to report. */
export function orFault<Value>(read: () => Value): Value | InputError {
  try {
    return read();
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
}
