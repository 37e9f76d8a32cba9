import { paragraphs } from "../../text/format.js";
import { marker } from "../../text/record.js";
import { redact } from "../../text/redact.js";
import type { Input } from "./writes.js";

const AGENT_MARKER = marker("agent");

/** Without secrets, and without anything that reads as one of the action's markers. */
export const cleaned = (text: string) =>
  redact(text.replaceAll(AGENT_MARKER, "")).replace(/<!--(?=\s*infer-action:)/g, "&lt;!--");

export const isAgentText = (text: string) => text.trimEnd().endsWith(AGENT_MARKER);

/** The input as it may be sent. With `marked`, each body in it gets the marker that keeps it from starting a run. */
export function asPosted(input: Input, marked: boolean): Input {
  const posted = (key: string, value: unknown) => {
    if (typeof value !== "string") return value;
    return marked && key === "body" ? paragraphs(cleaned(value).trimEnd(), AGENT_MARKER) : cleaned(value);
  };
  return JSON.parse(JSON.stringify(input, posted));
}
