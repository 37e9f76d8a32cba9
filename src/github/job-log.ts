// The lines of a failed job's log that explain the failure.

import { stripVTControlCharacters } from "node:util";
import { clip, firstThatFit } from "../lib/format.js";

const EXCERPT_CHARACTERS = 4000;
const [LINES_BEFORE, LINES_AFTER] = [5, 14];

/** Tests that passed, whose names often speak of errors, and stack frames outside the project. */
const NOISE =
  /^\s*(?:[✓✔√] |ok \d|ok\s+\S+\s+[\d(]|PASS\b|\[ *(?:pass(?:ed)?|PASS(?:ED)?|OK|RUN) *\]|--- (?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT)|# Subtest|(?:---|\.\.\.|type: '\w+')$)|duration_ms|Failures: 0, Errors: 0|(?:Running|exit successfully:) `\S*rustc |\bDownload(?:ing|ed) from \w+: |\sPASSED\b|\.\.\. ok$|^[\s#]*(?:at|❯) .*(?:node:|node_modules|\/rustc\/|org\.junit|org\.apache\.maven|java\.base)|^\s*\d+: +(?:<?(?:core|std)::|__rustc|rust_begin_unwind)/;

/** Maven ends each failure with the same advice, and marks every line of it as an error. */
const MAVEN_ADVICE =
  /^\[ERROR\](?: *$| +(?:-> |\[Help|To see the full|Re-run Maven|For more info|After correcting|mvn <|Please refer))/;
/** How test runners, compilers and linters name a failure. */
const CAUSE =
  /\w(?:Error|Exception)\b(?::| \[|$)|^\W*(?:error|Error|ERROR|fatal)\b|:\d+(?::\d+)?:? +(?:- )?error\b|\): error\b|\bFAIL(?:ED|URE)?\b|^\s*(?:not ok|[✗✕×✖●] |\d+\) \S|Failure:$)|^E {3}|\bpanic(?::|ked)|^Traceback|\[fail(?:ed)?\]|^Failed tests:/;
/** Surefire's closing list, in its two forms, and its count. */
const SUREFIRE_FAILURE = /^ {2}\w+(?:\([\w.]+\):|\.\w+:\d+\S*) |Tests run: \d+, Failures: [1-9]/;

/** Every failure ends in these, so they tell none from another. */
const ANY_FAILURE = /Process completed with exit code|^npm (?:error|ERR!)|^make.*\*\*\*|Command failed with exit code/;

const isCause = (line = "") =>
  (CAUSE.test(line) || SUREFIRE_FAILURE.test(line) || line.startsWith("##[error]")) && !ANY_FAILURE.test(line);

/** A stack overflow prints the same few frames thousands of times, and the one that began it only at the end. */
const isRecursion = (line: string, at: number, lines: string[]) =>
  /:\d/.test(line) && [1, 2, 3, 4, 5, 6].some((gap) => line === lines[at - gap] && line === lines[at - 2 * gap]);

/** The step that failed: its command, and then its output. */
function failedStep(jobLog: string): string[] {
  // A step that may fail, or an annotation, can put an error before the one that ended the job.
  const exit = jobLog.indexOf("##[error]Process completed");
  const failure = exit >= 0 ? exit : jobLog.indexOf("##[error]");
  const nextStep = /##\[group\]|Post job cleanup/g;
  nextStep.lastIndex = failure;
  const end = (failure >= 0 && nextStep.exec(jobLog)?.index) || jobLog.length;
  const start = Math.max(0, jobLog.lastIndexOf("##[group]Run ", failure >= 0 ? failure : end), end - 4_000_000);
  const lines = stripVTControlCharacters(jobLog.slice(start, end))
    .split(/\r?\n/)
    .map((line) => line.replace(/^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?/, "").trimEnd())
    // ESLint pads each message to the longest, and names the rule only after that.
    .map((line) => (line.length > 300 ? clip(line.replace(/ {3,}/g, "  "), 300) : line));
  // The runner repeats the command there, with its shell and variables.
  if (lines[0]?.startsWith("##[group]Run ")) lines.splice(1, Math.max(0, lines.indexOf("##[endgroup]")));
  return lines.filter(
    (line, at) => line && !NOISE.test(line) && !MAVEN_ADVICE.test(line) && !isRecursion(line, at, lines),
  );
}

/** The command, the causes, the end, and as many lines around the first causes as fit. */
function excerptOf(lines: string[]): string {
  const indexes = [...lines.keys()];
  const causes = [...new Map(indexes.filter((at) => isCause(lines[at])).map((at) => [lines[at], at])).values()];
  const around = (at: number) => indexes.slice(Math.max(0, at - LINES_BEFORE), at + LINES_AFTER + 1);
  const first = causes.slice(0, 10);
  const rest = causes.length > 0 && lines.join("\n").length > EXCERPT_CHARACTERS ? causes : indexes.toReversed();
  // Many runners end with a list of all failures.
  const ends = [...indexes.slice(0, 1), ...first, ...indexes.slice(-6), ...causes.slice(-10)];
  // A failed comparison of long values prints both, and only then the lines that differ.
  const differences = (at: number) =>
    indexes
      .slice(at, at + 200)
      .filter((line) => /^\s*[-+] /.test(lines[line] ?? ""))
      .slice(0, 12);
  // A program that refuses its input says why first, and may then print pages of help.
  const opening = causes.length === 0 ? indexes.slice(0, LINES_AFTER) : [];
  const byWorth = new Set([...ends, ...opening, ...first.flatMap(differences), ...first.flatMap(around), ...rest]);
  const kept = firstThatFit([...byWorth], EXCERPT_CHARACTERS, (at) => (lines[at]?.length ?? 0) + 3);
  kept.sort((a, b) => a - b);
  return kept.map((at, nth) => `${at > (kept[nth - 1] ?? -1) + 1 ? "…\n" : ""}${lines[at]}`).join("\n");
}

/** Without what differs between the jobs of a matrix: times, versions, addresses and the checkout's place. */
const withoutAccidents = (line: string) =>
  line.replace(
    /\d+(?:\.\d+)? ?m?s\b|\d+(?:\.\d+){2,}|(?<=python)[\d.]+|0x[\da-f]+|(?<=' )\(\d+\)|(?<!\S)\S*[\\/]|\s/gi,
    "",
  );

/** Jobs that failed alike have the same `signature`. */
export function readJobLog(jobLog: string): { excerpt: string; signature: string } {
  const lines = failedStep(jobLog);
  // Some runners put the message before the line that says "failed", and some after.
  const telling = lines.filter((_, at) => lines.slice(Math.max(0, at - 2), at + 2).some(isCause));
  const signature = [...new Set((telling.length > 0 ? telling : lines).map(withoutAccidents))].sort().join("\n");
  return { excerpt: excerptOf(lines), signature };
}
