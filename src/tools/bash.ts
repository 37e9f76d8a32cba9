import { join } from "node:path";
import * as z from "zod/mini";
import type { AgentCommand } from "../broker/commands.js";
import { oneLine } from "../lib/format.js";
import { bashWith, type CommandResult, type Shell, shellQuote, watchCommand } from "../sandbox/shell.js";
import { defineTool, flagParameter } from "./define-tool.js";
import type { Tool, ToolOutcome, ToolSetting } from "./toolbox.js";

const REFUSED = 126;
/** Kept free in a result for the exit status and the notes. */
const NOTE_CHARACTERS = 300;
/** Many models are used to a `timeout` in milliseconds. */
const LEAST_MILLISECONDS = 5000;

type ShellPolicy = Pick<ToolSetting, "allowList" | "folders" | "verifyCommand" | "onBlocked">;

/** What is left to check when a command starts with `verify-command`, so that `npm test | tail` works too. */
function withoutVerify(command: string, verifyCommand: string): string {
  const trimmed = command.trim();
  const rest = trimmed.slice(verifyCommand.length);
  return verifyCommand && trimmed.startsWith(verifyCommand) && /^($|[\s;|&])/.test(rest) ? `true ${rest}` : command;
}

/** The refusal of a command that the list does not allow. */
async function refusalOf(command: string, policy: ShellPolicy): Promise<CommandResult | undefined> {
  const { allowList, folders, verifyCommand, onBlocked } = policy;
  if (allowList.anything) return undefined;
  const { refusalIn } = await import("./command-check.js");
  const refusal = refusalIn(withoutVerify(command, verifyCommand), allowList, folders);
  if (!refusal) return undefined;
  const refused = oneLine(refusal.command, 200);
  onBlocked(refused, refusal.entry);
  const advice =
    "Nothing ran. Do not look for a way round this: use an allowed command, or say in your answer what you could not run.";
  return { code: REFUSED, output: `Refused \`${refused}\`: ${refusal.reason}. ${advice}` };
}

/** Stands in for `bash` on the CLI's PATH, so that the CLI's hooks get the list and the time limit too. */
export function guardedBash(shell: Shell, policy: ShellPolicy): AgentCommand {
  return async ([, command = ""], input) => (await refusalOf(command, policy)) ?? shell(command, input);
}

function outcomeOf({ code, output }: CommandResult): ToolOutcome {
  const isCut = /^\[… [\d,]+ characters left out …\]$/m.test(output);
  const text =
    output.trimEnd() + (isCut ? "\n[To see it all, send the output to a file, then Grep or Read that.]" : "");
  if (code === 0) return { text: text || "(no output)", failed: false };
  return { text: `exit status ${code}${text && `: ${text}`}`, failed: true };
}

export function bashTool(setting: ToolSetting): Tool {
  const { sandbox, spawnOptions, folders } = setting;
  const limits = {
    silenceMs: setting.commandTimeoutMinutes * 60_000,
    characters: setting.resultCharacters - NOTE_CHARACTERS,
  };
  let jobs = 0;

  function inBackground(command: string): string {
    const log = shellQuote(join(folders.scratch, `background-${++jobs}.log`));
    return `eval ${shellQuote(command)} > ${log} 2>&1 & echo "Started process $!. Its output goes to" ${log}`;
  }

  return defineTool({
    name: "Bash",
    description: "Run a command. Put a server in the background with &.",
    readsOnly: false,
    parameters: {
      command: z.string().check(z.regex(/^\s*[^\s\0][^\0]*$/, "a string, not empty and without NUL")),
      timeout: z.optional(z.number().check(z.minimum(0, "0 or more"))),
      detached: flagParameter,
    },
    offered: { command: "", timeout: "Seconds" },
    async run({ command, timeout, detached }, signal) {
      const refusal = await refusalOf(command, setting);
      if (refusal) return outcomeOf(refusal);
      const timeoutMs = timeout && (timeout < LEAST_MILLISECONDS ? timeout * 1000 : timeout);
      const prepared = setting.prepareCommand?.(command) ?? command;
      const script = detached ? inBackground(prepared) : prepared;
      // As an argument a command could have 128 KiB at most, and `pkill -f` would match its own shell.
      const running = sandbox.launch(bashWith('eval "$(command -p cat)" < /dev/null'), spawnOptions);
      running.stdin.end(script);
      return outcomeOf(setting.explain(await watchCommand(running, { ...limits, timeoutMs, signal })));
    },
  });
}
