import { listAt, stringAt, stringsAt, valueAt } from '../../kube/values/fields.ts';

/** Hiding shorter ones would shred every message, and give them away by the gaps. */
const SHORTEST = 4;
const LONGEST_NAME = 253;
const HOST_KEY = /host(name)?$/i;

/** The Secret values that passed the proxy in one run, so that what Ansible says can be cleaned of them. */
export class SeenSecrets {
  private readonly forms = new Set<string>();
  /** Values that are hidden even if an object has that very name: all but hosts. */
  private readonly confidential = new Set<string>();
  private readonly names = new Set<string>();

  /** Takes a Secret, a list of them, or a patch to one. */
  note(body: unknown): void {
    for (const item of listAt(body, ['items'])) this.note(item);
    for (const [key, value] of Object.entries(stringsAt(body, ['stringData']))) this.add(value, key);
    for (const [key, value] of Object.entries(stringsAt(body, ['data']))) this.addEncoded(value, key);
    for (const operation of listAt(body, [])) {
      const value = valueAt(operation, ['value']);
      if (typeof value === 'string') this.addEncoded(value);
      else this.note({ data: value });
    }
  }

  /** Takes an answer of the API server. */
  noteNames(body: unknown): void {
    for (const object of [body, ...listAt(body, ['items'])]) {
      const name = stringAt(object, ['metadata', 'name']);
      if (name) this.names.add(name);
    }
  }

  /** A Secret often holds a host name. The Service `db` and the Pod `db-0` keep their names, which all can see. */
  redact(text: string): string {
    const longestFirst = [...this.forms].sort((one, other) => other.length - one.length);
    return longestFirst.reduce(
      (cleaned, form) =>
        cleaned.replaceAll(form, (_, at: number) => (this.isInName(cleaned, at, form) ? form : '[secret]')),
      text,
    );
  }

  private isInName(text: string, at: number, form: string): boolean {
    const before = /[a-z0-9-]*$/.exec(text.slice(Math.max(0, at - LONGEST_NAME), at))?.[0] ?? '';
    const after =
      /^[a-z0-9-]*/.exec(text.slice(at + form.length, at + form.length + LONGEST_NAME))?.[0] ?? '';
    const word = before + form + after;
    return this.names.has(word) && !this.confidential.has(word);
  }

  private addEncoded(value: string, key = ''): void {
    // As it is too: a value that was not encoded is just what the API server complains of.
    this.add(value, key);
    this.add(Buffer.from(value, 'base64').toString(), key);
  }

  private add(value: string, key: string): void {
    if (value.length < SHORTEST) return;
    if (!HOST_KEY.test(key)) this.confidential.add(value);
    const forms = [value, Buffer.from(value).toString('base64'), JSON.stringify(value).slice(1, -1)];
    for (const form of [...forms, ...value.split(/\r?\n/).filter((line) => line.length >= 2 * SHORTEST)])
      this.forms.add(form);
  }
}
