// Looks up places in a source map, as ECMA-426 defines it. It keeps no table, since few programs
// ever need one.

/** @typedef {{file: string, line: number, column: number}} Place both numbers start at 1 */

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** Adds a segment's numbers to those so far. @type {(segment: string, sums: number[]) => number} */
function addSegment(segment, sums) {
  let count = 0;
  let value = 0;
  let shift = 0;
  for (const character of segment) {
    const digit = DIGITS.indexOf(character);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit & 32) continue;
    sums[count++] += value & 1 ? -(value >>> 1) : value >>> 1;
    value = shift = 0;
  }
  return count;
}

export class SourceMap {
  /** @type {{sources: string[], lines: string[]} | undefined} */
  #parsed;
  /** The sums at the start of each line that has been passed. */
  #starts = [[0, 0, 0, 0, 0]];

  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  #parse() {
    const { sources, mappings } = JSON.parse(this.text);
    return { sources, lines: mappings.split(";") };
  }

  /** Nothing, for code that the bundler added. @type {(place: Place) => Place | undefined} */
  find({ line, column }) {
    const { sources, lines } = (this.#parsed ??= this.#parse());
    if (line > lines.length) return undefined;
    for (let next = this.#starts.length; next < line; next++) {
      const sums = [...this.#starts[next - 1]];
      for (const segment of lines[next - 1].split(",")) addSegment(segment, sums);
      this.#starts.push(sums.with(0, 0));
    }

    const sums = [...this.#starts[line - 1]];
    let found;
    for (const segment of lines[line - 1].split(",")) {
      const hasSource = addSegment(segment, sums) >= 4;
      if (found && sums[0] >= column) break;
      if (hasSource) found = { file: sources[sums[1]], line: sums[2] + 1, column: sums[3] + 1 };
    }
    return found;
  }
}
