import { clip, linesWithin } from "../../lib/format.js";

const MOST_CHARACTERS = 3000;
const LINE_CHARACTERS = 400;
/** The share of the wanted text that a place must have to be worth showing. */
const LEAST_LIKENESS = 0.4;

/** Calls `visit` with each run of three characters, white space aside. */
function eachTrigram(line: string, visit: (trigram: string) => void): void {
  const text = ` ${line.replace(/\s+/g, "")} `;
  for (let at = 0; at + 3 <= text.length; at++) visit(text.slice(at, at + 3));
}

/** The numbered lines of `text` that are most like `wanted`. One pass, with a window of as many lines as it has. */
export function nearestLines(text: string, wanted: string): string | undefined {
  const wantedLines = wanted.trim().split("\n");
  const lacking = new Map<string, number>();
  let total = 0;
  for (const line of wantedLines) {
    eachTrigram(line, (trigram) => {
      lacking.set(trigram, (lacking.get(trigram) ?? 0) + 1);
      total++;
    });
  }

  let found = 0;
  let size = 0;
  const move = (line: string, by: 1 | -1) =>
    eachTrigram(line, (trigram) => {
      size += by;
      const before = lacking.get(trigram);
      if (before === undefined) return;
      lacking.set(trigram, before - by);
      found += Math.max(before, 0) - Math.max(before - by, 0);
    });

  const lines = text.split("\n");
  let best = { score: total * LEAST_LIKENESS, end: 0 };
  for (const [index, line] of lines.entries()) {
    move(line, 1);
    move(lines[index - wantedLines.length] ?? "", -1);
    // Of two places that have as much of it, the one that starts alike wins, and then the one with less besides.
    const startsAlike = lines[index + 1 - wantedLines.length]?.trim() === wantedLines[0]?.trim();
    const score = found + (Number(startsAlike) + found / (size + 1)) / 2;
    if (score > best.score) best = { score, end: index + 1 };
  }
  if (best.end === 0) return undefined;

  const start = Math.max(0, best.end - wantedLines.length);
  const shown = lines.slice(start, best.end).map((line, at) => `${start + at + 1}\t${clip(line, LINE_CHARACTERS)}`);
  return linesWithin(shown, MOST_CHARACTERS);
}
