// The model sees neither line endings nor stray bytes. This module hides them, and puts them back into what it writes.
import { diffArrays } from "diff";
import { STRAY_BYTES } from "./encoding.js";

/** Past this many changed lines a comparison gets slow, and old and new lines are paired in their order. */
const MOST_COMPARED_CHANGES = 2000;

/** A lone CR ends a line only in a file that has no LF, as git and ripgrep count lines by LF. */
export const lineEndsOf = (text: string) => (text.includes("\n") ? /\r?\n/g : /\r/g);

export const withoutHiddenParts = (text: string, ends = lineEndsOf(text)) =>
  text.replace(ends, "\n").replace(STRAY_BYTES, "\ufffd");

/** Turns offsets in the visible text, asked for in rising order, into offsets in the file's text. */
export function offsetsIn(text: string): (visible: number) => number {
  let hidden = 0;
  let next = text.indexOf("\r\n");
  return (visible) => {
    for (; next >= 0 && next - hidden < visible; hidden++) next = text.indexOf("\r\n", next + 2);
    return visible + hidden;
  };
}

/** Gives the ending of the line that an offset lies in, or else of the line before. Ask in rising order. */
export function endingsIn(text: string): (offset: number) => string {
  const ends = text.matchAll(lineEndsOf(text));
  let ending = "\n";
  let reach = 0;
  return (offset) => {
    while (reach <= offset) {
      const { value } = ends.next();
      ending = value?.[0] ?? ending;
      reach = value ? value.index + ending.length : Number.POSITIVE_INFINITY;
    }
    return ending;
  };
}

/** Each U+FFFD in the new lines stands for the stray byte that the model saw in its place. */
function withStraysOf(removed: string[], added: string[]): string[] {
  const old = removed.join("");
  const marks = added.join("").split("\ufffd").length - 1;
  if (marks === 0 || old.search(STRAY_BYTES) < 0) return added;
  const originals = old.match(/[\udc00-\udcff\ufffd]/gu) ?? [];
  if (originals.length !== marks) {
    throw new Error(
      "\ufffd stands for bytes that are not valid text. Keep all of them in a line, or edit around them.",
    );
  }
  let next = 0;
  return added.map((line) => line.replaceAll("\ufffd", () => originals[next++] ?? ""));
}

/**
 * `wanted`, to stand where `old` does. A line that stays keeps its bytes, a changed line its ending, and a new line
 * gets that of its neighbour, or else `ending`. A CRLF that the model spelt out is taken as it is.
 */
export function withHiddenParts(old: string, wanted: string, ends: RegExp, ending: string): string {
  const endings = old.match(ends) ?? [];
  if (old.search(STRAY_BYTES) < 0 && endings.every((one) => one === ending)) {
    return wanted.replace(/(?<!\r)\n/g, ending);
  }

  const oldLines = old.split(ends);
  const newLines = wanted.split("\n");
  const seen = oldLines.map((line) => line.replace(STRAY_BYTES, "\ufffd"));
  const changes = diffArrays(seen, newLines, { maxEditLength: MOST_COMPARED_CHANGES }) ?? [
    { removed: true, added: false, value: seen },
    { removed: false, added: true, value: newLines },
  ];

  const lines: [text: string, ending: string][] = [];
  let at = 0;
  let removedFrom = 0;
  for (const { added, removed, value } of changes) {
    const from = added ? removedFrom : at;
    if (!added) at += value.length;
    if (removed) continue;
    const replaced = oldLines.slice(from, at);
    for (const [index, line] of (added ? withStraysOf(replaced, value) : replaced).entries()) {
      const origin = Math.max(0, Math.min(from + index, at - 1));
      lines.push([line, added && line.endsWith("\r") ? "\n" : (endings[origin] ?? ending)]);
    }
    removedFrom = at;
  }
  return lines.map(([line, end], index) => (index < lines.length - 1 ? line + end : line)).join("");
}
