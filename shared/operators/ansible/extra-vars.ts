import { Scalar } from 'yaml';
import { isTerminating, type KubeObject } from '../../kube/objects/kube-object.ts';
import { isPlainObject } from '../../kube/values/fields.ts';
import { toYaml } from '../../kube/yaml/write.ts';
import type { Cause } from '../owners/request.ts';
import { snakeCase, withSnakeKeys } from '../watches/snake-case.ts';
import type { Watch } from '../watches/watches.ts';

/** These steer Ansible itself: `ansible_python_interpreter` in a spec would pick the program that runs. */
const RESERVED = /^(ansible_.*|(playbook|inventory)_dir|inventory_(file|hostname)|role_path|hostvars|omit)$/;
/** No template starts with these, and Ansible would read `!unsafe "80"` as a number. */
const HARMLESS = /^([\w\s.:+~=,-]*|<<)$/;

export interface ExtraVar {
  value: unknown;
  /** Whether Ansible may evaluate the templates in it. */
  trusted: boolean;
}

/** Later ones win, in the operator SDK's order. */
export function extraVars(watch: Watch, owner: KubeObject, cause?: Cause): Map<string, ExtraVar> {
  const spec = isPlainObject(owner.spec) ? owner.spec : {};
  const parameters = Object.entries(spec)
    .map(([key, value]): [string, unknown] =>
      watch.snakeCaseParameters ? [snakeCase(key), withSnakeKeys(value)] : [key, value],
    )
    .filter(([name]) => !RESERVED.test(name));
  const whole = `_${watch.group}_${watch.kind.toLowerCase()}`.replace(/[.-]/g, '_');
  const { name, namespace = '' } = owner.metadata;
  const layers: [variables: object, trusted: boolean][] = [
    [Object.fromEntries(parameters), !watch.markUnsafe],
    [{ ansible_operator_meta: { name, namespace }, kube_ripple_cause: cause ?? {} }, false],
    [{ [whole]: owner, [`${whole}_spec`]: spec }, !watch.markUnsafe],
    [watch.vars, true],
    [isTerminating(owner) ? (watch.finalizer?.vars ?? {}) : {}, true],
  ];
  return new Map(
    layers.flatMap(([variables, trusted]) =>
      Object.entries(variables).map(([key, value]): [string, ExtraVar] => [key, { value, trusted }]),
    ),
  );
}

function scalarFor(value: unknown, trusted: boolean): Scalar {
  // To YAML 1.1, a number with an exponent and no point is text.
  if (typeof value !== 'string')
    return new Scalar(JSON.stringify(value ?? null).replace(/^(-?\d+)e/, '$1.0e'));
  const tag = trusted || HARMLESS.test(value) ? undefined : '!unsafe';
  return Object.assign(new Scalar(value), { type: Scalar.QUOTE_DOUBLE, tag });
}

/** YAML and never JSON, in which a spec could spell out Ansible's own markers such as `__ansible_vault`. */
export function extraVarsFile(variables: Map<string, ExtraVar>): string {
  const parts = [...variables].map(([name, { value, trusted }]) =>
    toYaml({ [name]: value ?? null }, (scalar) => scalarFor(scalar, trusted)),
  );
  return `---\n${parts.join('')}`;
}
