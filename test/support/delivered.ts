import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { startArtifactService } from "./artifact-service.js";
import { GIT_ENV } from "./github/repository.js";
import { bash } from "./model/steps.js";
import type { Stage } from "./stage.js";

const PERSON = ["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com"];

/** git as a person, or a later step, runs it in that folder. */
export const gitIn =
  (cwd: string) =>
  (...args: string[]) =>
    execFileSync("git", [...PERSON, ...args], { cwd, env: GIT_ENV, encoding: "utf8", stdio: "pipe" }).trimEnd();

export const ownComments = ({ github }: Stage) =>
  github.issueComments.filter(({ author }) => author === github.settings.viewer);

/** The action's newest comment. */
export const resultOf = (stage: Stage) => ownComments(stage).at(-1)?.body ?? "";

export const subjectsOn = ({ github }: Stage, branch: string) =>
  github.git("log", "--reverse", "--format=%s", `main..${branch}`).split("\n");

export const changedOn = ({ github }: Stage, branch: string) =>
  github.git("diff", "--name-only", `main...${branch}`).split("\n").filter(Boolean);

export const forcePushes = ({ github }: Stage) =>
  github.pushes.filter(({ before, after }) => before && after && !github.repository.isAncestor(before, after));

/** The inputs with which `shell` steps run. */
export const ANY_COMMAND = { "bash-allow-append": "(?s)sh -c .*" };

/** The model runs a script of several commands. */
export const shell = (script: string) => bash(`sh -c '${script.replaceAll("'", `'\\''`)}'`);

/** A step of the model's that first waits for something, or lets someone else act. */
export const after = (act: () => unknown, step) => async () => {
  await act();
  return step;
};

/** The first checkpoint is pushed and has its pull request. */
export const draftOpened = ({ github }: Stage) => github.waitFor(/^POST \S+\/pulls$/);

export async function artifactService() {
  const service = await startArtifactService();
  onTestFinished(service.close);
  return service;
}

/** Follows the comment's advice in a new clone: downloads the artifact, and applies its patch. */
export function applyPatch(stage: Stage, files: Record<string, Buffer>, base = "main") {
  const folder = mkdtempSync(join(stage.root, "clone-"));
  const git = gitIn(folder);
  git("clone", "--quiet", stage.github.repository.path, ".");
  git("checkout", "--quiet", "--detach", stage.github.sha(base) as string);
  for (const [name, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, ".git", name)), { recursive: true });
    writeFileSync(join(folder, ".git", name), bytes);
  }
  git("am", join(".git", Object.keys(files).find((name) => name.endsWith(".patch")) as string));
  return { git, folder };
}
