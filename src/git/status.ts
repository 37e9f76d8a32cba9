import type { Env } from "../config/job.js";
import type { Git } from "./git.js";

/** Paths are latin1 strings of their bytes, so that a name in any encoding goes back to git unchanged. */
export interface StatusEntry {
  path: string;
  kind: "tracked" | "conflicted" | "untracked" | "ignored";
  /** In HEAD. */
  committed: boolean;
  staged: boolean;
  /** A submodule with changes of its own. */
  dirtySubmodule: boolean;
}

export interface GitStatus {
  head: string;
  branch: string;
  entries: StatusEntry[];
  /** Files that have their committed bytes, and that git calls changed only because it would convert their line ends. */
  unnormalised: string[];
}

/** The name of the branch when there is none. */
export const DETACHED = "(detached)";

/** Unlike `readStatus`, it takes no lock that a command of the agent's could run into. */
export async function readHead(git: Git): Promise<Pick<GitStatus, "head" | "branch">> {
  const [head = "", ref = ""] = await git.lines(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"]);
  return { head, branch: /^refs\/heads\/(.+)/.exec(ref)?.[1] ?? DETACHED };
}

export const pathList = (paths: string[]) => Buffer.from(paths.map((path) => `${path}\0`).join(""), "latin1");

export const readablePath = (path: string) => Buffer.from(path, "latin1").toString();

export const bytesOfPath = (path: string) => Buffer.from(path).toString("latin1");

const pathsIn = (listing: Buffer) => listing.toString("latin1").split("\0").filter(Boolean);

/** None if git fails, as `git grep` does when nothing matches. */
export const listPaths = async (git: Git, args: string[]) => pathsIn((await git.attempt(args)).bytes);

/** The paths in which two commits differ. It throws if git fails, since "none" would let a check skip its safeguards. */
export const differingPaths = async (git: Git, from: string, to: string, ...options: string[]) =>
  pathsIn(await git.bytes(["diff-tree", "-r", "--name-only", "-z", from, to, ...options]));

/** git reads these paths one a line, and would unquote them. */
export const isHashable = (path: string) => !/^"|[\r\n]/.test(path);

export async function hashFiles(git: Git, paths: string[], option: "-w" | "--no-filters"): Promise<string[]> {
  if (paths.length === 0) return [];
  return git.lines(["hash-object", option, "--stdin-paths"], { input: Buffer.from(paths.join("\n"), "latin1") });
}

/** Gives the paths back the content that `source` has, in the index and in the work tree. */
export async function restorePaths(git: Git, paths: string[], source = "HEAD"): Promise<void> {
  if (paths.length === 0) return;
  const fromInput = ["--pathspec-from-file=-", "--pathspec-file-nul"];
  await git(["restore", "--staged", "--worktree", `--source=${source}`, ...fromInput], { input: pathList(paths) });
}

const KINDS: Record<string, [StatusEntry["kind"], fields: number]> = {
  "1": ["tracked", 8],
  u: ["conflicted", 10],
  "?": ["untracked", 1],
  "!": ["ignored", 1],
};

export async function readStatus(git: Git, options: string[] = [], env?: Env): Promise<GitStatus> {
  const args = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "--no-renames", "-uall", ...options];
  const bytes = await git.bytes(args, { env });
  const status: GitStatus = { head: "", branch: "", entries: [], unnormalised: [] };
  const blobs = new Map<string, string>();
  for (const line of bytes.toString("latin1").split("\0")) {
    const fields = line.split(" ");
    const [type = "", states = "", detail = ""] = fields;
    if (type === "#" && states === "branch.oid") status.head = detail;
    if (type === "#" && states === "branch.head") status.branch = readablePath(detail);
    const [kind, skip] = KINDS[type] ?? [];
    if (!kind) continue;
    const indexed = kind === "tracked" || kind === "conflicted";
    const path = fields.slice(skip).join(" ");
    const [, , , , mode = "", modeNow, , blob = ""] = fields;
    if (states === ".M" && mode.startsWith("100") && mode === modeNow && isHashable(path)) blobs.set(path, blob);
    status.entries.push({
      path,
      kind,
      committed: indexed && !states.includes("A"),
      staged: indexed && !states.startsWith("."),
      dirtySubmodule: indexed && /^S.(M.|.U)$/.test(detail),
    });
  }
  // A file may go at any moment while the agent works.
  const now = await hashFiles(git, [...blobs.keys()], "--no-filters").catch(() => []);
  const same = new Set([...blobs].flatMap(([path, blob], index) => (now[index] === blob ? path : [])));
  return { ...status, entries: status.entries.filter(({ path }) => !same.has(path)), unnormalised: [...same] };
}
