// Holds a parsed command to the allow-list. This is a guard rail; the sandbox is the wall.
import { posix } from "node:path";
import { type Command, forEachChild, parse, type Redirect, type SyntaxNode, type Word } from "unbash";
import type { Folders } from "../sandbox/folders.js";
import { type AllowList, grants, naming, startsWithCommand, withAnyArguments } from "./allow-list.js";

type Writable = Pick<Folders, "scratch" | "artifacts">;

export interface CommandRefusal {
  /** The part of the command that is refused. */
  command: string;
  reason: string;
  /** The `bash-allow-append` entry that would allow it. */
  entry?: string;
}

/** These stay denied under a broad entry, unless an entry names them. */
const DENIED = ["curl", "wget", "ssh", "sudo", "nc", "dd"];
const WRAPPERS = [
  "env",
  "command",
  "exec",
  "nohup",
  "nice",
  "time",
  "timeout",
  "xargs",
  "setsid",
  "stdbuf",
  "busybox",
  "watch",
];
const SHELLS = ["bash", "sh", "dash", "zsh"];
const WITH_SUBCOMMANDS = ["git", "gh", "npm", "yarn", "pnpm", "go", "cargo", "docker", "dotnet", "uv"];

const anyOption = (pattern: RegExp) => (args: string[]) => args.some((arg) => pattern.test(arg));
const operands = (args: string[]) => args.filter((arg) => !arg.startsWith("-"));

/** Whether these arguments make a reading command write or run something. */
const OVERSTEPS: Record<string, (args: string[]) => boolean> = {
  find: anyOption(/^-(exec|execdir|ok|okdir|delete|fprint0?|fprintf|fls)$/),
  sort: anyOption(/^(-[a-zA-Z]*o|--o|--co)/),
  tree: anyOption(/^-[a-zA-Z]*[oR]/),
  rg: anyOption(/^--(pre|hostname-bin)(=|$)/),
  file: anyOption(/^(-[a-zA-Z]*C|--co)/),
  date: anyOption(/^(-[a-zA-Z]?s|--s)/),
  printf: anyOption(/^-v/),
  uniq: (args) => operands(args).filter((arg) => !/^\d+$/.test(arg)).length > 1,
  sed: ([, script = "", ...files]) => !/^([\d$]+(,[\d$+]+)?p;? ?)+$/.test(script) || anyOption(/^-/)(files),
  git: ([subcommand, ...args]) =>
    anyOption(subcommand === "grep" ? /^(-[a-zA-Z]*O|--op)/ : /^--(output(=|$)|ext-diff|upl)/)(args) ||
    (subcommand === "remote" && operands(args).length > 0 && !["show", "get-url"].includes(args[0] ?? "")),
};

/** Variables that choose which program runs. */
const STEERING = /^(PATH|ENV|IFS|PS4|PAGER|HOME|SHELLOPTS|PROMPT_COMMAND|(BASH|LD|DYLD|GIT|GH|XDG|RIPGREP)_\w+)$/;

const LITERAL_PARTS = ["Literal", "SingleQuoted", "Glob"];

function isLiteral(word: Word): boolean {
  return (word.parts ?? []).every((part) =>
    part.type === "DoubleQuoted"
      ? part.parts.every(({ type }) => type === "Literal")
      : LITERAL_PARTS.includes(part.type),
  );
}

function entryFor([program = "", ...args]: string[]): string {
  const depth = program === "gh" ? 2 : WITH_SUBCOMMANDS.includes(program) ? 1 : 0;
  const end = args.findIndex((arg, index) => index >= depth || !/^[a-z][\w-]*$/.test(arg));
  return withAnyArguments([program, ...(end < 0 ? args : args.slice(0, end))].join(" "));
}

/** The commands that this one starts. */
function innerCommands(program: string, args: string[]): string[][] {
  if (program === "find") return args.flatMap((arg, at) => (/^-(exec|ok)/.test(arg) ? [args.slice(at + 1)] : []));
  if (!WRAPPERS.includes(program) || (program === "command" && /^-v$/i.test(args[0] ?? ""))) return [];
  const isOwn = (arg: string, at: number) => /^(-|\d|\w+=)/.test(arg) || /^-[adsuCEI]$/.test(args[at - 1] ?? "");
  const start = args.findIndex((arg, at) => !isOwn(arg, at));
  return start < 0 ? [] : [args.slice(start)];
}

function deniedProgram(words: string[], list: AllowList, folders: Writable): CommandRefusal | undefined {
  const [program = "", ...args] = [posix.basename(words[0] ?? ""), ...words.slice(1)];
  const command = words.join(" ");
  if (DENIED.includes(program)) {
    const named = naming(list, program);
    if (!grants(named, command) && !grants(named, [program, ...args].join(" "))) {
      return { command, reason: `${program} is denied unless an allow-list entry names it`, entry: entryFor(words) };
    }
  }
  const flag = SHELLS.includes(program) ? args.findIndex((arg) => /^-\w*c\w*$/.test(arg)) : -1;
  const script = program === "eval" ? args.join(" ") : flag >= 0 && args[flag + 1];
  if (script) return refusalIn(script, { ...list, patterns: [...list.patterns, ANYTHING] }, folders);
  return innerCommands(program, args)
    .map((inner) => deniedProgram(inner, list, folders))
    .find(Boolean);
}

/** `git --no-pager -C pkg log` is `git log`. */
function withoutGitOptions([program = "", ...args]: string[]): string[] {
  const skipped = program !== "git" ? 0 : args[0] === "-C" ? 2 : args[0] === "--no-pager" ? 1 : 0;
  return skipped ? withoutGitOptions([program, ...args.slice(skipped)]) : [program, ...args];
}

const ANYTHING = { source: ".*", matches: () => true };

/** Only a catch-all entry matches this. */
const isUnrestricted = (list: AllowList) => grants(list, "\u0001 ; \u0002");

function checkCommand(node: Command, source: string, list: AllowList, folders: Writable): CommandRefusal | undefined {
  const parts = node.name ? [node.name, ...node.args] : [];
  const typed = parts.map((part) => (part.type === "Word" ? part.value : part.text));
  const denied = deniedProgram(typed, list, folders);
  if (denied || !node.name || isUnrestricted(list)) return denied;
  const words = withoutGitOptions(typed);
  const command = words.join(" ");
  const [program = "", ...args] = words;
  if (!isLiteral(node.name)) return { command, reason: "the program's name must be written out" };
  // An entry may describe the command as it is typed, quotes and variable assignments included.
  if ([command, typed.join(" "), source.slice(node.pos, node.end)].some((form) => grants(list, form))) return undefined;
  if (!list.reading.some((entry) => startsWithCommand(command, entry))) {
    return { command, reason: "it is not on the allow-list", entry: entryFor(words) };
  }
  const oversteps = OVERSTEPS[program];
  const unknowable =
    program !== "printf" && program !== "git" && parts.some((part) => part.type === "Word" && !isLiteral(part));
  if (!oversteps || !(oversteps(args) || unknowable)) return undefined;
  return {
    command,
    reason: `${program} is allowed only with written-out arguments that just read`,
    entry: entryFor(words),
  };
}

function mayWrite(path: string, { writable }: AllowList, folders: Writable): boolean {
  const open = writable ? [folders.scratch, folders.artifacts, "/tmp"] : [folders.scratch];
  const inCheckout = !/^(\/|~|\.\.|\.git\/)/.test(path);
  return (writable && inCheckout) || open.some((folder) => path.startsWith(`${folder}/`));
}

function checkRedirect({ operator, target }: Redirect, list: AllowList, folders: Writable): CommandRefusal | undefined {
  if (!target) return undefined;
  const path = posix.normalize(target.value);
  const command = `${operator} ${target.text}`;
  if (/^\/dev\/(tcp|udp)\//.test(path)) return { command, reason: "a redirect may not open a connection" };
  const reads = operator.startsWith("<") && operator !== "<>";
  const isStream = (operator === ">&" && /^(\d+|-)$/.test(path)) || /^\/dev\/(null|stdout|stderr)$/.test(path);
  if (reads || isStream || (isLiteral(target) && mayWrite(path, list, folders))) return undefined;
  return {
    command,
    reason: `output may go only to ${list.writable ? "a relative path or " : ""}a file in ${folders.scratch}`,
  };
}

function checkNode(node: SyntaxNode, source: string, list: AllowList, folders: Writable): CommandRefusal | undefined {
  if (node.type === "Command") return checkCommand(node, source, list, folders);
  if (isUnrestricted(list)) return undefined;
  if (node.type === "Redirect") return checkRedirect(node, list, folders);
  if (node.type === "Assignment" && STEERING.test(node.name) && !/^\w*PAGER=(cat)?$/.test(node.text)) {
    return { command: node.text, reason: `${node.name} may not be set` };
  }
  const [fault] = (node.type === "Script" && "errors" in node && node.errors) || [];
  return fault && { command: source, reason: `it does not parse: ${fault.message}` };
}

/** The first part of the command that may not run. `cd pkg && npm test | tail` passes when each part does. */
export function refusalIn(source: string, list: AllowList, folders: Writable): CommandRefusal | undefined {
  let refusal: CommandRefusal | undefined;
  function visit(node: SyntaxNode): void {
    refusal ??= checkNode(node, source, list, folders);
    if (!refusal) forEachChild(node, visit);
  }
  visit(parse(source));
  return refusal;
}
