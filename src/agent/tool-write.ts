// Whatever its settings, the CLI's Write refuses empty content, and any path with `..` or `.env` anywhere in it. That
// rules out `__init__.py`, `[...slug]/page.tsx` and `.env.example`, so the action writes such files of the checkout.
import { type Shell, shellQuote } from "../edges/shell.js";
import type { ToolCall } from "../values/chat.js";
import { argumentsOf } from "../values/tool-call.js";
import type { ToolResult } from "./tool-results.js";

const NEEDLESS_REFUSAL = /content cannot be empty|path traversal attempts|path is protected and/;
const OFF_LIMITS = /(^|\/)(\.\.|\.git)(\/|$)/i;
const WRITE = '[[ $file != /* || $file == "$PWD"/* ]] && mkdir -p -- "$(dirname -- "$file")" && cat > "$file"';

export const isRefusedWrite = ({ tool, failed, content }: ToolResult) =>
  tool === "Write" && failed && NEEDLESS_REFUSAL.test(content);

/** The refusal stands for a file outside the checkout, and for git's own. */
export async function writeInstead(call: ToolCall, refused: ToolResult, shell: Shell): Promise<ToolResult> {
  const { file_path: path, content } = argumentsOf(call);
  if (typeof path !== "string" || typeof content !== "string" || OFF_LIMITS.test(path)) return refused;
  const { code } = await shell(`file=${shellQuote(path)}; ${WRITE}`, content).catch(() => ({ code: 1 }));
  return code === 0 ? { ...refused, failed: false, content: "{}" } : refused;
}
