import { createHash, randomUUID } from "node:crypto";
import { join } from "node:path";
import * as changes from "./changes.js";
import { type Anchor, type Check, found, type Issue, type Post, type Pull, type ReviewComment } from "./records.js";
import { type CommitOptions, createRepository, type Files } from "./repository.js";
import { NAME, type State } from "./state.js";

type Numbered = number | { number: number };
type By = Partial<changes.By>;
type IssueOptions = By & Partial<Pick<Issue, "title" | "body" | "labels" | "assignees">>;
type PullOptions = IssueOptions & {
  head?: string;
  base?: string;
  /** Committed to the head. Without them, an existing branch is used as it is and a new one gets a small change. */
  files?: Files;
  draft?: boolean;
  fork?: boolean | "deleted";
};

const numberOf = (target: Numbered) => (typeof target === "number" ? target : target.number);
const by = ({ author = "maintainer", association }: By) => ({ author, association });

/** What people do on GitHub, before or during a run. None of it shows in the request log. */
export function builders(state: State) {
  const { repository } = state;
  const pullOf = (target: Numbered) => state.pull(numberOf(target));
  const synced = <T>(result: T) => {
    changes.syncPulls(state);
    return result;
  };
  const review = (pull: Numbered, options: changes.NewReview & By = {}) =>
    changes.addReview(state, pullOf(pull), { event: "COMMENT", ...options }, by(options));

  return {
    sha: repository.sha,
    file: repository.file,
    bytes: repository.bytes,
    branches: repository.branches,
    git: (...args: string[]) => synced(repository.git(...args)),

    /** Someone else pushes, to a branch or to a pull request's head (a fork's too). Returns the commit. */
    commit(target: string | Pull, files: Files, options?: CommitOptions) {
      const headOf = (pull: Pull) => (pull.fork ? `refs/pull/${pull.number}/head` : pull.head);
      return synced(repository.commit(typeof target === "string" ? target : headOf(target), files, options));
    },

    /** Another repository on this server, such as `acme/memory`. Without files it is empty. */
    addRepository(fullName: string, files?: Files, defaultBranch = "main") {
      const added = createRepository(join(state.root, `${fullName}.git`), defaultBranch);
      if (files) added.commit(defaultBranch, files);
      return { ...added, url: `${state.url}/${fullName}.git` };
    },

    openIssue(options: IssueOptions = {}) {
      const {
        title = "add() gives the wrong sum",
        body = "add(2, 3) returns -1.",
        labels = [],
        assignees = [],
      } = options;
      const issue = { ...changes.newIssue(state, "I", title, body, by(options)), labels, assignees };
      state.issues.push(issue);
      return issue;
    },

    openPull(options: PullOptions = {}) {
      const { title = "Add a greeting", head = "feature", base = state.defaultBranch, fork } = options;
      const { author = fork ? "outsider" : "maintainer", labels = [], assignees = [] } = options;
      const ref = fork ? `refs/pull/${state.issues.length + state.pulls.length + 1}/head` : `refs/heads/${head}`;
      const exists = repository.sha(ref);
      if (options.files || !exists) {
        const files = options.files ?? { "src/greet.js": 'module.exports = (name) => "Hello, " + name;\n' };
        repository.commit(ref, files, {
          message: title,
          author: author ?? "ghost",
          from: exists ?? `refs/heads/${base}`,
        });
      }
      const forkName = fork ? `${author ?? "ghost"}/${NAME}` : undefined;
      const pull = changes.addPull(state, { ...options, title, head, base }, by({ ...options, author }), forkName);
      return Object.assign(pull, { labels, assignees, forkDeleted: fork === "deleted" });
    },

    comment: (issue: Numbered, body: string, options: By = {}) =>
      changes.addComment(state, numberOf(issue), body, by(options)),

    /** Edits an issue, a pull request or a comment. The editor is its author unless named. */
    edit<T extends Post>(post: T, edit: { body?: string; title?: string; editor?: string }) {
      changes.editIssue(state, post as Post as Issue, edit, edit.editor ?? post.author);
      return post;
    },

    review,

    /** Starts a thread on a line of the diff, or answers `replyTo`. */
    reviewComment(pull: Numbered, options: By & { body: string } & (Anchor | { replyTo: ReviewComment })) {
      const { author, association, ...comment } = options;
      if ("replyTo" in comment) {
        return changes.addReply(state, found(changes.threadOf(state, comment.replyTo.id)), comment.body, by(options));
      }
      review(pull, { author, association, comments: [comment] });
      return found(state.threads.at(-1)?.comments[0]);
    },

    threadOf: (comment: ReviewComment) => found(changes.threadOf(state, comment.id)),

    /** A check on the latest pull request's head, unless `pull` or `sha` says otherwise. */
    failCheck(name: string, log = "", { pull, ...options }: Partial<Check> & { pull?: Numbered } = {}) {
      const sha = options.sha ?? (pull ? pullOf(pull) : found(state.pulls.at(-1))).headSha;
      const check: Check = { id: state.nextId(), name, log, sha, conclusion: "FAILURE", kind: "actions", ...options };
      state.checks.push(check);
      return check;
    },

    merge(target: Numbered, { squash = false, deleteBranch = false } = {}) {
      const pull = pullOf(target);
      changes.mergePull(state, pull, squash);
      if (deleteBranch) repository.git("update-ref", "-d", `refs/heads/${pull.head}`);
    },

    close(issue: Numbered) {
      Object.assign(state.issue(numberOf(issue)), { state: "closed", updatedAt: state.now() });
    },

    release: (tag: string, body = "") => changes.addRelease(state, { tag_name: tag, body }),

    /** Stores the bytes in LFS, and returns the pointer file to commit. */
    lfsPointer(bytes: Buffer) {
      const oid = createHash("sha256").update(bytes).digest("hex");
      state.lfsObjects.set(oid, bytes);
      return `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${bytes.length}\n`;
    },

    /** The URL as it appears in a body. Only the signed link in `body_html` serves the bytes. */
    attach(bytes: Buffer, type = "image/png") {
      const id = randomUUID();
      state.attachments.set(id, { bytes, type, signature: randomUUID() });
      return `${state.url}/user-attachments/assets/${id}`;
    },
  };
}
