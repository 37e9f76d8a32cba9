import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Git } from "../git/git.js";
import { isKnownSecret } from "../lib/redact.js";
import { withoutLogins } from "../lib/secret-shapes.js";

/** Where a repository really keeps its files. The two differ for a linked work tree. */
export interface RealGit {
  gitDir: string;
  commonDir: string;
}

/** The real git directory behind a `.git` folder or file, unless it is not a repository. */
export function realGitOf(dotGit: string, isFolder: boolean): RealGit | undefined {
  const pointer = isFolder ? ".git" : /^gitdir: (.+)/.exec(readFileSync(dotGit, "utf8"))?.[1];
  const gitDir = resolve(dotGit, "..", pointer ?? "");
  if (!pointer || !existsSync(join(gitDir, "HEAD"))) return undefined;
  const common = join(gitDir, "commondir");
  const commonDir = existsSync(common) ? resolve(gitDir, readFileSync(common, "utf8").trim()) : gitDir;
  return existsSync(join(commonDir, "objects")) ? { gitDir, commonDir } : undefined;
}

/** What decides how files and objects are read and written, and where they come from. */
const KEPT = new RegExp(
  `^(${[
    String.raw`core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|safecrlf)`,
    String.raw`core\.sparsecheckout(cone)?|index\.sparse|extensions\.(objectformat|refstorage|partialclone)`,
    String.raw`remote\..+\.(url|fetch|promisor|partialclonefilter)|branch\..+\.(remote|merge)`,
    String.raw`submodule\..+\.(url|active|branch)|filter\..+\.(clean|smudge|process|required)`,
    String.raw`lfs\.(repositoryformatversion|fetchinclude|fetchexclude)`,
  ].join("|")})$`,
);

export type GitSetting = [key: string, value: string];

async function harmlessSettings(git: Git, gitDir: string): Promise<GitSetting[]> {
  const listed = await git([`--git-dir=${gitDir}`, "config", "--list", "-z"]);
  return listed.split("\0").flatMap((entry): GitSetting[] => {
    const [key = "", ...lines] = entry.split("\n");
    const value = lines.length > 0 ? withoutLogins(lines.join("\n")) : "true";
    return KEPT.test(key) && withoutLogins(key) === key && !isKnownSecret(`${key} ${value}`) ? [[key, value]] : [];
  });
}

export function configText(settings: GitSetting[]): string {
  const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const entries = settings.map(([key, value]) => {
    const [section, ...middle] = key.split(".");
    const name = middle.pop();
    return `[${section}${middle.length > 0 ? ` ${quoted(middle.join("."))}` : ""}]\n\t${name} = ${quoted(value)}\n`;
  });
  return entries.join("");
}

interface GitCopy extends RealGit {
  folder: string;
  /** The real objects' path inside the sandbox. */
  alternate: string;
  /** These replace the real repository's settings of the same name. */
  settings: GitSetting[];
}

/** Makes a git directory with the real one's state, and none of its credentials, hooks or logs. */
export async function copyGitDirectory(git: Git, { gitDir, commonDir, folder, ...copy }: GitCopy): Promise<void> {
  const reading = harmlessSettings(git, gitDir);
  for (const name of ["objects/info", "objects/pack", "refs", "info", "hooks"]) {
    mkdirSync(join(folder, name), { recursive: true });
  }
  const own = [
    "HEAD",
    "index",
    "info/sparse-checkout",
    ...readdirSync(gitDir).filter((name) => /^sharedindex\./.test(name)),
  ];
  const common = ["refs", "packed-refs", "reftable", "shallow", "info/exclude", "info/attributes"];
  for (const [from, names] of [[gitDir, own] as const, [commonDir, common] as const]) {
    for (const name of names.filter((name) => existsSync(join(from, name)))) {
      // git compares the index's own time with its entries' to know which files it must read again.
      cpSync(join(from, name), join(folder, name), { recursive: true, preserveTimestamps: true });
    }
  }
  writeFileSync(join(folder, "objects/info/alternates"), `${copy.alternate}\n`);
  const kept = (await reading).filter(([key]) => !copy.settings.some(([replaced]) => replaced === key));
  writeFileSync(join(folder, "config"), configText([...kept, ...copy.settings]));
}
