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
}

export const pathList = (paths: string[]) => Buffer.from(paths.map((path) => `${path}\0`).join(""), "latin1");

export const readablePath = (path: string) => Buffer.from(path, "latin1").toString();

export const bytesOfPath = (path: string) => Buffer.from(path).toString("latin1");

export const FROM_STDIN = ["--pathspec-from-file=-", "--pathspec-file-nul"];

export async function listPaths(git: Git, args: string[]): Promise<string[]> {
  return (await git.attempt(args)).bytes.toString("latin1").split("\0").filter(Boolean);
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
  const status: GitStatus = { head: "", branch: "", entries: [] };
  for (const line of bytes.toString("latin1").split("\0")) {
    const fields = line.split(" ");
    const [type = "", states = "", detail = ""] = fields;
    if (type === "#" && states === "branch.oid") status.head = detail;
    if (type === "#" && states === "branch.head") status.branch = readablePath(detail);
    const [kind, skip] = KINDS[type] ?? [];
    if (!kind) continue;
    const indexed = kind === "tracked" || kind === "conflicted";
    status.entries.push({
      path: fields.slice(skip).join(" "),
      kind,
      committed: indexed && !states.includes("A"),
      staged: indexed && !states.startsWith("."),
      dirtySubmodule: indexed && /^S.(M.|.U)$/.test(detail),
    });
  }
  return status;
}
