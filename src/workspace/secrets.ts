// Keeping secrets out of the work's commits. Every commit passes here as it leaves the sandbox, before anything can push it.
import picomatch from "picomatch";

/** A file that no commit has, or not in its latest state, because of what it holds. */
export interface WithheldFile {
  path: string;
  kind: string;
  known: boolean;
}

export const withheldFile = ({ path = "", kind, known }: Leak): WithheldFile => ({
  // A name can be the secret, in a form that only the scan knows.
  path: kind.endsWith(IN_NAME) ? readablePath(path).replace(/[^/.]{12,}/g, "***") : readablePath(path),
  kind,
  known,
});

/** The branches' tips that we have. The agent may have merged one, and only the remote can say which commits are its own. */
async function remoteTips({ hostGit, job }: PlannedRun): Promise<string[]> {
  const { stdout } = await hostGit.attempt(["ls-remote", "--heads", job.repoUrl]);
  const input = stdout.replace(/\t.*/g, "");
  return (await hostGit(["cat-file", "--batch-check"], { input })).match(/^\w+(?= commit )/gm) ?? [];
}

/** The leaks in an imported commit and in those under it, down to `scanned`. */
export async function leaksInWork(run: PlannedRun, commit: string, scanned: string[]): Promise<Leak[]> {
  const { hostGit, plan, config } = run;
  const pushed = [...new Set([...scanned, plan.start, plan.trusted])];
  const rules: LeakRules = {
    pushed,
    trees: [...new Set([...pushed, tipOf(run)])],
    isFixture: fixtureTest(config),
    lfsFile: (id) => adoptLfsObject(run, id),
  };
  const leaks = await findLeaks(hostGit, commit, rules);
  if (leaks.every((leak) => leak.commit === commit)) return leaks;
  return findLeaks(hostGit, commit, { ...rules, pushed: [...pushed, ...(await remoteTips(run))] });
}

/** A folder's name stands for all that is in it. */
function fixtureTest(config: Config): (path: string) => boolean {
  const globs = config["fake-key-paths"].flatMap((glob) => [glob, `${glob.replace(/\/$/, "")}/**`]);
  return globs.length > 0 ? picomatch(globs, { dot: true, nonegate: true }) : () => false;
}

/** The first secret that a patch would publish. `patch` shows every file as text. */
export async function secretInPatch(patch: Buffer): Promise<FoundSecret | undefined> {
  const lines = patch.toString("latin1").split("\n");
  const side = (without: string) => {
    const kept = lines.filter((line) => !line.startsWith(without)).map((line) => line.slice(1));
    return secretsIn([Buffer.from(kept.join("\n"), "latin1")], "patch");
  };
  const [before, after] = [await side("+"), await side("-")];
  const had = new Set(before.flatMap(({ pieces }) => pieces));
  return [...before, ...after].find(({ known, pieces }) => known || pieces.some((piece) => !had.has(piece)));
}

export const withheldList = (files: WithheldFile[]) =>
  bullets(files.map(({ path, kind }) => `${code(path, 150)} holds ${kind}`), 10);
