import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { copyFromCommit } from "../git/objects.js";
import { holdsSecret } from "../lib/redact.js";
import type { PlannedRun } from "../run/context.js";
import { type Folders, gitConfigFile } from "../sandbox/folders.js";
import { configText } from "../sandbox/git-directory.js";
import { isWithin } from "../sandbox/paths.js";
import { shellQuote } from "../sandbox/shell.js";
import { asConventional } from "./commit-message.js";
import type { CheckResult } from "./state.js";
import type { EnteredWorkspace, Workspace } from "./workspace.js";

/** The base's copy of the hooks folder. */
export const trustedHooksFolder = (folders: Folders) => join(folders.shared, "hooks");

export interface Hooks {
  /** Commits what is staged. Returns the failure if a hook refused. A merge gets only the hook for its message. */
  commit(message: string, isMerge: boolean): Promise<CheckResult | undefined>;
  /** Whether one of them can refuse a commit. */
  areChecks: boolean;
  /** Runs the pre-commit hook as if all after `from` were one commit. */
  recheck(from: string, tip: string): Promise<CheckResult>;
}

const COMMIT_HOOKS = ["pre-commit", "prepare-commit-msg", "commit-msg"];

interface HookFolder {
  /** Those of `COMMIT_HOOKS` that it has. */
  names: string[];
  inPlace: string;
  /** The base's version, and the git command that passes while the one in place is the same. */
  base?: { copy: string; compare: string[] };
}

const commitHooksIn = (folder: string) =>
  COMMIT_HOOKS.filter((name) => (statSync(join(folder, name), { throwIfNoEntry: false })?.mode ?? 0) & 0o100);

/** The folder that `hooks-path` names, if the base has it or an earlier step made it. */
function namedFolder({ run: { config, folders, job }, preexisting }: EnteredWorkspace): HookFolder | undefined {
  const path = config["hooks-path"];
  const [inPlace, copy] = [join(job.workspace, path), trustedHooksFolder(folders)];
  const compare = ["diff", "--no-index", "--quiet", "--", copy, inPlace];
  if (existsSync(copy)) return { names: commitHooksIn(copy), inPlace, base: { copy, compare } };
  const generated = preexisting.foreign.some((entry) => entry.startsWith(`${path}/`) || `${path}/`.startsWith(entry));
  return generated && existsSync(inPlace) ? { names: commitHooksIn(inPlace), inPlace } : undefined;
}

/** Where an earlier step installed hooks. The agent's git directory has neither that setting nor those files. */
async function earlierStepsFolder({ hostGit, job, folders }: PlannedRun): Promise<string> {
  const configured = await hostGit.ask(["config", "--local", "core.hooksPath"]);
  const real = join(job.workspace, ".git", "hooks");
  if (configured && resolve(job.workspace, configured) !== real) return configured;
  if (commitHooksIn(real).length === 0) return "";
  const copy = mkdtempSync(join(folders.shared, "hooks-"));
  // Of git's other hooks none is wanted, but helpers such as `husky.sh` are.
  for (const entry of readdirSync(real, { withFileTypes: true })) {
    const from = join(real, entry.name);
    if (!COMMIT_HOOKS.includes(entry.name) && !/\.(?!sample$)/.test(entry.name)) continue;
    if (entry.isSymbolicLink() || (entry.isFile() && !holdsSecret(readFileSync(from, "utf8"))))
      cpSync(from, join(copy, entry.name));
  }
  return copy;
}

/** husky's `_` has a stub for every hook, so one counts only if the folder above has it too. */
const LIST_HOOKS = `for folder in "$(git config --local core.hooksPath)" "$1" .git/hooks; do
  for name in ${COMMIT_HOOKS.join(" ")}; do
    if [ -x "$folder/$name" ] && [ -f "\${folder%/_}/$name" ]; then echo "$folder/$name"; fi
  done
done`;

/** Hooks that an earlier step or set-up installed, with husky, lefthook, pre-commit or by hand. */
async function installedFolder({ run, script }: Workspace, afterSetup: boolean): Promise<HookFolder | undefined> {
  const { hostGit, job, plan, folders } = run;
  const earlier = await earlierStepsFolder(run);
  const files = earlier || afterSetup ? (await script(LIST_HOOKS, [earlier])).split("\n") : [];
  const [first] = files;
  if (!first) return undefined;
  const names = files.filter((file) => dirname(file) === dirname(first)).map((file) => basename(file));
  const inPlace = resolve(job.workspace, dirname(first));
  const root = inPlace.replace(/\/_$/, "");
  if (root === job.workspace || !isWithin(job.workspace, root)) return { names, inPlace };
  const [path, copy] = [relative(job.workspace, root), mkdtempSync(join(folders.shared, "hooks-"))];
  await copyFromCommit(hostGit, plan.trusted, [[path, copy]], folders);
  if (readdirSync(copy).length === 0) return { names, inPlace };
  // husky's stubs are not in the commit. They find the scripts by their own path, so a link makes them run the copy's.
  if (!existsSync(join(copy, "_"))) symlinkSync(join(root, "_"), join(copy, "_"));
  const compare = ["diff", "--quiet", plan.trusted, "--", path];
  return { names, inPlace, base: { copy: join(copy, relative(root, inPlace)), compare } };
}

/** The repository's hooks, as the base branch has them. */
export async function findHooks(workspace: EnteredWorkspace, afterSetup: boolean): Promise<Hooks | undefined> {
  const { sandboxGit, checkShell: shell, run } = workspace;
  if (!run.config["enable-git-hooks"] || run.plan.route === "none") return undefined;
  const found = namedFolder(workspace) ?? (await installedFolder(workspace, afterSetup));
  if (!found) return undefined;
  const { names, inPlace, base } = found;
  const hasHook = (name: string) => names.includes(name);
  writeFileSync(gitConfigFile(run.folders, "hooks"), configText([["core.hooksPath", base?.copy ?? inPlace]]));

  /** A hook may find its helpers relative to itself, so it runs in place while it is the same as the base's. */
  const folder = async () => (base && !(await sandboxGit.succeeds(base.compare)) ? base.copy : inPlace);
  const runHook = (from: string, name: string, argument = "") =>
    shell(`hook=${shellQuote(join(from, name))}; [ ! -x "$hook" ] || "$hook" ${argument}`);

  /** The agent cannot reword our subjects, so a Conventional Commits prefix is tried before the hook counts as failed. */
  async function acceptedMessage(from: string, message: string): Promise<string | CheckResult> {
    if (!hasHook("commit-msg")) return message;
    const file = ".git/COMMIT_EDITMSG";
    let output = "";
    for (const candidate of new Set([message, asConventional(message)])) {
      await workspace.script(`cat > ${file}`, [], { input: `${candidate}\n` });
      const result = await runHook(from, "commit-msg", file);
      if (result.code === 0) return candidate;
      output ||= result.output;
    }
    return { name: "commit-msg", hook: true, passed: false, output };
  }

  return {
    areChecks: hasHook("pre-commit") || hasHook("commit-msg"),
    async commit(message, isMerge) {
      const from = await folder();
      const accepted = await acceptedMessage(from, message);
      if (typeof accepted !== "string") return accepted;
      const settings = `-c commit.gpgSign=false -c ${shellQuote(`core.hooksPath=${from}`)}`;
      const { code, output } = await shell(
        `git ${settings} commit --quiet --file=-${isMerge ? " --no-verify" : ""}`,
        accepted,
      );
      return code === 0 ? undefined : { name: "pre-commit", hook: true, passed: false, output };
    },
    async recheck(from, tip) {
      await sandboxGit(["reset", "--quiet", "--soft", from]);
      const { code, output } = await runHook(await folder(), "pre-commit");
      await sandboxGit(["reset", "--quiet", "--soft", tip]);
      return { name: "pre-commit", hook: true, passed: code === 0, output };
    },
  };
}
