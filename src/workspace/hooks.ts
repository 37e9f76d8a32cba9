import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Folders, gitConfigFile } from "../sandbox/folders.js";
import { configText } from "../sandbox/git-directory.js";
import { shellQuote } from "../sandbox/shell.js";
import type { PreexistingChanges } from "./preexisting-changes.js";
import type { CheckResult } from "./state.js";
import type { Workspace } from "./workspace.js";

/** The base's copy of the hooks folder. */
export const trustedHooksFolder = (folders: Folders) => join(folders.shared, "hooks");

export interface Hooks {
  /** Commits what is staged. Returns the failure if a hook refused. */
  commit(subject: string): Promise<CheckResult | undefined>;
  /** Whether one of them can refuse a commit. */
  areChecks: boolean;
  /** Runs the pre-commit hook as if all after `from` were one commit. */
  recheck(from: string, tip: string): Promise<CheckResult>;
}

/** The repository's hooks, as the base branch has them. */
export function findHooks(workspace: Workspace, preexisting: PreexistingChanges): Hooks | undefined {
  const { sandboxGit, checkShell: shell } = workspace;
  const { config, folders, plan } = workspace.run;
  const path = config["hooks-path"];
  const inPlace = join(workspace.run.job.workspace, path);
  const copy = trustedHooksFolder(folders);
  const tracked = existsSync(copy);
  // An earlier step may have generated them, as husky does.
  const generated =
    !tracked &&
    existsSync(inPlace) &&
    preexisting.foreign.some((entry) => entry.startsWith(`${path}/`) || `${path}/`.startsWith(entry));
  if (!config["enable-git-hooks"] || plan.route === "none" || !(tracked || generated)) return undefined;
  const home = tracked ? copy : inPlace;
  const hasHook = (name: string) => Boolean((statSync(join(home, name), { throwIfNoEntry: false })?.mode ?? 0) & 0o100);
  writeFileSync(gitConfigFile(folders, "hooks"), configText([["core.hooksPath", home]]));

  /** A hook may find its helpers relative to itself, so it runs in place while it is the same as the base's. */
  async function folder(): Promise<string> {
    if (generated) return inPlace;
    const same = await sandboxGit.attempt(["diff", "--no-index", "--quiet", "--", copy, inPlace]);
    return same.code === 0 ? inPlace : copy;
  }
  const runHook = (from: string, name: string, argument = "") =>
    shell(`hook=${shellQuote(join(from, name))}; [ ! -x "$hook" ] || "$hook" ${argument}`);

  /** The agent cannot reword our subjects, so a Conventional Commits prefix is tried before the hook counts as failed. */
  async function acceptedSubject(from: string, subject: string): Promise<string | CheckResult> {
    if (!hasHook("commit-msg")) return subject;
    const file = ".git/COMMIT_EDITMSG";
    let output = "";
    for (const candidate of [subject, `fix: ${subject.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase())}`]) {
      await workspace.script(`cat > ${file}`, [], { input: `${candidate}\n` });
      const result = await runHook(from, "commit-msg", file);
      if (result.code === 0) return candidate;
      output ||= result.output;
    }
    return { name: "commit-msg", hook: true, passed: false, output };
  }

  return {
    areChecks: hasHook("pre-commit") || hasHook("commit-msg"),
    async commit(subject) {
      const from = await folder();
      const accepted = await acceptedSubject(from, subject);
      if (typeof accepted !== "string") return accepted;
      const settings = `-c commit.gpgSign=false -c ${shellQuote(`core.hooksPath=${from}`)}`;
      const { code, output } = await shell(`git ${settings} commit --quiet --file=-`, accepted);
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
