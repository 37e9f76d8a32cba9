// The files that a tool call writes, as far as its arguments show.

import { resolve } from "node:path";
import type { Call } from "../agent/understand.js";

const SOURCE =
  /\.([cm]?[jt]sx?|vue|svelte|pyi?|rb|go|rs|java|kts?|scala|swift|[ch](c|pp|xx)?|cs|php|lua|exs?|dart|(ba)?sh|sql|proto|s?css)$/;

export const isSourceFile = (path: string) => SOURCE.test(path);

/** The one file that a call changes, if it can change no other. */
export function fileChangedBy({ name, args }: Call, checkout: string): string | undefined {
  const given = /^(Write|Edit|MultiEdit)$/.test(name) && (args.file_path ?? args.path ?? args.file ?? args.filename);
  return typeof given === "string" && !given.startsWith("~") ? resolve(checkout, given) : undefined;
}

/** The lines of a here-document are text, and not commands. */
function withoutDocuments(command: string): string[] {
  let end: string | undefined;
  return command.split("\n").filter((line) => {
    const isText = end !== undefined;
    if (!isText) end = /(?<!<)<<-? ?\\?["']?(\w+)/.exec(line)?.[1];
    else if (line.trim() === end) end = undefined;
    return !isText;
  });
}

const TOKEN = /(?:'[^']*'|"(?:[^"\\]|\\.)*"|[^\s'";&|()<>])+|>+|[;&|()\n]/gs;
const WRITTEN_BY_CODE =
  /(?:writeFile(?:Sync)?\(\s*["']([^"'\n]+)["']|(?:open|Path)\(["']([^"'\n]+)["'](?:, ?["'][wa]|\)\.write))/g;

/** What a command writes by hand. A compiler's or an installer's output is never among these. */
function writtenByHand([program = "", ...words]: string[]): string[] {
  const redirected = words.filter((_, index) => words[index - 1]?.startsWith(">"));
  if (/^(cat|echo|printf)$/.test(program)) return redirected;
  if (/^(cp|mv)$/.test(program)) {
    const target = words.at(-1) ?? "";
    return [target, ...words.slice(0, -1).map((word) => `${target}/${word.split("/").at(-1)}`)];
  }
  const inPlace = /^(sed|perl)$/.test(program) && words.some((word) => /^(-[a-z]*i|--in-place)/i.test(word));
  return inPlace || /^(tee|touch)$/.test(program) ? words : [];
}

/** The file that a call writes, or those that its command plainly makes, among other words of it. */
export function filesWrittenBy(call: Call, checkout: string): string[] {
  const { command } = call.args;
  if (call.name !== "Bash" || typeof command !== "string") return [fileChangedBy(call, checkout) ?? []].flat();
  const commands: string[][] = [[]];
  for (const token of withoutDocuments(command).join("\n").match(TOKEN) ?? []) {
    if (/^[;&|()\n]$/.test(token)) commands.push([]);
    else commands.at(-1)?.push(token.replace(/['"]/g, ""));
  }
  let folder = checkout;
  const paths = commands.flatMap((words) => {
    if (words[0] === "cd") folder = resolve(folder, words[1] ?? "");
    return writtenByHand(words).map((path) => resolve(folder, path));
  });
  const inCode = [...command.matchAll(WRITTEN_BY_CODE)].map(([, node, python = ""]) => resolve(folder, node ?? python));
  return [...paths, ...inCode];
}
