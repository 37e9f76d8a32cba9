import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import type { AgentExtras, Session } from "../agent/session.js";
import type { AgentCommand } from "../broker/commands.js";
import type { Thread } from "../github/thread.js";
import { installExtension, installedFolder, type Listing, readCatalogue } from "../infer-cli/extensions.js";
import { repositorySkillsFolder } from "../infer-cli/home.js";
import { messageOf } from "../lib/errors.js";
import { clip, linesWithin, oneLine, paragraphs } from "../lib/format.js";
import { log } from "../lib/log.js";
import { withUnixLineEnds } from "../lib/markdown-parser.js";
import { proseOf } from "../lib/prose.js";
import type { PlannedRun } from "../run/context.js";
import { entriesIn, entryAt } from "../sandbox/paths.js";
import { trustedPath } from "../workspace/checkout.js";
import type { Feature } from "./features.js";

interface Skill {
  name: string;
  description: string;
  path: string;
  /** The instructions, without the front matter. */
  body: string;
}

const subfoldersOf = (folder: string) =>
  (entryAt(folder)?.isDirectory() ? entriesIn(folder) : [])
    .flatMap((entry) => (entry.isDirectory() ? entry.name : []))
    .sort();

/** Empty unless it is a plain file. */
const textAt = (path: string) => (entryAt(path)?.isFile() ? readFileSync(path, "utf8").trim() : "");

export function parseSkill(text: string): Pick<Skill, "description" | "body"> {
  const [, head, body = ""] =
    /^---[ \t]*\n([\s\S]*?)\n---[ \t]*(?:\n|$)([\s\S]*)/.exec(withUnixLineEnds(text).trim()) ?? [];
  if (head === undefined) throw new Error("It must start with front matter between two --- lines.");
  // Front matter is often not YAML, as in "description: Use when: …" or "argument-hint: [file] [format]". So only this
  // entry is read, and as YAML only if it is quoted or a block.
  const [, entry = ""] = /^description *:(.*(?:\n(?!\S).*)*)/m.exec(head.replaceAll("\u00a0", " ")) ?? [];
  const description: unknown = /^\s*["'>|]/.test(entry) ? parse(entry, { logLevel: "error" }) : oneLine(entry, 1024);
  if (typeof description !== "string" || !description.trim()) throw new Error("Its front matter has no description.");
  return { description, body: body.trim() };
}

/** The skills in a folder's subfolders. One that cannot be read is left out, with a warning. */
function skillsIn(folder: string, prefix = ""): Skill[] {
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

const isLocalPlugin = (entry: string) => /^(\.\.?(\/|$)|~?\/)/.test(entry);

const LIST_CHARACTERS = 16_000;
const TEXT_CHARACTERS = 30_000;

/** The names in `/name`, `/plugin:name` and "use the name skill". A path such as `/name/file` names nothing. */
export function namesIn(request: string): string[] {
  const named = /(?<![^\s(])\/([\w-]+(?::[\w-]+)?)(?![\w/-]|[.:]\w)|\buse(?: the)? ([\w-]+) skill\b/gi;
  return [...proseOf(request).matchAll(named)].map(([, slashed, spelt]) => (slashed ?? spelt ?? "").toLowerCase());
}

/** A plugin's skill also answers to its bare name, unless another skill has that. */
const skillCalled = (skills: Skill[], name: string) =>
  skills.find((skill) => skill.name.toLowerCase() === name) ?? skills.find((skill) => skill.name.endsWith(`:${name}`));

const inFull = ({ path, body }: Skill) => `${path}:\n${clip(body, TEXT_CHARACTERS)}`;

function listing(heading: string, entries: (Listing & { path?: string })[]): string {
  const lines = entries.map(({ name, path, description }) => `- ${path || name}: ${oneLine(description, 1024)}`);
  return lines.length > 0 ? `${heading}\n${linesWithin(lines, LIST_CHARACTERS)}` : "";
}

/** Installs what the inputs name. A plugin in a folder must be read before the work tree moves to the run's branch. */
export async function prepareSkills(run: PlannedRun, thread: Thread, cliPath: string): Promise<Feature> {
  const { config, journal } = run;
  const sourceOf = (plugin: string) => (isLocalPlugin(plugin) ? trustedPath(run, thread, plugin) : plugin);
  const [catalogue = []] = await Promise.all([
    config["skills-discovery"]
      ? readCatalogue(run, cliPath).catch(
          (error) => void journal.noteFailure("The skills catalogue was not read", error),
        )
      : undefined,
    ...config.skills.map((entry) => installExtension(run, cliPath, "skills", entry)),
    ...config.plugins.map(async (entry) => installExtension(run, cliPath, "plugins", entry, await sourceOf(entry))),
  ]);
  return { start: (session) => offerSkills(session, catalogue) };
}

/** Tells the model of every skill, the repository's own among them. */
async function offerSkills({ run, cliPath }: Session, catalogue: Listing[]): Promise<AgentExtras> {
  const { folders, journal } = run;
  const installed = installedFolder(folders, "skills");
  const pluginsFolder = installedFolder(folders, "plugins");
  const plugins = subfoldersOf(pluginsFolder);
  const skills = [
    ...skillsIn(repositorySkillsFolder(folders)),
    ...skillsIn(installed),
    ...plugins.flatMap((name) => skillsIn(join(pluginsFolder, name, "skills"), `${name}:`)),
  ].filter((skill, index, all) => all.findIndex(({ name }) => name === skill.name) === index);
  const further = catalogue.filter(({ name }) => !skillCalled(skills, name));

  async function fetchSkill(name: string): Promise<Skill | undefined> {
    if (!further.some((entry) => entry.name === name)) return undefined;
    await installExtension(run, cliPath, "skills", name);
    return skillCalled(skillsIn(installed), name);
  }
  const command: AgentCommand = async ([name = ""]) => {
    const skill = skillCalled(skills, name) ?? (await fetchSkill(name));
    return skill ? { code: 0, output: inFull(skill) } : { code: 1, output: `The catalogue has no skill "${name}".` };
  };

  const named = await Promise.all(
    [...new Set(namesIn(journal.task.text))].map((name) => skillCalled(skills, name) ?? fetchSkill(name)),
  );
  const asked = [...new Set(named.flatMap((skill) => skill ?? []))];
  const notAsked = ({ name }: Listing) => !asked.some((skill) => skill.name === name);
  const prompt = paragraphs(
    ...plugins.map((name) => {
      const text = textAt(join(pluginsFolder, name, "AGENTS.md"));
      return text && `The instructions of the plugin ${name}:\n${clip(text, TEXT_CHARACTERS)}`;
    }),
    listing("Skills. When one fits the task, read its file first and follow it.", skills.filter(notAsked)),
    listing("Skills in the catalogue. `skill NAME` installs one and prints it.", further.filter(notAsked)),
    ...asked.map((skill) => `The request asks for the skill ${skill.name}, so follow it. ${inFull(skill)}`),
  );
  return { prompt, ...(further.length > 0 && { commands: { skill: command }, allow: ["skill"] }) };
}
