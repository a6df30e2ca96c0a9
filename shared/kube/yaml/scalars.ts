const WORDS = new Map<string, boolean | null>([
  ...'y Y yes Yes YES on On ON true True TRUE'.split(' ').map((word) => [word, true] as const),
  ...'n N no No NO off Off OFF false False FALSE'.split(' ').map((word) => [word, false] as const),
  ...['', '~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
]);

/** An unquoted scalar as Kubernetes' Go parser reads it: `yes` and `0644` count; dates and `22:22` stay text. */
export function plainScalar(text: string): string | number | boolean | null {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (/^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) return NaN;
  if (!/^([-+\d]|\.\d)/.test(text)) return text;
  const sign = text.startsWith('-') ? -1 : 1;
  const digits = text.replaceAll('_', '').replace(/^[-+]/, '');
  if (/^0[0-7]+$/.test(digits)) return sign * parseInt(digits, 8);
  const isNumber = /^(0x[\da-f]{1,16}|0o[0-7]+|0b[01]+|(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?)$/i.test(digits);
  // A commit hash such as 12e4567 overflows, and so stays text.
  return isNumber && Number.isFinite(Number(digits)) ? sign * Number(digits) : text;
}

/** For text in double quotes: escapes what JSON leaves raw but Go's YAML parser refuses, or takes for a line break. */
export function escapeForYaml(json: string): string {
  return json.replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
