import { setMaxListeners } from "node:events";
import { resolve } from "node:path";
import type { Config } from "../config/config.js";
import type { Job } from "../config/job.js";
import { dryRun } from "../dry-run/dry-run.js";
import { commitIdentity, createHostGit, type Identity } from "../git/git.js";
import { isAncestor } from "../git/remote.js";
import { uploadArtifact } from "../github/artifact.js";
import { connectGitHub, statusOf } from "../github/client.js";
import { botOf, logInToGitHub, TOKEN_EXPIRED, type Token } from "../github/token.js";
import { log } from "../lib/log.js";
import { createModels } from "../models/models.js";
import { resolveModel } from "../models/target.js";
import type { Folders } from "../sandbox/folders.js";
import { dropCheckoutFromEnvironment } from "../sandbox/host.js";
import type { Effects, Ending, RunContext } from "./context.js";
import type { Journal } from "./journal.js";

function realEffects(job: Job, config: Config, token: Token): Effects {
  return {
    job,
    config,
    github: connectGitHub(job, token, botOf(config)),
    resolveModel: (name) => resolveModel(name, config, job.env),
    createModels: (onUsage) => createModels(config, job.env, onUsage),
    async push(git, refspec, remote = job.repoUrl, from) {
      const [commit = "", ref] = refspec.split(":");
      // A lease would let git force, so only a fast-forward gets one.
      const lease = from && (await isAncestor(git, from, commit)) ? [`--force-with-lease=${ref}:${from}`] : [];
      return git.attempt(["push", "--porcelain", "--no-verify", "--recurse-submodules=no", ...lease, remote, refspec]);
    },
    pushLfs: (git, ids) => git(["lfs", "push", "--object-id", job.repoUrl, ...ids]),
    uploadArtifact: (name, files, root) => uploadArtifact(job, name, files, root),
    explain: (title, text) => log.debug(`${title}\n${text}`),
  };
}

export async function createRunContext(job: Job, inputs: Config, folders: Folders, journal: Journal) {
  dropCheckoutFromEnvironment();
  const { token, slug, revoke, problem } = await logInToGitHub(job, inputs);
  const config = slug ? { ...inputs, "github-app-slug": slug } : inputs;
  const real = realEffects({ ...job, workspace: resolve(job.workspace, config["working-directory"]) }, config, token);
  const effects = config["dry-run"] ? await dryRun(real, folders, token) : real;
  const controller = new AbortController();
  // Each call that runs side by side listens for the end.
  setMaxListeners(0, controller.signal);
  function end(ending: Ending): void {
    if (!journal.run.ending) journal.save("run", { ending });
    controller.abort(ending);
  }
  if (problem) {
    // `github-token` may not be allowed to comment.
    log.warning(`${problem.cause}\n${problem.remedy}`);
    end({ kind: "failed", problem });
  }
  effects.github.hook.error("request", (error) => {
    if (statusOf(error) === 401) end(TOKEN_EXPIRED);
    throw error;
  });
  let identity: Promise<Identity> | undefined;
  return {
    ...effects,
    task: journal.task,
    folders,
    journal,
    token,
    revokeTokens: revoke,
    hostGit: createHostGit(effects.job, folders, token),
    identity: () => (identity ??= commitIdentity(effects.github, job, config)),
    signal: controller.signal,
    end,
  } satisfies RunContext;
}
