// The agent can wreck its git directory. Its files are still there, so a new one is put under them.
import { log } from "../edges/log.js";
import { fetchRefs } from "../edges/repository.js";
import { messageOf } from "../values/error.js";
import { shareFetched } from "./entry.js";
import type { Inside } from "./inside.js";
import { skeletonFolder } from "./skeleton.js";

// Without the sandbox this is the checkout's own, so whatever is sound stays.
const REBUILD = `set -e
mkdir -p .git/objects .git/refs && chmod -R u+rwX .git
(cd .git && rm -rf index HEAD ./*_HEAD ./*.lock commondir config config.worktree)
cp -R "$1/." .git
echo "ref: refs/heads/$2" > .git/HEAD
git for-each-ref > /dev/null || { rm -rf .git/refs .git/packed-refs .git/logs; mkdir .git/refs; }
[ -d .git/modules ] || git config diff.ignoreSubmodules dirty`;

/** Without the sandbox the checkout's own objects may be gone. The work then starts again from the last push. */
async function refetch({ outside, job, plan, journal }: Inside): Promise<void> {
  const { tip = plan.start, heads } = journal.state;
  if ((await outside.attempt(["cat-file", "-e", `${tip}^{tree}`])).code === 0) return;
  const pushed = heads[plan.branch]?.remote;
  await fetchRefs(outside, job, ["--no-tags", "--depth=1"], [plan.start, plan.trusted]);
  if (pushed) await fetchRefs(outside, job, ["--no-tags"], [pushed]);
  journal.save({ tip: pushed, heads: pushed ? { [plan.branch]: { local: pushed, remote: pushed } } : {} });
}

export async function repairGitDirectory(inside: Inside, cause: unknown): Promise<void> {
  const { script, git, folders, plan, journal } = inside;
  log.info(`The agent's git directory is damaged, so it is made again. ${messageOf(cause)}`);
  await script(REBUILD, [skeletonFolder(folders), plan.branch]);
  await refetch(inside);
  await shareFetched(inside, [`refs/heads/${plan.branch} ${journal.state.tip ?? plan.start}`]);
  await git(["reset", "--quiet"]);
}
