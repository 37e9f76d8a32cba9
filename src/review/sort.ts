import { type ChangedFile, changedFiles, diffOf } from "../git/diff.js";
import type { Git } from "../git/git.js";
import { linesWithEnds } from "../lib/format.js";
import { type Anchor, anchorOf, anchorOfRemoved } from "./anchors.js";
import { type EarlierFinding, isRepeat, keyOf, locate } from "./earlier-findings.js";
import { bySeverity, type Finding } from "./finding.js";
import type { PullDiff } from "./pull-diff.js";

export type ReviewScope = Omit<PullDiff, "text" | "files"> & { earlier: EarlierFinding[] };

export interface PlacedFinding {
  finding: Finding;
  key: string;
  anchor?: Anchor;
}

export interface SortedFindings {
  /** The gravest first. */
  fresh: PlacedFinding[];
  standing: EarlierFinding[];
  fixed: EarlierFinding[];
}

/** Reads each file once. One that the commit lacks has no lines. */
function fileReader(git: Git) {
  const read = new Map<string, string[]>();
  return async (commit: string, path: string) => {
    const name = `${commit}:${path}`;
    const lines = read.get(name) ?? linesWithEnds((await git.attempt(["cat-file", "blob", name])).stdout);
    read.set(name, lines);
    return lines;
  };
}

/** The model may name a file as git's diff does, by its full path, or by the name that it had before. */
function fileNamed(name: string, files: ChangedFile[], workspace: string): ChangedFile {
  const path = name.startsWith(`${workspace}/`) ? name.slice(workspace.length + 1) : name;
  const named = (wanted: string) =>
    files.find((file) => file.path === wanted) ?? files.find((file) => file.oldPath === wanted);
  return named(path) ?? named(path.replace(/^[ab]?\//, "")) ?? { path };
}

/** Places the model's findings in the pull request's diff, and sets them against those of earlier reviews. */
export async function sortFindings(
  git: Git,
  workspace: string,
  { mergeBase, from, head, earlier }: ReviewScope,
  said: { findings?: Finding[]; fixed?: string[] },
): Promise<SortedFindings> {
  const findings = (said.findings ?? []).toSorted(bySeverity);
  const linesOf = fileReader(git);
  const files = findings.length > 0 ? await changedFiles(git, mergeBase, head) : [];
  const named = new Set(findings.map(({ path }) => fileNamed(path, files, workspace)));
  const diffs = await diffOf(
    git,
    mergeBase,
    head,
    files.filter((file) => named.has(file)),
  );

  async function place(given: Finding): Promise<PlacedFinding> {
    const { path, oldPath = path } = fileNamed(given.path, files, workspace);
    const hunks = diffs.find((diff) => diff.path === path)?.hunks ?? [];
    const deleted = hunks.length > 0 && hunks.flat().every((line) => line.kind === "-");
    const finding: Finding = { ...given, path, side: deleted ? "LEFT" : given.side };
    if (finding.side === "LEFT") {
      const before = await linesOf(from, from === mergeBase ? oldPath : path);
      const text = before[(finding.line ?? 0) - 1]?.replace(/\r?\n$/, "");
      const anchor = from === mergeBase ? anchorOf(finding, hunks) : anchorOfRemoved(text, hunks);
      return { finding, key: keyOf(path, text), anchor };
    }
    const anchor = anchorOf(finding, hunks);
    if (anchor?.replacement !== undefined) Object.assign(finding, { start_line: anchor.start, line: anchor.line });
    return { finding, key: keyOf(path, (await linesOf(head, path))[(finding.line ?? 0) - 1]), anchor };
  }

  const known: EarlierFinding[] = [];
  for (const one of earlier) known.push(locate(one, await linesOf(head, one.path)));
  const repeated = new Set<EarlierFinding>();
  const fresh = new Map<string, PlacedFinding>();
  for (const given of findings) {
    const placed = await place(given);
    const { path, line, side, body } = placed.finding;
    const identity = JSON.stringify([path, line, side, body]);
    const original = known.find((one) => isRepeat({ key: placed.key, path, line, body }, one));
    if (original) repeated.add(original);
    else if (!fresh.has(identity)) fresh.set(identity, placed);
  }

  const open = known.filter((one) => !one.resolved);
  const isFixed = (one: EarlierFinding) => said.fixed?.includes(one.id) && !repeated.has(one);
  return { fresh: [...fresh.values()], standing: open.filter((one) => !isFixed(one)), fixed: open.filter(isFixed) };
}
