// The block with which the model says how it ended. It costs no repair turn, so it is read leniently, and never shown.

import { jsonrepair } from "jsonrepair";
import { z } from "zod";
import { paragraphs, parseJson } from "../lib/format.js";
import { withUnixLineEnds } from "../lib/markdown-parser.js";

const STATUSES = {
  done: /^(done|complete|success|finished)/i,
  question: /^(question|needs?.(input|info|clarif))/i,
  unfinished: /^(unfinished|incomplete|partial|blocked|fail|in.progress)/i,
};
type Status = keyof typeof STATUSES;

const statusNamed = (word: string) =>
  word.includes("|") ? undefined : (Object.keys(STATUSES) as Status[]).find((status) => STATUSES[status].test(word));

/** A field that makes no sense is left out, and the others still count. */
const field = <T>(schema: z.ZodType<T>) => schema.optional().catch(undefined);

const line = z
  .string()
  .trim()
  .regex(/[\p{L}\p{N}]/u);

const REPLY = z.object({
  thread: z.coerce
    .string()
    .regex(/\d/)
    .transform((id) => Number(id.replace(/\D/g, ""))),
  body: z.string().trim().min(1),
  resolve: field(z.boolean().or(z.stringbool())),
});

const OUTCOME = z.object({
  status: field(line.transform(statusNamed)),
  title: field(line),
  description: field(line.or(z.array(z.string()).transform((lines) => lines.join("\n")))),
  closes: field(z.boolean().or(z.stringbool())),
  /** A draft's whole task is finished, even if this run changed nothing. */
  ready: field(z.boolean().or(z.stringbool())),
  /** The message of a follow-up's commit, as `title` is then about the earlier work too. */
  commit: field(line),
  /** Answers to review threads, each named by its first comment. */
  replies: field(z.array(field(REPLY)).transform((replies) => replies.filter((reply) => reply !== undefined))),
  /** Which of `title` and `description` a person asked to have changed. */
  reword: field(z.array(z.string()).or(z.string().transform((name) => [name]))),
});

export type Outcome = z.infer<typeof OUTCOME>;

const FENCE = "(?<!`)`{3,}|(?<!~)~{3,}";
/** The label is `outcome` in any dress. It may have slipped to the fence's first line. */
const LABELLED = new RegExp(
  String.raw`(?:${FENCE}) ?(?:json[c5]?[\s:._="'/-]{0,4}(?:title=")?)?outcome(?:[.:]json)?["':]?(?=[ \t]*(?:[\n{]|$))|^<(?:json:)?outcome>`,
  "gim",
);
const UNLABELLED = /^ {0,3}(?:```|~~~)(?:json)?(?=\s*\{\s*"(?:status|title)")/gim;
const CLOSING = new RegExp(`${FENCE}|</(?:json:)?outcome>`, "g");
/** A description may hold fences of its own, and line breaks that are not escaped. */
const STRING_OR_CLOSING = new RegExp(String.raw`(?<!\\)"(?:[^"\\]|\\[\s\S])*"|${CLOSING.source}`, "g");

/** Parts what follows an opening fence into the block's text and the rest of the reply. */
function untilClosed(text: string): [inside: string, after: string] {
  const first = (pattern: RegExp) => {
    for (const found of text.matchAll(pattern)) if (!found[0].startsWith('"')) return found;
    return undefined;
  };
  // A stray quotation mark can hide the fence, and a model can forget it.
  const end =
    first(STRING_OR_CLOSING) ??
    /(?<=\}\s{0,9})(?:`{3,}|~{3,})/.exec(text) ??
    first(CLOSING) ??
    /(?<=\})\n\n/.exec(text);
  return end ? [text.slice(0, end.index), text.slice(end.index + end[0].length)] : [text, ""];
}

function fieldsIn(json: string): object {
  let value = parseJson(json);
  try {
    value ??= parseJson(jsonrepair(json));
  } catch {}
  const [found] = [value].flat();
  const entries = Object.entries(found?.constructor === Object ? found : {});
  // The last field of a reply that was cut off is not whole.
  const whole = json.includes("}") || /["\]e]\s*$/.test(json) ? entries : entries.slice(0, -1);
  return Object.fromEntries(whole.map(([key, given]) => [key.toLowerCase(), given]));
}

/** A plain `json` block counts if it ends the reply, has only our fields, and is not introduced as part of the answer. */
function unlabelled(reply: string): { text: string; fields: object } | undefined {
  const opening = [...reply.matchAll(UNLABELLED)].at(-1);
  if (!opening) return undefined;
  const [inside, after] = untilClosed(reply.slice(opening.index + opening[0].length));
  const fields = fieldsIn(inside);
  const text = reply
    .slice(0, opening.index)
    .trimEnd()
    .replace(/(^|\n)[#* ]*(json:)?outcome[:*]*$/i, "");
  const isOurs = OUTCOME.strict().safeParse(fields).data?.status && !after.trim() && !text.endsWith(":");
  return isOurs ? { text, fields } : undefined;
}

/** The reply without its outcome blocks, and what they say. With `labelledOnly`, a plain `json` block is the answer's. */
export function readOutcome(reply: string, labelledOnly = false): { text: string; outcome?: Outcome } {
  let [text, rest] = ["", withUnixLineEnds(reply)];
  let fields: object | undefined;
  for (;;) {
    LABELLED.lastIndex = 0;
    const opening = LABELLED.exec(rest);
    if (!opening) break;
    text = paragraphs(text, rest.slice(0, opening.index).trim());
    const [inside, after] = untilClosed(rest.slice(opening.index + opening[0].length));
    [fields, rest] = [Object.assign(fields ?? {}, fieldsIn(inside)), after];
  }
  const read = fields ? { text: paragraphs(text, rest.trim()), fields } : !labelledOnly && unlabelled(rest);
  if (!read) return { text: reply };
  const given = Object.entries(OUTCOME.parse(read.fields)).filter(([, value]) => value !== undefined);
  return { text: read.text.trim(), outcome: Object.fromEntries(given) };
}
