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

export const pathList = (paths: string[]) => Buffer.from(paths.map((path) => `${path}\0`).join(""), "latin1");

export const readablePath = (path: string) => Buffer.from(path, "latin1").toString();

export const bytesOfPath = (path: string) => Buffer.from(path).toString("latin1");

export const FROM_STDIN = ["--pathspec-from-file=-", "--pathspec-file-nul"];

export async function listPaths(git: Git, args: string[]): Promise<string[]> {
  return (await git.attempt(args)).bytes.toString("latin1").split("\0").filter(Boolean);
}

/** git reads these paths one a line, and would unquote them. */
export const isHashable = (path: string) => !/^"|[\r\n]/.test(path);

export async function hashFiles(git: Git, paths: string[], option: "-w" | "--no-filters"): Promise<string[]> {
  if (paths.length === 0) return [];
  return (
    await git(["hash-object", option, "--stdin-paths"], { input: Buffer.from(paths.join("\n"), "latin1") })
  ).split("\n");
}

/** Each file of a commit, with its mode, type and id. */
export async function treeEntries(git: Git, commit: string): Promise<Map<string, string>> {
  const lines = await listPaths(git, ["ls-tree", "-r", "-z", commit]);
  return new Map(lines.map((line) => [line.slice(line.indexOf("\t") + 1), line.slice(0, line.indexOf("\t"))]));
}

/** Puts the paths in the index as `commit` has them. `git reset` would take time by the square of their number. */
export async function resetPaths(git: Git, commit: string, paths: string[], env?: Env): Promise<void> {
  if (paths.length === 0) return;
  const [entries, id] = await Promise.all([treeEntries(git, commit), git(["rev-parse", commit])]);
  const lines = paths.map((path) => `${entries.get(path) ?? `0 ${"0".repeat(id.length)}`}\t${path}`);
  await git(["update-index", "-z", "--index-info"], { env, input: pathList(lines) });
}

const KINDS: Record<string, [StatusEntry["kind"], fields: number]> = {
  "1": ["tracked", 8],
  u: ["conflicted", 10],
  "?": ["untracked", 1],
  "!": ["ignored", 1],
};

export async function readStatus(git: Git, options: string[] = [], env?: Env): Promise<GitStatus> {
  const args = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "--no-renames", "-uall", ...options];
  const { code, bytes, stderr } = await git.attempt(args, { env });
  if (code !== 0) throw new Error(`git status failed: ${stderr.trim()}`);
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
