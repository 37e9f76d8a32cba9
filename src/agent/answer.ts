// The parts of an answer that the action reads: a review's findings, and structured output.

import { loadSchema } from "../config/deep-checks.js";
import { messageOf } from "../lib/errors.js";
import { codeBlocksOf } from "../lib/prose.js";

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
