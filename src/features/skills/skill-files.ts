import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { messageOf } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import { entriesIn, entryAt } from "../../sandbox/paths.js";

export interface Skill {
  name: string;
  description: string;
  path: string;
  /** The instructions, without the front matter. */
  body: string;
}

export const subfoldersOf = (folder: string) =>
  (entryAt(folder)?.isDirectory() ? entriesIn(folder) : [])
    .flatMap((entry) => (entry.isDirectory() ? entry.name : []))
    .sort();

/** Empty unless it is a plain file. */
export const textAt = (path: string) => (entryAt(path)?.isFile() ? readFileSync(path, "utf8").trim() : "");

export function parseSkill(text: string): Pick<Skill, "description" | "body"> {
  const [, head, body = ""] =
    /^---[ \t]*\n([\s\S]*?)\n---[ \t]*(?:\n|$)([\s\S]*)/.exec(text.replace(/\r\n?/g, "\n").trim()) ?? [];
  if (head === undefined) throw new Error("It must start with front matter between two --- lines.");
  // People write "description: Use when: …", which is not YAML until it is quoted.
  const quoted = head
    .replaceAll("\u00a0", " ")
    .replace(
      /^(description:)[ \t]+([^\s"'>|].*: .*)$(?!\n[ \t])/m,
      (_, key, value) => `${key} ${JSON.stringify(value)}`,
    );
  const description: unknown = parse(quoted, { logLevel: "error" })?.description;
  if (typeof description !== "string" || !description.trim()) throw new Error("Its front matter has no description.");
  return { description, body: body.trim() };
}

/** The skills in a folder's subfolders. One that cannot be read is left out, with a warning. */
export function skillsIn(folder: string, prefix = ""): Skill[] {
  return subfoldersOf(folder).flatMap((name) => {
    const path = join(folder, name, "SKILL.md");
    try {
      return entryAt(path) ? { name: prefix + name, path, ...parseSkill(textAt(path)) } : [];
    } catch (error) {
      log.warning(`The skill ${name} is left out because of its SKILL.md. ${messageOf(error).split("\n")[0]}`);
      return [];
    }
  });
}
