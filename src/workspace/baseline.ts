// The checkout as earlier steps and set-up left it, and throwaway copies of it that hold any commit.
//
// A copy is an overlay on the agent's work tree, so it has the same path and costs nothing for a file that is untouched.
// Whatever differs from the list made before the agent's first change is deleted there. git brings back the commit's
// files, and an archive the others.

import { renameSync, statfsSync, statSync } from "node:fs";
import { join, posix, relative } from "node:path";
import { bytesOfPath, differingPaths, pathList, readablePath } from "../git/status.js";
import { startEarly } from "../lib/async.js";
import { firstThatFit } from "../lib/format.js";
import { timed } from "../lib/log.js";
import { bareHost, NO_SETTINGS } from "../sandbox/host.js";
import { isWithin, resolveLinks } from "../sandbox/paths.js";
import { runProgram, type Sandbox } from "../sandbox/process.js";
import { shareFetched } from "./entry.js";
import { type PreexistingChanges, preexistingTest } from "./preexisting-changes.js";
import { setupToolsFolder } from "./setup-plan.js";
import { removePaths, type Workspace } from "./workspace.js";

/** By path, as git's are held: the type, and for all but a folder the size and the time of the last change. */
type Listing = Map<string, string>;

const MOST_ARCHIVED_BYTES = 2 ** 31;
const TAR_BLOCK = 512;

/** The kernel sets a file's change time, and no program can set it back. */
async function listFiles(folder: string): Promise<Listing> {
  const print = ["(", "-type", "d", "-printf", "d\\t%P\\0", "-o", "-printf", "%y %s %C@\\t%P\\0", ")"];
  const find = ["find", "-H", folder, "-mindepth", "1", ...print, "-name", ".git", "-prune"];
  // A folder that find may not read is closed to the check too.
  const lines = (await runProgram(bareHost, find, NO_SETTINGS)).bytes.toString("latin1").split("\0").slice(0, -1);
  if (lines.length === 0) throw new Error("find lists no file in the checkout");
  return new Map(lines.map((line) => [line.slice(line.indexOf("\t") + 1), line.slice(0, line.indexOf("\t"))]));
}

const CHECK_OUT = `set -e
rm -f .git/*.lock
git read-tree --reset HEAD
git checkout --quiet --force -B "$1" "$2"
[ -f .gitmodules ] || exit 0
git submodule --quiet update --no-fetch --recursive || true
git submodule --quiet foreach --recursive 'git ls-files -dz | git checkout-index -z --stdin'`;

/** Where the two changes meet, the commit's lines count. */
const MERGE_EARLIER_CHANGE = `[ -f "$1" ] && cd "$(mktemp -d)" || exit 0
git -C "$OLDPWD" cat-file --filters --path="$1" "$2" > base && git -C "$OLDPWD" cat-file --filters --path="$1" "$3" > step &&
  git merge-file --quiet --ours "$OLDPWD/$1" base step
rm -r "$PWD"`;

interface CleanCopy {
  workspace: Workspace;
  /** Earlier steps' files that the agent changed, and for which the archive had no room. The copy lacks them. */
  missing: string[];
}

export class Baseline {
  private taking?: Promise<{ files: Listing; archived: Set<string>; open(): Promise<Sandbox> }>;
  private archiving?: Promise<void>;

  constructor(
    private readonly workspace: Workspace,
    private readonly preexisting: PreexistingChanges,
    private readonly snapshot: NonNullable<Sandbox["snapshot"]>,
  ) {}

  private get archiveFile(): string {
    return join(this.workspace.run.folders.shared, "baseline.tar");
  }

  /** Tells the files that no commit can bring back. */
  private leftTest(): (path: string, stamp?: string) => boolean {
    const isPreexisting = preexistingTest(this.preexisting);
    return (path, stamp) =>
      !`${path}/`.startsWith(this.preexisting.scratch) && isPreexisting(stamp === "d" ? `${path}/` : path, false);
  }

  /** The smallest files come first, as those are the ones that get edited. */
  private thatFit(files: Listing): Set<string> {
    const isLeft = this.leftTest();
    const { bavail, bsize } = statfsSync(this.workspace.run.folders.root);
    const sized = [...files]
      .filter(([path, stamp]) => isLeft(path, stamp))
      .map(([path, stamp]) => ({ path, size: 2 * TAR_BLOCK + Number(stamp.split(" ")[1] ?? 0) }));
    const room = Math.min(MOST_ARCHIVED_BYTES, (bavail * bsize) / 4);
    const smallestFirst = sized.toSorted((a, b) => a.size - b.size);
    const fitting = new Set(firstThatFit(smallestFirst, room, ({ size }) => size));
    return new Set(sized.flatMap((file) => (fitting.has(file) ? file.path : [])));
  }

  private take() {
    const { job, folders } = this.workspace.run;
    this.taking ??= timed("baseline", async () => {
      const snapshot = () => this.snapshot([setupToolsFolder(folders)]);
      // The action's own git may remove a lock file just as it is to be copied.
      const [files, open] = await Promise.all([listFiles(job.workspace), snapshot().catch(snapshot)]);
      return { files, open, archived: this.thatFit(files) };
    });
    return this.taking;
  }

  /** tar runs in the sandbox, where logins are covered. A sweep may end it, and then it starts again when needed. */
  private archive(): Promise<void> {
    const { script, run } = this.workspace;
    this.archiving ??= this.take()
      .then(async ({ archived }) => {
        if (archived.size === 0) return;
        const draft = join(run.folders.agent, "baseline.tar");
        const tar =
          'nice tar -cf "$1" -b 512 --no-recursion --ignore-failed-read --null -T - || [ $? = 1 ] || ! rm -f "$1"';
        await script(tar, [draft], { input: pathList([...archived]) });
        renameSync(draft, this.archiveFile);
      })
      .catch((error) => {
        this.archiving = undefined;
        throw error;
      });
    return this.archiving;
  }

  /** Begins while the model reads. */
  start(): void {
    void startEarly(this.archive());
  }

  /** Await it before each change. With the one `file` that changes, it waits for the archive only if that holds it. */
  async beforeChange(file?: string): Promise<void> {
    const root = this.workspace.run.job.workspace;
    const { archived } = await this.take();
    if (file !== undefined && !statSync(file, { throwIfNoEntry: false })) return;
    const isPlain = file !== undefined && isWithin(root, file) && resolveLinks(file, root) !== undefined;
    if (isPlain && !this.leftTest()(bytesOfPath(relative(root, file)))) return;
    // A later try would archive the agent's changes.
    await this.archive().catch(() => archived.clear());
  }

  /** A throwaway sandbox over the work tree as the agent left it. Throws if the runner cannot make one. */
  async open(): Promise<Sandbox> {
    return (await this.take()).open();
  }

  /** Leaves in a sandbox from `open` only the commit, and what was there before the agent. */
  async restore(sandbox: Sandbox, commit: string, branch: string): Promise<CleanCopy> {
    const workspace = this.workspace.within(sandbox);
    const { script, run } = workspace;
    const { files, archived } = await this.take();
    const changed = this.preexisting.changed;
    const [now, differing] = await Promise.all([
      listFiles(run.job.workspace),
      differingPaths(run.hostGit, run.plan.start, commit).then((paths) => new Set(paths)),
      shareFetched(workspace),
    ]);
    const touched = new Set([...now].flatMap(([path, stamp]) => (files.get(path) === stamp ? [] : path)));
    const outermost = [...touched].filter((path) => !touched.has(posix.dirname(path)));
    await removePaths(workspace, outermost);
    await script(CHECK_OUT, [branch, commit]);

    // git has also undone what earlier steps changed in tracked files.
    const undone = changed.flatMap(([path]) => (differing.has(path) || files.get(path) === "d" ? [] : path));
    await removePaths(workspace, undone);
    const isLeft = this.leftTest();
    const lost = [...files].flatMap(([path, stamp]) => (now.get(path) !== stamp && isLeft(path, stamp) ? path : []));
    if ([...lost, ...undone].some((path) => archived.has(path))) {
      await this.archive();
      // An earlier step's version of a file must not come back if the commit deletes it.
      const input = changed.flatMap(([path]) => (differing.has(path) ? `${readablePath(path)}\n` : [])).join("");
      const unpack = 'tar -xf "$1" -b 512 --skip-old-files --anchored --no-wildcards -X -';
      await script(unpack, [this.archiveFile], { input });
    }
    for (const [path, blob] of changed) {
      const name = readablePath(path);
      if (blob && differing.has(path)) await script(MERGE_EARLIER_CHANGE, [name, `${run.plan.start}:${name}`, blob]);
    }
    return { workspace, missing: lost.filter((path) => !archived.has(path)).map(readablePath) };
  }
}
