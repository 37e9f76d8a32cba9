// Files that the agent wrote where git ignores them. No commit holds them, so the model and the reader are told.

import { basename, dirname, extname, relative } from "node:path";
import { bytesOfPath, differingPaths, listPaths } from "../git/status.js";
import { codeList } from "../lib/markdown.js";
import type { PlannedRun } from "../run/context.js";
import type { Journal } from "../run/journal.js";
import { entryAt, isWithin } from "../sandbox/paths.js";
import { otherBranches } from "./lineage.js";
import { patchFile, savePatch, scannedPatch } from "./patches.js";
import { preexistingTest } from "./preexisting-changes.js";
import { hasWork, tipOf } from "./state.js";
import { type EnteredWorkspace, spareIndex } from "./workspace.js";

/** A file that the agent set out to write. */
export interface WrittenFile {
  path: string;
  /** The blob of what an earlier step or set-up had put there. */
  before?: string;
  /** A patch would show that content, which may be a credential. */
  secret?: boolean;
}

const LOG_OR_SETTINGS = /(^|\/)\.env[^/]*$|\.(log|out|bak|tmp|local)$/;
const SCRATCH_OR_OUTPUT =
  /(?<![a-z])(te?mp|scratch|debug|repro)(?![a-z])|(?<![^/])\.?(dist|build|out|target|coverage|cache)\//i;
/** In these, a rule such as `build/` has caught code by accident. */
const CODE_FOLDER = /(^|\/)(src|lib|app|pkg|internal|cmd|tests?|node_modules|site-packages|vendor)\//;

export function looksLikeScratch(path: string): boolean {
  const at = path.search(SCRATCH_OR_OUTPUT);
  return LOG_OR_SETTINGS.test(path) || (at >= 0 && !CODE_FOLDER.test(path.slice(0, at)));
}

/** A change may need any file but a scratch one, and that too if it refers to it or if there is nothing else. */
async function mayBeNeeded(run: PlannedRun, path: string): Promise<boolean> {
  const { journal, hostGit, plan } = run;
  if (!looksLikeScratch(path) || !(hasWork(journal) || otherBranches(journal).length > 0)) return true;
  if (LOG_OR_SETTINGS.test(path)) return false;
  const name = `${basename(dirname(path))}/${basename(path, extname(path))}`;
  const naming = await differingPaths(hostGit, plan.start, tipOf(run), `-S${name}`);
  return naming.some((file) => !/ignore$|\.md$/.test(file));
}

export function noteIgnoredScratch(journal: Journal): void {
  const { scratch = [] } = journal.workspace.leftIgnored ?? {};
  if (scratch.length > 0) journal.note(`**Not committed:** ${codeList(scratch, 20)}, which git ignores.`);
}

const DIFF = `set -e; rm -f "$GIT_INDEX_FILE"
[ -z "$2" ] || git update-index --add --cacheinfo "$(if [ -x "$1" ]; then echo 100755; else echo 100644; fi)" "$2" "$1"
before=$(git write-tree)
git update-index --add -- "$1"
echo "$before"`;

export class IgnoredFiles {
  private pending = new Map<string, WrittenFile>();

  constructor(private readonly workspace: EnteredWorkspace) {}

  private get known(): WrittenFile[] {
    return this.workspace.run.journal.workspace.ignoredWrites ?? [];
  }

  private blobOf = (path: string) => this.workspace.sandboxGit.ask(["hash-object", "-w", "--", path]);

  /** Call it before the files are written. `isSource` tells those that are no place for a credential. */
  async watch(files: string[], isSource: (path: string) => boolean): Promise<void> {
    const { preexisting } = this.workspace;
    const { job, plan } = this.workspace.run;
    if (plan.route === "none") return;
    for (const file of files.filter((file) => isWithin(job.workspace, file))) {
      const path = relative(job.workspace, file);
      if (!path || path.startsWith(preexisting.scratch) || this.pending.has(path)) continue;
      if (this.known.some((written) => written.path === path)) continue;
      const wasThere = entryAt(file)?.isFile() && preexistingTest(preexisting)(bytesOfPath(path), false);
      this.pending.set(path, wasThere ? { path, before: await this.blobOf(path), secret: !isSource(path) } : { path });
    }
  }

  /** Those that are there, ignored, and not as they were before. */
  private async ignoredAmong(files: WrittenFile[]): Promise<WrittenFile[]> {
    if (files.length === 0) return [];
    const list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
    const ignored = new Set(await listPaths(this.workspace.sandboxGit, [...list, ...files.map(({ path }) => path)]));
    const found = [];
    for (const file of files.filter(({ path }) => ignored.has(bytesOfPath(path)))) {
      if (!file.before || file.before !== (await this.blobOf(file.path))) found.push(file);
    }
    return found;
  }

  /** The watched files that turn out to be ignored. Each is returned once. */
  async takeNew(): Promise<string[]> {
    const watched = [...this.pending.values()];
    this.pending.clear();
    const found = await this.ignoredAmong(watched);
    if (found.length > 0) this.workspace.run.journal.save("workspace", { ignoredWrites: [...this.known, ...found] });
    return found.map(({ path }) => path);
  }

  private async patchOf({ path, before = "" }: WrittenFile) {
    const env = spareIndex(this.workspace, "ignored");
    const tree = (await this.workspace.script(DIFF, [path, before], { env })).trim();
    return scannedPatch(this.workspace.sandboxGit, path, ["diff-index", "--cached", "-p", tree], env);
  }

  /** Once the work is committed: records the files that stayed out, and keeps those that it may need as a patch. */
  async keep(): Promise<void> {
    const { journal, folders } = this.workspace.run;
    await this.takeNew();
    if (this.known.length === 0) return;
    const left = [];
    const scratch = [];
    for (const file of await this.ignoredAmong(this.known)) {
      if (await mayBeNeeded(this.workspace.run, file.path)) left.push(file);
      else scratch.push(file.path);
    }
    const parts = [];
    for (const file of left.filter(({ secret }) => !secret)) parts.push(await this.patchOf(file).catch(() => []));
    savePatch(patchFile(folders, "ignored"), parts.flat());
    const patched = parts.flat().flatMap(({ path, secret }) => (secret ? [] : path));
    const paths = left.map(({ path }) => path);
    const unpatched = paths.filter((path) => !patched.includes(path));
    journal.save("workspace", { leftIgnored: { paths, unpatched, scratch } });
  }
}
