// The pull request that a dry run pretends to open. Delivery reads it back, in main or in post.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Folders } from "../edges/folders.js";

interface Pretended {
  /** The fields as they were last written. */
  pull: Record<string, unknown>;
  /** By branch, the commit last pushed. */
  heads: Record<string, string>;
}

const fileIn = (folders: Folders) => join(folders.private, "dry-run.json");

const read = (folders: Folders): Pretended =>
  existsSync(fileIn(folders)) ? JSON.parse(readFileSync(fileIn(folders), "utf8")) : { pull: {}, heads: {} };

export function remember(folders: Folders, change: Partial<Pretended>): void {
  const { pull, heads } = read(folders);
  const next = { pull: { ...pull, ...change.pull }, heads: { ...heads, ...change.heads } };
  writeFileSync(fileIn(folders), JSON.stringify(next));
}

/** As GraphQL gives it. */
export function pretendedPull(folders: Folders): object {
  const { pull, heads } = read(folders);
  const { title, body, draft, head } = pull;
  return { state: "OPEN", title, body, isDraft: draft, headRefOid: heads[String(head)] };
}
