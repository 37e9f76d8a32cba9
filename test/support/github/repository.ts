import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";

/** `null` deletes the file. */
export type FileContent =
  | string
  | Buffer
  | null
  | { content: string | Buffer; mode: "100644" | "100755" }
  | { symlink: string }
  | { submodule: string };
export type Files = Record<string, FileContent>;

export interface CommitOptions {
  message?: string;
  author?: string;
  /** The parent, where it is not the branch's tip (or, for a new branch, the default branch's). */
  from?: string;
  /** Replace the tip, as `commit --amend` and a force-push would. */
  force?: boolean;
  orphan?: boolean;
}

/** The rig's own git ignores the developer's settings. */
export const GIT_ENV = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };

const SERVER_CONFIG = {
  "safe.directory": "*",
  "user.name": "GitHub",
  "user.email": "noreply@github.com",
  "core.quotePath": "false",
  "core.hooksPath": fileURLToPath(new URL("hooks", import.meta.url)),
  "http.receivepack": "true",
  "uploadpack.allowFilter": "true",
  "uploadpack.allowReachableSHA1InWant": "true",
  "receive.hideRefs": "refs/pull",
  "receive.procReceiveRefs": "refs/heads",
  "receive.fsckObjects": "true",
  "receive.autogc": "false",
};

export const SERVER_ENV = {
  ...GIT_ENV,
  GIT_LITERAL_PATHSPECS: "1",
  GIT_DEFAULT_REF_FORMAT: "files",
  GIT_CONFIG_COUNT: String(Object.keys(SERVER_CONFIG).length),
  ...Object.fromEntries(
    Object.entries(SERVER_CONFIG).flatMap(([key, value], index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]),
  ),
};

const data = (content: string | Buffer) => [`data ${Buffer.byteLength(content)}\n`, content, "\n"];

function fileCommand(path: string, file: FileContent) {
  const name = JSON.stringify(path);
  if (file === null) return [`D ${name}\n`];
  if (typeof file === "string" || Buffer.isBuffer(file)) return [`M 100644 inline ${name}\n`, ...data(file)];
  if ("submodule" in file) return [`M 160000 ${file.submodule} ${name}\n`];
  if ("symlink" in file) return [`M 120000 inline ${name}\n`, ...data(file.symlink)];
  return [`M ${file.mode} inline ${name}\n`, ...data(file.content)];
}

/** Sorted by name. Nothing packs the server's refs, so each is a file, and the most frequent question starts no git. */
function looseRefs(path: string) {
  const files = readdirSync(join(path, "refs"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !entry.name.endsWith(".lock"))
    .map((entry) => join(entry.parentPath, entry.name));
  return new Map(files.sort().map((file) => [relative(path, file), readFileSync(file, "utf8").trim()]));
}

export function createRepository(path: string, defaultBranch: string) {
  mkdirSync(path, { recursive: true });
  const raw = (args: string[], input?: string | Buffer, env = {}) =>
    execFileSync("git", args, { cwd: path, env: { ...SERVER_ENV, ...env }, input, stdio: "pipe", maxBuffer: 2 ** 30 });
  const git = (...args: string[]) => raw(args).toString().trimEnd();
  const attempt = <T>(read: () => T) => {
    try {
      return read();
    } catch {
      return undefined;
    }
  };
  // A push may delete a ref between the listing and the reading.
  const refs = () => attempt(() => looseRefs(path)) ?? looseRefs(path);
  const sha = (ref: string) =>
    /^refs\/heads\/[\w/-]+$/.test(ref)
      ? refs().get(ref)
      : attempt(() => git("rev-parse", "--verify", "--end-of-options", `${ref}^{commit}`));
  const bytes = (ref: string, file: string) => attempt(() => raw(["cat-file", "blob", `${ref}:${file}`]));

  function commit(branch: string, files: Files, options: CommitOptions = {}) {
    const { message = `Update ${Object.keys(files)[0] ?? branch}`, author = "maintainer" } = options;
    const ref = branch.startsWith("refs/") ? branch : `refs/heads/${branch}`;
    const from = options.from ?? (options.force ? `${ref}^` : undefined);
    const parent = from ? git("rev-parse", `${from}^{commit}`) : (sha(ref) ?? sha(`refs/heads/${defaultBranch}`));
    const stream = [
      `commit ${ref}\nmark :1\ncommitter ${author} <${author}@example.com> now\n`,
      ...data(`${message}\n`),
      parent && !options.orphan ? `from ${parent}\n` : "",
      ...Object.entries(files).flatMap(([name, file]) => fileCommand(name, file)),
      "\nget-mark :1\n",
    ];
    const input = Buffer.concat(stream.map((part) => Buffer.from(part)));
    return raw(["fast-import", "--quiet", "--force", "--date-format=now"], input).toString().trim();
  }

  git("init", "--quiet", "--bare", "--template=", `--initial-branch=${defaultBranch}`);
  return {
    path,
    raw,
    git,
    commit,
    refs,
    /** These three give undefined for what does not exist. */
    sha,
    bytes,
    file: (ref: string, file: string) => bytes(ref, file)?.toString(),
    branches: () => [...refs().keys()].filter((ref) => ref.startsWith("refs/heads/")).map((ref) => ref.slice(11)),
    isAncestor: (older: string, newer: string) =>
      attempt(() => git("merge-base", "--is-ancestor", older, newer)) === "",
    /** The merged tree, or undefined on a conflict. */
    mergeTree: (ours: string, theirs: string) => attempt(() => git("merge-tree", "--write-tree", ours, theirs)),
  };
}

export type Repository = ReturnType<typeof createRepository>;
