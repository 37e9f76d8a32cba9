// Downloads are the CLI's. It runs outside the sandbox here, with a token, so it gets an empty home and working
// directory: no file of the repository configures it, and only the installed folders are handed on.

import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { isGivenToken } from "../github/token.js";
import { ActionError, messageOf } from "../lib/errors.js";
import { oneLine } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { RunContext } from "../run/context.js";
import type { Folders } from "../sandbox/folders.js";
import { onHost } from "../sandbox/host.js";
import { isWithin } from "../sandbox/paths.js";
import { runProgram } from "../sandbox/process.js";

type Kind = "skills" | "plugins";

const TIMEOUT_MS = 300_000;
const NETWORK = /^((HTTPS?|NO)_PROXY|SSL_CERT_(FILE|DIR))$/i;

const INSTALL_FLAGS = { skills: ["--user", "--overwrite"], plugins: ["--yes"] };
const FORMS = {
  skills: "a name, owner/name, or a URL such as https://github.com/OWNER/REPO/tree/REF/FOLDER",
  plugins: "owner/repo, owner/repo@ref, a github.com URL, or a folder that starts with ./",
};

export const installedFolder = (folders: Folders, kind: Kind) => join(folders.shared, kind);

/** The CLI downloads from github.com only, and another server's token must not go there. */
async function downloadToken({ job, token, config }: RunContext): Promise<string> {
  const given = job.env.GH_TOKEN?.trim();
  if (given && !isGivenToken(config, given)) {
    log.mask(given);
    return given;
  }
  return job.serverUrl === "https://github.com" ? token() : "";
}

async function runCliOnHost(run: RunContext, cli: string, args: string[]): Promise<{ home: string; printed: string }> {
  const { job, config, folders } = run;
  if (isWithin(job.workspace, cli)) {
    throw new Error("infer-path is inside the checkout, and nothing from there runs outside the sandbox.");
  }
  const home = mkdtempSync(join(folders.private, "install-"));
  const env = {
    HOME: home,
    GH_TOKEN: await downloadToken(run),
    INFER_AGENT_SKILLS_REPOSITORY: config["skills-repository"],
  };
  const launcher = onHost((name) => name === "PATH" || NETWORK.test(name));
  const result = await runProgram(launcher, [cli, ...args], { cwd: home, env, timeoutMs: TIMEOUT_MS });
  if (result.code === 0) return { home, printed: result.stdout };
  throw new Error(oneLine(stripVTControlCharacters(result.stderr || result.stdout), 1000).replace(/^ERROR /, ""));
}

export async function installExtension(
  run: RunContext,
  cli: string,
  kind: Kind,
  entry: string,
  source = entry,
): Promise<void> {
  const { home } = await runCliOnHost(run, cli, [kind, "install", ...INSTALL_FLAGS[kind], "--", source]).catch(
    (error) => {
      throw new ActionError(
        `The entry ${code(entry)} of \`${kind}\` could not be installed: ${code(messageOf(error), 600)}`,
        `Write it as ${FORMS[kind]}. For a private repository, set \`GH_TOKEN\` in the step's \`env:\`.`,
      );
    },
  );
  const [from, to] = [join(home, ".infer", kind), installedFolder(run.folders, kind)];
  mkdirSync(to, { recursive: true });
  for (const name of existsSync(from) ? readdirSync(from) : []) {
    rmSync(join(to, name), { recursive: true, force: true });
    renameSync(join(from, name), join(to, name));
    log.info(`Installed ${name} from ${entry}.`);
  }
}

export interface Listing {
  name: string;
  description: string;
}

export async function readCatalogue(run: RunContext, cli: string): Promise<Listing[]> {
  const { printed } = await runCliOnHost(run, cli, ["skills", "search", "--limit", "200", "--format", "json"]);
  const skills: Listing[] = printed.startsWith("{") ? JSON.parse(printed).skills : [];
  // The CLI gives an empty list for any failure.
  if (skills.length === 0) throw new Error(`${run.config["skills-repository"]} gave no catalog.json on main.`);
  return skills.filter(({ name }) => /^[a-z0-9][a-z0-9-]*$/.test(name));
}
