import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AgentExtras } from "../../agent/session.js";
import type { AgentCommand } from "../../broker/commands.js";
import { installExtension, installedFolder, type Listing, readCatalogue } from "../../infer-cli/extensions.js";
import { clip, linesWithin, oneLine, paragraphs } from "../../lib/format.js";
import { proseOf } from "../../lib/prose.js";
import type { Feature, Session } from "../../run/context.js";
import { goOnWithout } from "../../run/journal.js";
import { trustedPath } from "../../workspace/trusted-checkout.js";
import { type Skill, skillsIn, subfoldersOf, textAt } from "./skill-files.js";

export const isLocalPlugin = (entry: string) => /^(\.\.?(\/|$)|~?\/)/.test(entry);

export const feature: Feature = {
  async start(workplace) {
    const { skills, plugins, "skills-discovery": discovery } = workplace.config;
    const own = join(workplace.folders.cliHome, ".infer", "skills");
    if (skills.length + plugins.length === 0 && !discovery && !existsSync(own)) return {};
    const remotePlugins = plugins.filter((plugin) => !isLocalPlugin(plugin));
    return offerSkills(workplace, own, remotePlugins);
  },
};

/** A plugin in a folder is installed before the work tree moves to the run's branch. The skills feature offers it. */
export const localPlugins: Feature = {
  async prepare(setup) {
    const entries = setup.config.plugins.filter(isLocalPlugin);
    await Promise.all(
      entries.map(async (entry) => installExtension(setup, "plugins", entry, await trustedPath(setup, entry))),
    );
    return {};
  },
};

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

/** Installs what the inputs name, and tells the model of every skill. `own` holds the repository's. */
export async function offerSkills(workplace: Session, own: string, remotePlugins: string[]): Promise<AgentExtras> {
  const { config, folders, journal } = workplace;
  const [catalogue = []] = await Promise.all([
    config["skills-discovery"]
      ? readCatalogue(workplace).catch((error) => void goOnWithout(journal, "The skills catalogue was not read", error))
      : undefined,
    ...config.skills.map((entry) => installExtension(workplace, "skills", entry)),
    ...remotePlugins.map((entry) => installExtension(workplace, "plugins", entry)),
  ]);

  const installed = installedFolder(folders, "skills");
  const pluginsFolder = installedFolder(folders, "plugins");
  const plugins = subfoldersOf(pluginsFolder);
  const skills = [
    ...skillsIn(own),
    ...skillsIn(installed),
    ...plugins.flatMap((name) => skillsIn(join(pluginsFolder, name, "skills"), `${name}:`)),
  ].filter((skill, index, all) => all.findIndex(({ name }) => name === skill.name) === index);
  const further = catalogue.filter(({ name }) => !skillCalled(skills, name));

  async function fetchSkill(name: string): Promise<Skill | undefined> {
    if (!further.some((entry) => entry.name === name)) return undefined;
    await installExtension(workplace, "skills", name);
    return skillCalled(skillsIn(installed), name);
  }
  const command: AgentCommand = async ([name = ""]) => {
    const skill = skillCalled(skills, name) ?? (await fetchSkill(name));
    return skill ? { code: 0, output: inFull(skill) } : { code: 1, output: `The catalogue has no skill "${name}".` };
  };

  const named = await Promise.all(
    [...new Set(namesIn(journal.state.task.text))].map((name) => skillCalled(skills, name) ?? fetchSkill(name)),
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
