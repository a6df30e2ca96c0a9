import { CST, Lexer } from 'yaml';
/** Whether the lexer has given up on a flow collection or a quoted scalar before its end. */
function isCutShort(lexeme: string): boolean {
  if (lexeme.startsWith("'")) return lexeme.split("'").length % 2 === 0;
  if (lexeme.startsWith('"')) return !lexeme.replace(/\\./gs, '').slice(1).endsWith('"');
  return CST.tokenType(lexeme) === 'flow-error-end';
}

/** Where a stream of lexemes is, and where the outermost bracket or quote around it began. */
class Position {
  offset = 0;
  /** How many lexemes have passed since `start`. */
  count = 0;
  start = 0;
  /** Whether the next lexeme is the text of a plain or block scalar, in which any character is only text. */
  inScalar = false;
  private depth = 0;

  /** Call it before each lexeme. */
  mark(): void {
    if (this.depth === 0) [this.start, this.count] = [this.offset, 0];
  }

  pass(lexeme: string): void {
    const type = this.inScalar ? undefined : CST.tokenType(lexeme);
    if (type === 'flow-map-start' || type === 'flow-seq-start') this.depth++;
    else if (type === 'flow-map-end' || type === 'flow-seq-end') this.depth = Math.max(0, this.depth - 1);
    else if (type === 'flow-error-end') this.depth = 0;
    if (this.inScalar || ![CST.DOCUMENT, CST.FLOW_END, CST.SCALAR].includes(lexeme))
      this.offset += lexeme.length;
    this.inScalar = type === 'scalar';
    this.count++;
  }
}

/**
 * Go's parser lets brackets and quotes go on at any indentation, and charts rely on that. The library allows it only
 * at the top level. So where it gives up, a new lexer starts at the opening bracket or quote, and reads on from there.
 */
export function* lenientLexemes(text: string): Generator<string> {
  const position = new Position();
  let lexemes = new Lexer().lex(text);
  let restartedAt = -1;
  for (let next = lexemes.next(); !next.done; next = lexemes.next()) {
    position.mark();
    if (position.inScalar || restartedAt === position.start || !isCutShort(next.value)) {
      position.pass(next.value);
      yield next.value;
      continue;
    }
    restartedAt = position.start;
    lexemes = new Lexer().lex(text.slice(restartedAt));
    // What has been given out already, and the new lexer's start of a document.
    for (let skipped = 0; skipped <= position.count; skipped++) lexemes.next();
  }
}
