import type { Config } from "../config/config.js";
import { freePrefix } from "../github/branch-names.js";
import type { Pull, Thread } from "../github/thread.js";
import { ActionError } from "../lib/errors.js";
import { code } from "../lib/markdown.js";
import type { Task } from "../trigger/task.js";
import { withoutModelCommand } from "../trigger/words.js";
import type { Checkout } from "./checkout.js";

/** Where the work starts and where it goes. */
export interface WorkPlan {
  /**
   * `own`: the action's branch, pushed at each checkpoint, with a pull request.
   * `theirs`: a person's branch, pushed once, when the work is finished and checked.
   * `proposal`: a side branch and a link, for a person to merge.
   * `none`: the run only reads.
   */
  route: "own" | "theirs" | "proposal" | "none";
  branch: string;
  /** The branch is on the remote already, or another run on this issue may create it. */
  sharedBranch: boolean;
  /** How the names of the action's branches start, other than an issue's. */
  prefix: string;
  /** Takes the work when `branch` cannot. */
  sideBranch: string;
  base: string;
  defaultBranch: string;
  start: string;
  /** The commit whose settings, instructions and hooks count. */
  trusted: string;
  /** The open pull request whose head is `branch`. */
  pull?: Pull;
  fork: boolean;
}

function slugOf(text: string): string {
  const words = withoutModelCommand(text)
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ["task"];
  return words.slice(0, 6).join("-").slice(0, 40).replace(/-$/, "");
}

type BranchChoice = Pick<WorkPlan, "route" | "branch" | "sharedBranch" | "base" | "start" | "pull">;

const continuing = (pull: Pull): BranchChoice => ({
  route: pull.own ? "own" : "theirs",
  branch: pull.headRef,
  sharedBranch: true,
  base: pull.baseRef,
  start: pull.headSha,
  pull,
});

function issueTarget(name: string, thread: Thread, fresh: BranchChoice): BranchChoice {
  const open = thread.branches.flatMap((branch) => branch.pulls).filter((pull) => pull.open);
  const pull = open.findLast((candidate) => candidate.own) ?? open.find((candidate) => candidate.headRef === name);
  if (pull) return continuing(pull);
  // An earlier run pushed this branch but could not open its pull request.
  const left = thread.branches.find(
    (branch) => branch.pulls.length === 0 && thread.posts.some((post) => post.record?.branch === branch.name),
  );
  if (left) return { ...fresh, branch: left.name, sharedBranch: true, start: left.sha };
  let branch = name;
  for (let n = 2; thread.branches.some((taken) => `${taken.name}/`.startsWith(`${branch}/`)); n++)
    branch = `${name}-${n}`;
  return { ...fresh, branch, sharedBranch: true };
}

function pullTarget(pull: Pull, task: Task, thread: Thread, fresh: BranchChoice): BranchChoice {
  if (!pull.open) {
    const [base, start] = pull.baseTip ? [pull.baseRef, pull.baseTip] : [thread.defaultBranch, thread.defaultTip];
    return { ...fresh, base, start: start ?? fresh.start };
  }
  const offLimits = pull.headProtected || pull.headRef === thread.defaultBranch || task.kind === "direct";
  return offLimits ? { ...fresh, base: pull.headRef, start: pull.headSha } : continuing(pull);
}

/** Where new work starts under `base-branch`. Work on a pull request has that one's base. */
function chosenBase(thread: Thread, checkout: Checkout, { "base-branch": base }: Config) {
  if (!base || thread.pull) return undefined;
  const start = checkout.published && checkout.branch === base ? checkout.head : thread.tips?.get(base);
  if (start) return { base, start };
  throw new ActionError(`The repository has no branch ${code(base)}.`, "Correct `base-branch` in the workflow.");
}

/** Decides where the work starts and where it goes. */
export function planWork(task: Task, thread: Thread, checkout: Checkout, config: Config, runId: string): WorkPlan {
  const { pull, defaultBranch } = thread;
  const number = task.subject?.number;
  const topic = task.kind === "direct" ? slugOf(task.text) : `${pull ? "pr" : "issue"}-${number}`;
  const prefix = freePrefix(config["branch-prefix"], thread.tips, "other");
  const fresh: BranchChoice = {
    route: "own",
    branch: `${prefix}${topic}-${runId}`,
    sharedBranch: false,
    base: checkout.published && checkout.branch ? checkout.branch : defaultBranch,
    start: checkout.head,
    ...chosenBase(thread, checkout, config),
  };
  const common = {
    prefix,
    sideBranch: task.kind === "direct" ? `${fresh.branch}-side` : fresh.branch,
    defaultBranch,
    trusted: pull ? (pull.baseTip ?? pull.baseSha) : fresh.start,
    fork: Boolean(pull?.fork),
  };
  if (task.intent !== "change" || common.fork || !config["enable-git-operations"]) {
    return {
      ...common,
      ...fresh,
      route: "none",
      base: pull?.baseRef ?? fresh.base,
      start: pull?.headSha ?? fresh.start,
    };
  }
  const target = pull
    ? pullTarget(pull, task, thread, fresh)
    : number && task.kind !== "direct"
      ? issueTarget(`${freePrefix(config["branch-prefix"], thread.tips, "issue")}issue-${number}`, thread, fresh)
      : fresh;
  return { ...common, ...target, route: target.pull && config["require-push-approval"] ? "proposal" : target.route };
}
