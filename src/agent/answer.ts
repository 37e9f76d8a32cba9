// The model's answer, and the parts of it that the action reads: its outcome, a review's findings, and structured output.

import { loadSchema } from "../config/deep-checks.js";
import { messageOf } from "../lib/errors.js";
import { linesWithin, oneLine, paragraphs } from "../lib/format.js";
import { codeBlocksOf } from "../lib/prose.js";
import { bySeverity } from "../review/finding.js";
import type { ReadFindings } from "../review/read-findings.js";
import type { RunContext } from "../run/context.js";
import { readOutcome } from "./outcome.js";
import type { Call } from "./understand.js";

/** All that the model said after its last real tool call. A todo update is not one. */
export class Answer {
  private said: string[] = [];
  private earlier: string[] = [];
  /** Present once the blocks of the latest reply have been read. */
  private fault?: { text?: string };

  /** What the finished parts of a long review came to. */
  private readonly parts: ReadFindings[] = [];
  private latest: ReadFindings = { answer: "", findings: [], fixed: [], unlisted: false };

  constructor(private readonly run: RunContext) {}

  get text(): string {
    return this.said.join("\n\n");
  }

  add(reply: string, calls: Call[]): void {
    const { config, journal } = this.run;
    const { text, outcome } = readOutcome(reply, Boolean(config["output-schema"]));
    const worksOn = calls.some(({ name }) => name !== "TodoWrite");
    if (worksOn) this.said = [];
    else if (text && !this.said.includes(text)) this.said.push(text);
    if (outcome?.replies) outcome.replies.unshift(...(journal.agent.outcome.replies ?? []));
    // A title holds until the model gives another, but a status only until it works on.
    journal.agent.outcome = { ...journal.agent.outcome, ...outcome, ...(worksOn && { status: undefined }) };
    // A model may put all that it has to say in the block.
    if (outcome && !worksOn && this.said.length === 0) this.said.push(outcome.description ?? outcome.title ?? "");
    journal.agent.answer = this.text;
    this.fault = undefined;
  }

  /** The next reply replaces the answer. Until then the journal keeps this one. */
  startAgain(): void {
    this.earlier = this.said;
    this.said = [];
  }

  /** The work is as it was, so what was said of it stands, and the latest reply only adds to it. */
  keepEarlier(): void {
    const { journal } = this.run;
    const earlier = this.earlier.filter((text) => !journal.agent.answer.includes(text));
    this.said = [...earlier, ...this.said];
    journal.save("agent", { answer: paragraphs(...earlier, journal.agent.answer) });
  }

  /** Keeps the findings and the verdict of a review's part, and starts on the next. */
  closePart(): void {
    this.parts.push(this.latest);
    this.said = [];
    this.fault = undefined;
  }

  /** What the last part needs for a verdict on the whole. */
  get soFar(): string {
    const findings = this.parts.flatMap((part) => part.findings).sort(bySeverity);
    const lines = findings.map(({ severity, path, body }) => `${severity} ${path}: ${oneLine(body, 150)}`);
    return paragraphs(...this.parts.map(({ answer }) => oneLine(answer, 400)), linesWithin(lines, 6000));
  }

  /** Moves the findings and the structured output into the journal, and returns what is wrong with them. */
  async readBlocks(): Promise<string | undefined> {
    if (this.fault) return this.fault.text;
    const { config, journal, task } = this.run;
    const faults = [];
    const reviewing = task.intent === "review";
    // Any request on a pull request may turn out to be for a review.
    if (reviewing || (task.subject?.isPull && /json: ?fi(ndings|xed)/.test(this.text))) {
      const { readFindings } = await import("../review/read-findings.js");
      this.latest = readFindings(this.text, reviewing && config["review-inline"]);
      const { fault, answer } = this.latest;
      const all = [...this.parts, this.latest];
      // The last part's verdict replaces the others, unless their findings are in their words.
      const kept = this.parts.filter((part) => !answer || part.unlisted);
      journal.save("agent", {
        answer: paragraphs(answer, ...kept.map((part) => part.answer)),
        unlisted: all.some((part) => part.unlisted),
        findings: all.flatMap((part) => part.findings),
        fixed: [...new Set(all.flatMap((part) => part.fixed))],
      });
      faults.push(fault);
    }
    if (config["output-schema"]) {
      const { json, fault } = await readStructured(
        journal.agent.answer,
        this.said.at(-1) ?? "",
        config["output-schema"],
      );
      journal.save("agent", { structured: json });
      faults.push(fault);
    }
    this.fault = { text: faults.filter(Boolean).join("\n") || undefined };
    return this.fault.text;
  }
}

/** The JSON in the answer's last `json` block, or in its last part, if that matches the schema. */
export async function readStructured(
  answer: string,
  lastReply: string,
  schema: string,
): Promise<{ json?: string; fault?: string }> {
  const lastIn = (text: string, tag: string) =>
    codeBlocksOf(text).findLast(({ info }) => info.toLowerCase() === tag)?.text;
  const bare = /^\s*[[{]/.test(lastReply) ? lastReply : undefined;
  const text = lastIn(lastReply, "json") ?? bare ?? lastIn(lastReply, "") ?? lastIn(answer, "json") ?? lastReply;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return { fault: `It has no \`json\` block that parses: ${messageOf(error)}` };
  }
  const fault = (await loadSchema(schema))(value);
  return fault ? { fault: `The JSON does not match the schema: ${fault}` } : { json: JSON.stringify(value) };
}
