// Which tool calls may go ahead while set-up has the network. In doubt a call waits, which costs only time.

import type { Call } from "../agent/understand.js";

/** No option makes these write a file or start a program. */
const HARMLESS = /^(cat|head|tail|wc|ls|grep|cut|tr|nl|stat|du|diff|pwd|cd|echo|true)( |$)/;

/** These only read, unless they have one of `OVERSTEPS`. */
const USUALLY_HARMLESS = new RegExp(
  `^(${[
    "rg|find",
    "git (--no-pager )?(status|log|diff|show|blame|grep|ls-files|ls-tree|rev-parse|merge-base)",
    "gh (issue|pr|run) (list|view|diff|checks)",
  ].join("|")})( |$)`,
);
const OVERSTEPS = / (-(exec|ok|delete|fprint|fls|[a-zA-Z]*O)|--(pre\b|hostname|ou|op|ext|textc|web))/;
const PRINTS_LINES = /^sed -n [\d,$]+p( \w[\w./-]*)*$/;

/** Quoted text in which nothing expands, or characters that mean nothing to the shell. */
const WORD = String.raw`(?:'[^']*'|"(?:[^"$\x60\\]|\\[^"$\x60\\\n])*"|[\w./:,=+@%^~*?-])+`;
const TOKEN = new RegExp(String.raw`(2>&1|2> ?/dev/null)(?![^\s;|&])|(&&|\|\|?|[;\n])|(${WORD})|[ \t]+|(.)`, "gs");

export function commandOnlyReads(command: string): boolean {
  const parts: string[][] = [[]];
  for (const [, , separator, word, unknown] of command.matchAll(TOKEN)) {
    if (unknown) return false;
    if (separator) parts.push([]);
    if (word) parts.at(-1)?.push(word);
  }
  return parts.every((words) => {
    const text = words.join(" ").replace(/['"]/g, "");
    // A glob may expand to a file that is named like an option.
    const hasGlob = words.some((word) => /[*?]/.test(word.replace(/'[^']*'|"[^"]*"/g, "")));
    // Quotes must not join words into the name of another program.
    if (/['"]/.test(words[0] ?? "")) return false;
    if (words.length === 0 || HARMLESS.test(text) || PRINTS_LINES.test(text)) return true;
    return USUALLY_HARMLESS.test(text) && !OVERSTEPS.test(text) && !hasGlob;
  });
}

export function onlyReads({ name, args, tool }: Call): boolean {
  if (name === "Bash") return typeof args.command === "string" && commandOnlyReads(args.command);
  return name === "TodoWrite" || tool?.readsOnly === true;
}

/** Until set-up has ended, such a call would find nothing or half an install. */
export const readsDependencies = ({ args: { command, file_path, path } }: Call) =>
  // With a star after it, the folder is being left out of a search.
  /\b(node_modules|site-packages)\/[^*\s]/.test([command, file_path, path].join(" "));
