import { listAt, stringsAt, valueAt } from '../../shared/objects/fields.ts';

/** Hiding shorter ones would shred every message, and give them away by the gaps. */
const SHORTEST = 4;

/** The Secret values that passed the proxy in one run, so that what Ansible says can be cleaned of them. */
export class SeenSecrets {
  private readonly forms = new Set<string>();

  /** Takes a Secret, a list of them, or a patch to one. */
  note(body: unknown): void {
    for (const item of listAt(body, ['items'])) this.note(item);
    for (const value of Object.values(stringsAt(body, ['stringData']))) this.add(value);
    for (const value of Object.values(stringsAt(body, ['data']))) this.addEncoded(value);
    for (const operation of listAt(body, [])) {
      const value = valueAt(operation, ['value']);
      if (typeof value === 'string') this.addEncoded(value);
      else this.note({ data: value });
    }
  }

  redact(text: string): string {
    const longestFirst = [...this.forms].sort((one, other) => other.length - one.length);
    return longestFirst.reduce((cleaned, form) => cleaned.replaceAll(form, '[secret]'), text);
  }

  private addEncoded(value: string): void {
    // As it is too: a value that was not encoded is just what the API server complains of.
    this.add(value);
    this.add(Buffer.from(value, 'base64').toString());
  }

  private add(value: string): void {
    if (value.length < SHORTEST) return;
    const forms = [value, Buffer.from(value).toString('base64'), JSON.stringify(value).slice(1, -1)];
    for (const form of [...forms, ...value.split(/\r?\n/).filter((line) => line.length >= 2 * SHORTEST)])
      this.forms.add(form);
  }
}
