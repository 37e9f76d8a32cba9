// The OpenAI chat format, which is what the CLI speaks to the broker.

export type ContentPart = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

export interface ToolCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export interface ChatMessage {
  role: "system" | "user" | "assistant" | "tool";
  content?: string | ContentPart[] | null;
  tool_calls?: ToolCall[];
  tool_call_id?: string;
}

export interface ChatTool {
  type: "function";
  function: { name: string; description?: string; parameters?: Record<string, unknown> };
}

export interface ChatRequest {
  model?: string;
  messages: ChatMessage[];
  tools?: ChatTool[];
  max_tokens?: number;
  stream?: boolean;
}

/** One whole reply. Tool call ids are unique within a run, whatever the provider sent. */
export interface ChatReply {
  text: string;
  toolCalls: ToolCall[];
  finishReason: "stop" | "tool_calls" | "length";
  inputTokens: number;
  outputTokens: number;
}

export function textOf(message: ChatMessage): string {
  const { content } = message;
  if (typeof content === "string") return content;
  return (content ?? []).map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** Arguments that are not JSON count as none. */
export function argumentsOf(call: ToolCall): Record<string, unknown> {
  try {
    return { ...JSON.parse(call.function.arguments) };
  } catch {
    return {};
  }
}
