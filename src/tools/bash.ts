import type { AgentCommand } from "../broker/commands.js";
import { oneLine } from "../lib/format.js";
import type { Folders } from "../sandbox/folders.js";
import type { Shell } from "../sandbox/shell.js";
import type { AllowList } from "./allow-list.js";

const REFUSED = 126;

export interface ShellPolicy {
  list: AllowList;
  folders: Folders;
  /** Allowed as it stands, whatever it is made of. */
  verifyCommand: string;
}

/** What is left to check when a command starts with `verify-command`, so that `npm test | tail` works too. */
function withoutVerify(command: string, verifyCommand: string): string {
  const trimmed = command.trim();
  const rest = trimmed.slice(verifyCommand.length);
  return verifyCommand && trimmed.startsWith(verifyCommand) && /^($|[\s;|&])/.test(rest) ? `true ${rest}` : command;
}

/**
 * Stands in for `bash` on the CLI's PATH. The CLI's own list refuses pipes and names no reason, and its shell has no
 * time limit, so the action checks and runs each command itself.
 */
export function guardedBash(
  shell: Shell,
  { list, folders, verifyCommand }: ShellPolicy,
  onBlocked: (command: string, entry?: string) => void,
): AgentCommand {
  return async ([, command = ""], input) => {
    const { refusalIn } = await import("./command-check.js");
    const refusal = refusalIn(withoutVerify(command, verifyCommand), list, folders);
    if (!refusal) return shell(command, input);
    const refused = oneLine(refusal.command, 200);
    onBlocked(refused, refusal.entry);
    const advice =
      "Nothing ran. Do not look for a way round this: use an allowed command, or say in your answer what you could not run.";
    return { code: REFUSED, output: `Refused \`${refused}\`: ${refusal.reason}. ${advice}` };
  };
}
