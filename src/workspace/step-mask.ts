// What an earlier step wrote into a tracked file may be a credential, so no commit or patch may show it.

/** The lines that a step replaced, and those that it put in their place. */
export interface StepsChange {
  committed: string[];
  written: string[];
}

/** Some passwords have no letter, but a shorter run of marks is ordinary code. */
const WORD = /[\w\x80-\xff]+|[^\w\s\x80-\xff]{8,}/g;
const WORD_OR_CHARACTER = /[\w\x80-\xff]+|[\s\S]/g;
/** Quotes stay, so that a masked line keeps its shape. */
const MARK = /[^\w\s"'\x80-\xff]/g;
/** A shared piece of this length tells an altered copy. A shorter word must be in the copy whole. */
const PIECE_CHARACTERS = 6;
const SHORT_WORDS = [4, 5];

/** What `written` has between the start and the end that it shares with `committed`. */
function differingPart(committed: string, written: string): string {
  const [old = [], now = []] = [committed, written].map((text) => text.match(WORD_OR_CHARACTER) ?? []);
  const most = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === now[start]) start++;
  while (start + end < most && old.at(-1 - end) === now.at(-1 - end)) end++;
  return now.slice(start, now.length - end).join("");
}

const partsOf = ({ committed, written }: StepsChange) =>
  committed.length === written.length
    ? written.map((line, at) => differingPart(committed[at] ?? "", line))
    : differingPart(committed.join(""), written.join(""));

const piecesOf = (word: string, length = PIECE_CHARACTERS) =>
  Array.from({ length: word.length - length + 1 }, (_, at) => word.slice(at, at + length));

/** Returns what turns each of the step's words into `***`, with its altered copies and the step's marks around it. */
export function maskOf(changes: StepsChange[]): (line: string) => string {
  const stepsText = changes.flatMap(partsOf).join("\n");
  const words = new Set(stepsText.match(WORD));
  const known = new Set(changes.flatMap(({ committed }) => committed.join("").match(WORD) ?? []));
  const pieces = new Set([...words].flatMap((word) => (known.has(word) ? [] : [word, ...piecesOf(word)])));
  const isCopy = (word: string) =>
    [PIECE_CHARACTERS, ...SHORT_WORDS].some((length) => piecesOf(word, length).some((piece) => pieces.has(piece)));
  // No text file holds NUL, so it can stand for a hidden word.
  const hide = (word: string) => (words.has(word) || (!known.has(word) && isCopy(word)) ? "\0" : word);
  const marks = [...new Set(stepsText.match(MARK))].map((mark) => `\\${mark}`).join("");
  const run = new RegExp(`[\0${marks}]+`, "g");
  return (line) => line.replace(WORD, hide).replace(run, (found) => (found.includes("\0") ? "***" : found));
}
