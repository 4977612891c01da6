// JSON that loses nothing. JSON.parse rounds large integers and hides a repeated key.
// An integer becomes a BigInt, and an object has no prototype.

export class Refusal extends Error {}

export function need(holds, fault) {
  if (!holds) throw new Refusal(fault);
}

/** A number that is too large to convert, kept as it was written. */
class Verbatim {
  constructor(text) {
    this.text = text;
  }
}

const MAX_DEPTH = 500;
const MAX_DIGITS = 4000;
const SPACE = /[ \t\r\n]*/y;
const STRING_STOP = /["\\]/g;
const SCALAR = /true|false|null|NaN|-?Infinity|-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const WORDS = new Map([
  ["true", true],
  ["false", false],
  ["null", null],
  ...["NaN", "Infinity", "-Infinity"].map((word) => [word, word]),
]);

export function parse(text) {
  let at = 0;
  const malformed = () => new Refusal(`it is not valid JSON at character ${at + 1}`);

  function peek() {
    SPACE.lastIndex = at;
    SPACE.test(text);
    at = SPACE.lastIndex;
    return text[at];
  }

  function take(mark) {
    if (peek() !== mark) throw malformed();
    at++;
  }

  function string() {
    take('"');
    STRING_STOP.lastIndex = at;
    for (let stop; (stop = STRING_STOP.exec(text)) && stop[0] !== '"'; ) STRING_STOP.lastIndex++;
    const end = STRING_STOP.lastIndex;
    try {
      const found = JSON.parse(text.slice(at - 1, end));
      at = end;
      return found;
    } catch {
      throw malformed();
    }
  }

  function scalar() {
    SCALAR.lastIndex = at;
    const [token, fraction, exponent] = SCALAR.exec(text) ?? [];
    if (!token) throw malformed();
    at += token.length;
    if (WORDS.has(token)) return WORDS.get(token);
    if (fraction || exponent) return Number.isFinite(+token) ? +token : new Verbatim(token);
    return token.length <= MAX_DIGITS ? BigInt(token) : new Verbatim(token);
  }

  function items(close, read) {
    at++;
    for (let first = true; peek() !== close; first = false) {
      if (!first) take(",");
      read();
    }
    at++;
  }

  function value(depth) {
    need(depth < MAX_DEPTH, "it is nested too deeply");
    const mark = peek();
    if (mark === "[") {
      const list = [];
      items("]", () => list.push(value(depth + 1)));
      return list;
    }
    if (mark === "{") {
      const object = Object.create(null);
      items("}", () => {
        const key = string();
        need(!(key in object), `the key '${key.slice(0, 64)}' is repeated in one object`);
        take(":");
        object[key] = value(depth + 1);
      });
      return object;
    }
    return mark === '"' ? string() : scalar();
  }

  const found = value(0);
  if (peek() !== undefined) throw malformed();
  return found;
}

export const isObject = (value) =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === null;
export const isText = (value) => typeof value === "string";
export const isCount = (value) => typeof value === "bigint" && value >= 0n;
export const isListOf = (test) => (value) => Array.isArray(value) && value.every(test);
export const isRanges = isListOf((range) => isListOf(isCount)(range) && range.length === 2);

/** Whether two parsed values are equal. Key order, and 1 against 1.0, do not count. */
export function same(a, b) {
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((each, at) => same(each, b[at]));
  }
  if (isObject(a)) {
    const keys = Object.keys(a);
    return (
      isObject(b) &&
      keys.length === Object.keys(b).length &&
      keys.every((key) => same(a[key], b[key]))
    );
  }
  if (a instanceof Verbatim) return b instanceof Verbatim && a.text === b.text;
  const exact = (value) => (Number.isInteger(value) ? BigInt(value) : value);
  return exact(a) === exact(b);
}
