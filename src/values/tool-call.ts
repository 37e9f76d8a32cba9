import type { ToolCall } from "./chat.js";

/** Arguments that are not JSON count as none. */
export function argumentsOf(call: ToolCall): Record<string, unknown> {
  try {
    return { ...JSON.parse(call.function.arguments) };
  } catch {
    return {};
  }
}
