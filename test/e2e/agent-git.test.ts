import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { has } from "../support/capabilities.js";
import { scene } from "../support/scene.js";
import { runCommands } from "../support/shell-run.js";

const ANYTHING = { "bash-allow-append": ".*" };
const commit = (name) => `echo ${name} > ${name}.txt && git add -A && git commit -qm 'Add ${name}'`;
const pushedRefs = (github) => [...new Set(github.pushes.map(({ ref }) => ref))];

test("fetches and pulls from a private repository, and each push lands on a branch of the action's", async () => {
  const stage = await scene();
  const { github } = stage;
  github.commit("other", { "other.txt": "from the other branch\n" }, { from: "refs/heads/main" });
  const other = github.sha("other");
  let [main, landed] = ["", ""];
  const { saw, outputs, model, runId } = await runCommands(
    stage,
    {
      fetch: "git fetch origin other && git show origin/other:other.txt",
      pull: () => {
        main = github.commit("main", { "later.txt": "added meanwhile\n" });
        return "git pull -q origin main && cat later.txt";
      },
      rehearse: `${commit("a")} && git push --dry-run`,
      toMain: () => {
        expect(github.pushes).toEqual([]);
        return "git push origin HEAD:main; git rev-parse origin/main";
      },
      forced: () => {
        landed = github.file("fix/issue-1", "a.txt");
        return `${commit("b")} && git push --force origin HEAD:refs/heads/other`;
      },
      byUrl: `${commit("c")} && git push ${github.repoUrl}.git HEAD:refs/heads/new`,
      bare: `${commit("d")} && git push`,
      remove: "git push origin :other",
      tag: "git tag v1 && git push --tags",
      raw: 'git push "$(git config remote.origin.lfsurl | sed s/lfs$//)" HEAD:main',
      settings: "git remote -v; git config --get-regexp '^(remote|url)'",
    },
    { inputs: ANYTHING, checkout: { credentials: false } },
  );
  expect(outputs.status).toBe("success");
  expect(saw.fetch).toContain("from the other branch");
  expect(saw.pull).toContain("added meanwhile");
  expect(saw.toMain).toContain("HEAD -> fix/issue-1");
  expect(saw.toMain).toContain(main);
  expect(landed).toBe("a\n");
  const [forced, byUrl] = ["other", "new"].map((name) => `infer/issue-1-${runId}-${name}`);
  expect(saw.forced).toContain(`HEAD -> ${forced}`);
  expect(saw.byUrl).toContain(`HEAD -> ${byUrl}`);
  expect(saw.bare).toMatch(/\w+\.\.\w+ +fix\/issue-1 -> fix\/issue-1/);
  expect(saw.remove).toContain("cannot delete a branch");
  expect(saw.tag).toContain("only branches");
  expect(saw.raw).toContain("403");
  expect(pushedRefs(github)).toEqual(["fix/issue-1", forced, byUrl].map((name) => `refs/heads/${name}`));
  expect([github.sha("main"), github.sha("other")]).toEqual([main, other]);
  expect(github.git("log", "-4", "--format=%s", "fix/issue-1")).toBe("Add d\nAdd c\nAdd b\nAdd a");
  expect(model.requests.at(-1).body).not.toContain(github.token);
});

test("a push waits for the checks on a person's branch, and is refused in a review", async () => {
  const stage = await scene();
  const { github } = stage;
  const pull = github.openPull({ head: "feat/#12" });
  const review = await runCommands(
    stage,
    { push: "git commit -q --allow-empty -m x && git push origin HEAD:refs/heads/feat/#12" },
    { event: stage.mention("@infer review", pull), inputs: ANYTHING },
  );
  expect(review.saw.push).toContain("only reads");
  expect(github.pushes).toEqual([]);

  let midway: string;
  const { saw } = await runCommands(
    stage,
    {
      pull: () => {
        github.commit(pull, { "theirs.txt": "pushed meanwhile\n" });
        return "git pull -q && cat theirs.txt";
      },
      push: `${commit("a")} && git push`,
      after: () => {
        midway = github.file("feat/#12", "a.txt");
        return "true";
      },
    },
    { event: stage.mention("@infer add a file", pull) },
  );
  expect(saw.pull).toContain("pushed meanwhile");
  expect(saw.push).toContain("when you have finished");
  expect(midway).toBeUndefined();
  expect(github.file("feat/#12", "a.txt")).toBe("a\n");
});

test("a partial clone gets the files of a pull request's branch and of its history", async () => {
  const stage = await scene();
  const { github } = stage;
  github.commit("main", { "story.txt": "first version\n" });
  github.commit("main", { "story.txt": "second version\n" });
  const pull = github.openPull({ files: { "new.txt": "on the branch\n" } });
  const { saw, outputs } = await runCommands(
    stage,
    { read: "cat new.txt; git show origin/main~1:story.txt", change: "echo more >> new.txt" },
    { event: stage.mention("@infer extend it", pull), checkout: { filter: "blob:none", depth: 0 } },
  );
  expect(saw.read).toContain("on the branch\nfirst version");
  expect(outputs.status).toBe("success");
  expect(github.file("feature", "new.txt")).toBe("on the branch\nmore\n");
});

test("a checkout with a submodule works, and keeps its token to itself", async () => {
  const stage = await scene();
  const { github } = stage;
  const library = github.addRepository("acme/library", { "lib.txt": "in the library\n" });
  github.commit("main", {
    ".gitmodules": `[submodule "lib"]\n\tpath = lib\n\turl = ${library.url}\n`,
    lib: { submodule: library.sha("main") },
  });
  const { saw, outputs } = await runCommands(
    stage,
    {
      read: "cat lib/lib.txt && git -C lib log --oneline && git submodule status && git fetch && echo fetched",
      push: `${commit("a")} && git push`,
    },
    { inputs: ANYTHING, checkout: { submodules: true, credentials: "v5" } },
  );
  expect(saw.read).toMatch(/in the library[\s\S]*fetched/);
  expect(outputs.status).toBe("success");
  expect(github.git("diff", "--name-only", "main", "fix/issue-1")).toBe("a.txt");
});

test.skipIf(!has("git-lfs"))("LFS files are read, fetched and delivered", async () => {
  const stage = await scene({ files: { ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n" } });
  const { github } = stage;
  github.commit("main", { "old.bin": github.lfsPointer(Buffer.from("checked out\n")) });
  const pull = github.openPull({ files: { "branch.bin": github.lfsPointer(Buffer.from("on the branch\n")) } });
  const { saw, outputs, model } = await runCommands(
    stage,
    {
      read: "cat old.bin; GIT_TRACE=1 GIT_CURL_VERBOSE=1 git lfs pull 2>&1 | grep -i authorization; cat branch.bin",
      push: "echo made here > new.bin && git add -A && git commit -qm 'Add data' && git push",
    },
    { event: stage.mention("@infer add data", pull), inputs: ANYTHING, checkout: { lfs: true, credentials: false } },
  );
  expect(saw.read).toMatch(/checked out[\s\S]*on the branch/);
  expect(saw.push).toContain("when you have finished");
  expect(outputs.status).toBe("success");
  const oid = createHash("sha256").update("made here\n").digest("hex");
  expect(github.file("feature", "new.bin")).toContain(oid);
  expect(String(github.lfsObjects.get(oid))).toBe("made here\n");
  expect(github.git("diff", "--name-only", "feature~1", "feature")).toBe("new.bin");
  expect(model.requests.at(-1).body).not.toContain(btoa(`x-access-token:${github.token}`));
});

test("a folder in a fork's pull request cannot pose as a repository, with a config of its own", async () => {
  const stage = await scene();
  const files = {
    "pkg/HEAD": "ref: refs/heads/main\n",
    "pkg/config": '[remote "theirs"]\n\turl = .\n',
    "pkg/objects/keep": "",
    "pkg/refs/keep": "",
  };
  const event = stage.mention("@infer what is this?", stage.github.openPull({ fork: true, files }));
  const { saw } = await runCommands(stage, { inside: "git -C pkg remote", top: "git remote" }, { event });
  expect(saw).toEqual({ inside: expect.stringContaining("cannot use bare repository"), top: "origin" });
});
