const TOKEN = /\s*(log_id\("[^"]*"\)|(?:[\w.]|"[^"]*")+(?:=~|=|>|:)(?:"[^"]*"|\d+|\*)|AND|OR|NOT|[()])/gy;

function holds(term, entry) {
  const log = /^log_id\("(.*)"\)$/.exec(term);
  if (log) return entry.logName.endsWith(`/logs/${encodeURIComponent(log[1])}`);
  const [, path, operator, operand] = /^((?:[\w.]|"[^"]*")+)(=~|=|>|:)"?(.*?)"?$/.exec(term);
  const value = path.match(/"[^"]*"|\w+/g).reduce((at, field) => at?.[field.replaceAll('"', '')], entry);
  if (value === undefined) return false;
  if (operator === '=~') return new RegExp(operand).test(value);
  if (operator === '>') return value > Number(operand);
  return operator === ':' ? operand === '*' : value === operand;
}

/**
 * Whether a log entry passes a Cloud Logging query. It knows only the syntax that our sinks use, and throws at
 * any other. As in Logging, NOT binds tightest, then OR, then AND; and a missing field fails a comparison.
 */
export function passes(query, entry) {
  const matches = [...query.trim().matchAll(TOKEN)];
  const rest = query.trim().slice(matches.reduce((length, [text]) => length + text.length, 0));
  if (rest) throw new Error(`cannot read the query from: ${rest}`);
  const tokens = matches.map(([, token]) => token);
  const take = (token) => tokens[0] === token && Boolean(tokens.shift());
  function one() {
    if (take('NOT')) return !one();
    if (!take('(')) return holds(tokens.shift(), entry);
    const inner = all();
    if (!take(')')) throw new Error('a parenthesis is not closed');
    return inner;
  }
  function any() {
    const results = [one()];
    while (take('OR')) results.push(one());
    return results.includes(true);
  }
  function all() {
    const results = [];
    while (tokens.length > 0 && tokens[0] !== ')') if (!take('AND')) results.push(any());
    return !results.includes(false);
  }
  return all();
}
