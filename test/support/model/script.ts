import type { IncomingHttpHeaders } from "node:http";

export interface Tokens {
  /** Cached tokens included. */
  input: number;
  output: number;
  cached?: number;
}

export interface Answer {
  text?: string;
  /** `args` as a string is sent as it is, valid JSON or not. */
  calls?: { name: string; args: object | string; id?: string }[];
  thinking?: string;
  usage?: Tokens;
  finish?: "length" | "refusal";
  delayMs?: number;
  /** Answers with this HTTP status. A string body becomes the message of an error object. */
  status?: number;
  body?: object | string;
  headers?: Record<string, string>;
  /** Ends the stream before its finish reason: cleanly, or by resetting the connection. */
  cut?: boolean | "reset";
  /** Sends this event in place of the stream's ending. */
  streamError?: object;
  /** Changes the stream's text, for a provider's own spelling. */
  rewrite?: [from: string | RegExp, to: string];
  /** Never answers. */
  hang?: boolean;
  noUsage?: boolean;
  /** Sends the stream in pieces of this many bytes. */
  chunkBytes?: number;
}

export type Step = Answer | ((request: ModelRequest) => Answer | Promise<Answer>);

/** What a request says, whatever its wire format. */
export interface View {
  system: string;
  /** Without the system prompt. Each tool result is one message with the role `tool`. */
  messages: { role: string; text: string }[];
  tools: string[];
  images: number;
}

export interface ModelRequest extends View {
  path: string;
  headers: IncomingHttpHeaders;
  /** The bytes as text; `json` is the same, parsed. */
  body: string;
  json: Json;
  toolResults: string[];
  all: string;
  receivedAt: number;
  answeredAt?: number;
}

// biome-ignore lint/suspicious/noExplicitAny: request bodies come in many shapes
export type Json = any;

export interface Reply {
  provider: string;
  text: string;
  thinking?: string;
  /** Stands for the opaque proof that a provider attaches to its thinking. */
  signature: string;
  calls: { id: string; name: string; args: string }[];
  finish: "stop" | "calls" | "length" | "refusal";
  usage?: Required<Tokens>;
}

export interface Wire {
  path: RegExp;
  contentType?: string;
  /** The input tokens are reported before the content, so even a cut stream is billed. */
  billsEarly?: boolean;
  view(body: Json): View;
  /** The stream in two parts, so that it can be cut between them. */
  stream(reply: Reply): { content: (string | Buffer)[]; ending: (string | Buffer)[] };
}

export const event = (data: Json) => `${data.type ? `event: ${data.type}\n` : ""}data: ${JSON.stringify(data)}\n\n`;

export const partsOf = (content: Json): Json[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

export const textIn = (content: Json): string =>
  partsOf(content)
    .flatMap((part) => part.text ?? [])
    .join("\n");

/** For formats that put tool results among a user message's parts. */
export function splitResults(role: string, parts: Json[], resultOf: (part: Json) => string | undefined) {
  const results = parts.flatMap((part) => resultOf(part) ?? []).map((text) => ({ role: "tool", text }));
  const rest = parts.filter((part) => resultOf(part) === undefined && !part.cachePoint);
  return rest.length ? [...results, { role, text: textIn(rest.filter((part) => !part.thought)) }] : results;
}
