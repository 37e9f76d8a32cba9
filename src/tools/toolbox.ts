// The workspace tools. The definitions are sent on every turn, so each word in them has to earn its place.

import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod/mini";
import type { ChatTool } from "../models/chat.js";
import type { Folders } from "../sandbox/folders.js";
import type { Launcher, SpawnOptions } from "../sandbox/process.js";
import type { CommandResult } from "../sandbox/shell.js";
import type { AllowList } from "./allow-list.js";
import { bashTool } from "./bash.js";
import { countParameter, defineTool, flagParameter, nameParameter, textParameter } from "./define-tool.js";
import { webFetchTool } from "./web-fetch.js";
import { type AskWorker, startWorkers } from "./worker-pool.js";

export interface ToolOutcome {
  text: string;
  failed: boolean;
}

export interface Tool {
  definition: ChatTool;
  /** It changes nothing, so it may run beside others like it. */
  readsOnly: boolean;
  /** Never throws. Bad arguments give a short correction. */
  run(args: Record<string, unknown>, signal: AbortSignal): Promise<ToolOutcome>;
}

export interface ToolSetting {
  sandbox: Launcher;
  spawnOptions: SpawnOptions;
  folders: Folders;
  isolated: boolean;
  /** Unless it is `writable`, the run gets no Write, Edit, MultiEdit or Delete. */
  allowList: AllowList;
  /** Allowed as it stands, whatever it is made of. */
  verifyCommand: string;
  commandTimeoutMinutes: number;
  fetchDomains: string[];
  resultCharacters: number;
  onBlocked(command: string, entry?: string): void;
  /** Gives the script to run for an allowed command. */
  prepareCommand?(command: string): string;
  /** Adds what only the action knows about why a command failed. */
  explain(result: CommandResult): CommandResult;
}

/** What the sandbox must show, read-only, for the tools to run. */
export const toolProgramPaths = (): string[] => [process.execPath, dirname(realpathSync(process.argv[1] ?? ""))];

const optionalName = z.optional(nameParameter);
const listing = { path: optionalName, head_limit: countParameter, offset: countParameter, no_ignore: flagParameter };
const edit = { old_string: textParameter, new_string: textParameter, replace_all: flagParameter };

const readingTools = (ask: AskWorker) => [
  defineTool({
    name: "Read",
    description: "Read a text file, notebook or PDF, with line numbers.",
    readsOnly: true,
    parameters: { file_path: nameParameter, offset: countParameter, limit: countParameter, column: countParameter },
    offered: { file_path: "", offset: "First line", limit: "Lines, default 2000" },
    run: (args, signal) => ask("readText", args, signal),
  }),
  defineTool({
    name: "Grep",
    description: "Search files with ripgrep. Skips what git ignores, unless path names it.",
    readsOnly: true,
    parameters: {
      ...listing,
      pattern: nameParameter,
      glob: optionalName,
      type: optionalName,
      output_mode: z.optional(z.enum(["content", "files_with_matches", "count"])),
      ...{ "-A": countParameter, "-B": countParameter, "-C": countParameter },
      ...{ "-i": flagParameter, "-n": flagParameter, "-o": flagParameter, "-w": flagParameter },
      ...{ "-F": flagParameter, "-v": flagParameter },
      multiline: flagParameter,
      encoding: optionalName,
    },
    offered: { pattern: "", path: "", glob: "", output_mode: "", "-i": "", "-C": "", multiline: "", head_limit: "" },
    run: (args, signal) => ask("grepFiles", args, signal),
  }),
  defineTool({
    name: "Glob",
    description: "Find files by name, such as src/**/*.ts.",
    readsOnly: true,
    parameters: { ...listing, pattern: nameParameter },
    offered: { pattern: "" },
    run: (args, signal) => ask("globFiles", args, signal),
  }),
  defineTool({
    name: "Tree",
    description: "List a folder as a tree.",
    readsOnly: true,
    parameters: {
      path: optionalName,
      max_depth: countParameter,
      max_files: countParameter,
      show_hidden: flagParameter,
      respect_gitignore: flagParameter,
    },
    offered: { path: "", max_depth: "", show_hidden: "" },
    run: (args, signal) => ask("drawTree", args, signal),
  }),
];

const changingTools = (ask: AskWorker) => [
  defineTool({
    name: "Write",
    description: "Create or replace a file.",
    readsOnly: false,
    parameters: { file_path: nameParameter, content: textParameter },
    offered: { file_path: "", content: "" },
    run: (args, signal) => ask("writeText", args, signal),
  }),
  defineTool({
    name: "Edit",
    description: "Replace exact text in a file. Needs no Read first.",
    readsOnly: false,
    parameters: { file_path: nameParameter, ...edit },
    offered: {
      file_path: "",
      old_string: "Without line numbers. Unique, unless replace_all",
      new_string: "",
      replace_all: "",
    },
    run: ({ file_path, ...only }, signal) => ask("editText", { file_path, edits: [only] }, signal),
  }),
  defineTool({
    name: "MultiEdit",
    description: "Several edits of one file, in order. All apply or none.",
    readsOnly: false,
    parameters: { file_path: nameParameter, edits: z.array(z.object(edit)).check(z.minLength(1, "one edit or more")) },
    offered: { file_path: "", edits: "" },
    run: (args, signal) => ask("editText", args, signal),
  }),
  defineTool({
    name: "Delete",
    description: "Delete a file or folder.",
    readsOnly: false,
    parameters: { path: nameParameter, recursive: flagParameter, force: flagParameter },
    offered: { path: "", recursive: "" },
    run: (args, signal) => ask("deletePaths", args, signal),
  }),
];

/** Starts a worker at once, so that it loads during the first model call. It ends with the sandbox. */
export function createTools(setting: ToolSetting): Tool[] {
  const ask = startWorkers(setting);
  return [
    bashTool(setting),
    ...readingTools(ask),
    ...(setting.allowList.writable ? changingTools(ask) : []),
    webFetchTool(setting.fetchDomains, ask),
  ];
}
