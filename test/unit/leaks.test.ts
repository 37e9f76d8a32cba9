import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { gitAt } from "../../src/git/git.js";
import { findLeaks } from "../../src/git/leaks.js";
import { addSecret } from "../../src/lib/redact.js";
import { spawnGroup } from "../../src/sandbox/process.js";
import { gitIn } from "../support/delivered.js";
import { GIT_ENV } from "../support/github/repository.js";
import { githubToken, privateKey, randomText } from "../support/made-up-keys.js";

const KNOWN = `pw-${randomText(20)}`;
addSecret(KNOWN);

function repository(first = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "leaks-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const git = gitIn(cwd);
  function commit(files, message = "Change") {
    for (const [path, content] of Object.entries<string | null>(files)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      if (content === null) rmSync(join(cwd, path));
      else writeFileSync(join(cwd, path), content);
    }
    git("add", "--all");
    git("commit", "--quiet", "--allow-empty", "-m", message);
    return git("rev-parse", "HEAD");
  }
  git("init", "--quiet", "--initial-branch=main");
  const start = commit(first);
  const hostGit = gitAt({ launch: spawnGroup }, () => ({ cwd, env: GIT_ENV as never }));
  const leaks = async (rules = {}) =>
    (await findLeaks(hostGit, "HEAD", { pushed: [start], trees: [start], ...rules }))
      .map(({ path }) => path ?? "(message)")
      .sort();
  return { git, commit, leaks, start };
}

test("a secret counts in any commit of the push, in a message and in a name", async () => {
  const { commit, leaks } = repository();
  const token = githubToken();
  commit({ "gone.txt": token, "fine.txt": "", ".gitattributes": "* -diff" });
  commit({ "gone.txt": null, [`a/${KNOWN}.txt`]: "", "b/:c d\n.pem": privateKey() }, `Use ${githubToken()}`);
  expect(await leaks()).toEqual(["(message)", `a/${KNOWN}.txt`, "b/:c d\n.pem", "gone.txt"]);
});

test("a key that the repository had may be edited, moved, rewrapped and copied, but not replaced", async () => {
  const [key, token] = [privateKey("rsa"), githubToken()];
  const { commit, leaks } = repository({ "a.pem": key, "b.txt": token, "c.txt": KNOWN, "d.pem": privateKey() });
  commit({ "b.txt": `more\n${token}`, "c.txt": null, "moved.txt": `more\n${KNOWN}` });
  commit({ "copy.json": JSON.stringify({ key, token }) });
  expect(await leaks()).toEqual([]);
  commit({ "d.pem": privateKey(), "b.txt": `${token}\n${githubToken()}`, "known.txt": KNOWN });
  expect(await leaks()).toEqual(["b.txt", "d.pem", "known.txt"]);
});

test("a fixture may hold a token, but no known secret", async () => {
  const { commit, leaks } = repository();
  commit({ "test/a.pem": privateKey(), "test/b.txt": KNOWN, "c.pem": privateKey() });
  expect(await leaks({ isFixture: (path) => path.startsWith("test/") })).toEqual(["c.pem", "test/b.txt"]);
});

test("a merge answers for what it adds itself, and for a side that is not pushed yet", async () => {
  const { git, commit, leaks, start } = repository();
  const theirs = commit({ "theirs.pem": privateKey() });
  git("switch", "--quiet", "--detach", start);
  commit({ "ours.txt": "" });
  git("merge", "--quiet", "--no-commit", theirs);
  commit({ "deep/slipped-in.txt": githubToken() });
  expect(await leaks({ pushed: [theirs] })).toEqual(["deep/slipped-in.txt"]);
  expect(await leaks()).toEqual(["deep/slipped-in.txt", "theirs.pem"]);
});

test("thousands of files and old tokens do not hide a new one", async () => {
  const old = Array.from({ length: 5000 }, githubToken).join("\n");
  const { commit, leaks } = repository({ "old.txt": old });
  const files = Object.fromEntries(Array.from({ length: 2000 }, (_, n) => [`f/${n}`, `${n}`]));
  commit({ ...files, "old.txt": null, "moved.txt": `${old}\n`, "z.txt": githubToken() });
  expect(await leaks()).toEqual(["z.txt"]);
});

test("a secret at the end of a large file is found, and so is one in the file after it", async () => {
  const { commit, leaks } = repository();
  const large = "line\n".repeat(2_000_000);
  commit({ a: large, b: large + KNOWN, c: "", d: KNOWN });
  expect(await leaks()).toEqual(["b", "d"]);
});
