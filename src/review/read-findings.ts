import { z } from "zod";
import { messageOf } from "../lib/errors.js";
import { codeBlocksOf, withoutBlocks } from "../lib/prose.js";
import type { Finding } from "./finding.js";

const SEVERITY_WORDS: [Finding["severity"], RegExp][] = [
  ["critical", /^(critical|blocker)$/i],
  ["major", /^(major|high|error)$/i],
  ["nit", /^(nit|nitpick|info|low)$/i],
];

const severityOf = (word = "") => SEVERITY_WORDS.find(([, words]) => words.test(word))?.[0] ?? "minor";

const lineNumber = z.preprocess((value) => value || undefined, z.coerce.number().int().positive().optional());

const optionalText = z.preprocess((value) => value ?? undefined, z.string().optional());

const lines = optionalText.transform((text) => text?.replace(/\r\n/g, "\n").replace(/\n$/, ""));

const FINDING = z.object({
  path: z
    .string()
    .regex(/^[^\0\p{Surrogate}]{1,1000}$/u, "Give the file's path")
    .transform((path) => path.replace(/^\.\//, "")),
  line: lineNumber,
  start_line: lineNumber,
  side: optionalText.transform((side): Finding["side"] => (side?.toUpperCase() === "LEFT" ? "LEFT" : "RIGHT")),
  severity: optionalText.transform(severityOf),
  body: z.string().trim().min(1),
  original: lines,
  suggestion: lines,
});

/** Prompts written for other actions put the suggestion in the body. */
function liftSuggestion(finding: Finding): Finding {
  const block = codeBlocksOf(finding.body).find(({ info }) => info === "suggestion");
  if (!block) return finding;
  return {
    ...finding,
    body: withoutBlocks(finding.body, [block]) || "Suggested change:",
    suggestion: block.text.replace(/\n$/, ""),
  };
}

/** Removes every block with this tag, and returns them in order. */
function takeBlocks(answer: string, tag: string): { rest: string; blocks: string[] } {
  const found = codeBlocksOf(answer).filter(({ info }) => info.replace(/\s/g, "") === tag);
  return {
    rest: withoutBlocks(answer, found),
    blocks: found.map(({ text }) => text),
  };
}

export interface ReadFindings {
  /** The answer without the blocks that were understood. */
  answer: string;
  findings: Finding[];
  fixed: string[];
  /** The answer has no block that could be read, so its words may hold findings. */
  unlisted: boolean;
  fault?: string;
}

function withRange(finding: { line?: unknown } | null) {
  const [, start, line] = /^(\d+) ?- ?(\d+)$/.exec(String(finding?.line)) ?? [];
  return line ? { ...finding, start_line: start, line } : finding;
}

function parseFindings(json: string): { findings: Finding[]; fault?: string } {
  try {
    const value = JSON.parse(json);
    const parsed = z.array(FINDING).safeParse([value?.findings ?? value].flat().map(withRange));
    if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
    return { findings: parsed.data.map(liftSuggestion) };
  } catch (error) {
    return { findings: [], fault: `The \`json:findings\` block is malformed. ${messageOf(error)}` };
  }
}

/** A malformed block is dropped when a repair follows it, and otherwise stays in the answer, as text. */
export function readFindings(text: string, required: boolean): ReadFindings {
  const { rest: withFindings, blocks: fixedBlocks } = takeBlocks(text.trim(), "json:fixed");
  const { rest, blocks } = takeBlocks(withFindings, "json:findings");
  const fixed = fixedBlocks.at(-1)?.match(/F\d+/g) ?? [];
  const parsed = blocks.map(parseFindings);
  const fault = parsed.at(-1)?.fault;
  const missing = required && blocks.length === 0 ? "It has no `json:findings` block." : undefined;
  const findings = parsed.flatMap((block) => block.findings);
  return {
    answer: fault ? withFindings : rest,
    findings,
    fixed,
    unlisted: Boolean(fault) || blocks.length === 0,
    fault: fault ?? missing,
  };
}
