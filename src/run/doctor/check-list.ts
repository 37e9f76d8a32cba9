import { problemOf } from "../../lib/errors.js";
import { paragraphs, plural } from "../../lib/format.js";
import { plainLine } from "../../lib/markdown.js";
import { redact } from "../../lib/redact.js";

/** One line of the check-list. */
export interface Checked {
  /** A run works despite a `warning`. */
  verdict: "passed" | "warning" | "failed";
  text: string;
  /** What to change. */
  remedy?: string;
}

export const checkPassed = (text: string): Checked => ({ verdict: "passed", text });
export const checkWarns = (text: string, remedy: string): Checked => ({ verdict: "warning", text, remedy });
export const checkFailed = (text: string, remedy: string): Checked => ({ verdict: "failed", text, remedy });

/** A check that throws has failed, and the others go on. */
export async function checkLines(title: string, check: () => Promise<Checked | Checked[]>): Promise<TitledCheck[]> {
  const found = await check().catch((error) => {
    const { cause, remedy } = problemOf(error);
    // Providers' and servers' words stay text.
    return checkFailed(plainLine(redact(cause), 800), remedy);
  });
  return [found].flat().map((one) => ({ ...one, title }));
}

export type TitledCheck = Checked & { title: string };

const MARKS = { passed: "✅", warning: "⚠️", failed: "❌" };

export function renderCheckList(lines: TitledCheck[]): { headline: string; text: string } {
  const failures = lines.filter(({ verdict }) => verdict === "failed").length;
  const headline = failures > 0 ? `${plural(failures, "check")} failed` : "The workflow is ready";
  const items = lines.map(
    ({ verdict, title, text, remedy }) =>
      `- ${MARKS[verdict]} **${title}:** ${text}${remedy ? ` **Next:** ${remedy}` : ""}`,
  );
  return { headline, text: paragraphs(`### ${headline}`, items.join("\n")) };
}
