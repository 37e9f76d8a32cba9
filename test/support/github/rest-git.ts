import { rmSync } from "node:fs";
import { join } from "node:path";
import { syncPulls } from "./changes.js";
import { forbidden, found, isBot, Refusal } from "./records.js";
import type { Call, Routes } from "./rest.js";
import { userId } from "./shapes.js";
import type { State } from "./state.js";

/** GitHub answers 422 where git itself refuses. */
function git(state: State, args: string[], input?: string | Buffer, env = {}) {
  try {
    return state.repository.raw(args, input, env).toString().trim();
  } catch (error) {
    throw new Refusal(422, `GitRPC::BadObjectState: ${error.stderr}`.trim());
  }
}

const writeBlob = (state: State, bytes: Buffer) => git(state, ["hash-object", "-w", "--stdin"], bytes);

function createTree({ state, body }: Call) {
  const index = join(state.root, "index");
  const inIndex = (args: string[], input?: string) => git(state, args, input, { GIT_INDEX_FILE: index });
  rmSync(index, { force: true });
  if (!body.tree.length) throw new Refusal(422, "Invalid tree info");
  if (body.base_tree) inIndex(["read-tree", body.base_tree]);
  const existing = new Set(inIndex(["ls-files", "-z"]).split("\0"));
  const entries = body.tree.map(({ path, mode, sha, content }) => {
    if (!mode) throw new Refusal(422, "Must supply a valid tree.mode");
    if ((sha === undefined) === (content === undefined)) {
      throw new Refusal(422, "Must supply either tree.sha or tree.content");
    }
    if (sha === null && !existing.has(path)) throw new Refusal(422, "GitRPC::BadObjectState");
    if (sha === null) return `0 ${"0".repeat(40)}\t${path}\0`;
    if (mode === "040000") return git(state, ["ls-tree", "-r", "-z", sha]).replaceAll("\t", `\t${path}/`);
    return `${mode} ${sha ?? writeBlob(state, Buffer.from(content))}\t${path}\0`;
  });
  inIndex(["update-index", "-z", "--index-info"], entries.join(""));
  const sha = inIndex(["write-tree"]);
  const tree = [...git(state, ["ls-tree", "-z", sha]).matchAll(/(\d+) (\w+) (\w+)\t([^\0]+)/g)];
  return { sha, truncated: false, tree: tree.map(([, mode, type, sha, path]) => ({ mode, type, sha, path })) };
}

function showCommit(state: State, sha: string) {
  const format = "--format=%T%x00%P%x00%an%x00%ae%x00%aI%x00%cn%x00%ce%x00%cI%x00%B";
  const [tree, parents = "", ...rest] = git(state, ["log", "-1", format, sha]).split("\0");
  const person = ([name, email, date]: string[]) => ({ name, email, date });
  const verified = state.verifiedCommits.has(sha);
  return {
    sha,
    tree: { sha: tree },
    parents: parents.match(/\w+/g)?.map((parent) => ({ sha: parent })) ?? [],
    author: person(rest),
    committer: person(rest.slice(3)),
    message: rest[6],
    html_url: `${state.repoUrl}/commit/${sha}`,
    verification: { verified, reason: verified ? "valid" : "unsigned" },
  };
}

function createCommit({ state, body }: Call) {
  const { viewer } = state.settings;
  const author = body.author ?? { name: viewer, email: `${userId(viewer)}+${viewer}@users.noreply.github.com` };
  const signed = isBot(viewer) && !body.author && !body.committer;
  const committer = signed ? { name: "GitHub", email: "noreply@github.com" } : (body.committer ?? author);
  const env = {
    ...{ GIT_AUTHOR_NAME: author.name, GIT_AUTHOR_EMAIL: author.email, GIT_AUTHOR_DATE: author.date },
    ...{ GIT_COMMITTER_NAME: committer.name, GIT_COMMITTER_EMAIL: committer.email },
    // A signed commit never has the id of one made elsewhere.
    GIT_COMMITTER_DATE: committer.date ?? state.now(),
  };
  const parents = (body.parents ?? []).flatMap((parent: string) => ["-p", parent]);
  const sha = git(state, ["commit-tree", ...parents, body.tree], body.message, env);
  if (signed) state.verifiedCommits.add(sha);
  return showCommit(state, sha);
}

const showRef = (ref: string, sha?: string) => ({ ref, object: { type: "commit", sha: found(sha) } });

function moveRef(state: State, ref: string, before: string | undefined, after: string | undefined) {
  const { settings, repository } = state;
  if (settings.protectedBranches.some((branch) => ref === `refs/heads/${branch}`)) {
    throw new Refusal(422, `Protected branch update failed for ${ref}. Changes must be made through a pull request.`);
  }
  if (after && !repository.sha(after)) throw new Refusal(422, "Object does not exist");
  if (after && !settings.canPushWorkflows) {
    if (git(state, ["rev-list", after, "--not", "--branches", "--tags", "--", ".github/workflows"])) throw forbidden();
  }
  git(state, after ? ["update-ref", ref, after] : ["update-ref", "-d", ref]);
  state.pushes.push({ ref, before, after });
  syncPulls(state);
}

function existingRef({ state, params }: Call) {
  const ref = `refs/${params.ref}`;
  const sha = state.repository.refs().get(ref);
  if (!sha) throw new Refusal(422, "Reference does not exist");
  return { ref, sha };
}

const GIT = "/repos/{owner}/{repo}/git";

export const gitRoutes: Routes = {
  [`POST ${GIT}/blobs`]: ({ state, body }) => ({
    sha: writeBlob(state, Buffer.from(body.content, body.encoding ?? "utf-8")),
  }),
  [`POST ${GIT}/trees`]: createTree,
  [`POST ${GIT}/commits`]: createCommit,
  [`GET ${GIT}/commits/{commit_sha}`]: ({ state, params }) =>
    showCommit(state, found(state.repository.sha(params.commit_sha))),
  [`GET ${GIT}/ref/{ref}`]: ({ state, params }) =>
    showRef(`refs/${params.ref}`, state.repository.refs().get(`refs/${params.ref}`)),
  [`POST ${GIT}/refs`]: ({ state, body }) => {
    if (!/^refs\/.+\/./.test(body.ref)) throw new Refusal(422, `${body.ref} is not a valid ref name.`);
    if (state.repository.refs().has(body.ref)) throw new Refusal(422, "Reference already exists");
    moveRef(state, body.ref, undefined, body.sha);
    return showRef(body.ref, body.sha);
  },
  [`PATCH ${GIT}/refs/{ref}`]: (call) => {
    const { state, body } = call;
    const { ref, sha } = existingRef(call);
    if (!body.force && !state.repository.isAncestor(sha, body.sha))
      throw new Refusal(422, "Update is not a fast forward");
    moveRef(state, ref, sha, body.sha);
    return showRef(ref, body.sha);
  },
  [`DELETE ${GIT}/refs/{ref}`]: (call) => {
    const { ref, sha } = existingRef(call);
    moveRef(call.state, ref, sha, undefined);
  },
};
