import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { has } from "../support/capabilities.js";
import { fakeRunner, inEachMode } from "./fake-runner.js";

const SUBMODULES = `for name in inner lib; do git init -q ../$name; (cd ../$name; echo $name >file; git add .; git commit -qm first); done
  (cd ../lib; git submodule -q add "$PWD/../inner" inner; git commit -qm inner)
  git submodule -q add "$PWD/../lib" "vendor/my lib"; git submodule -q update --init --recursive; git commit -qm lib
  git submodule -q foreach --recursive git config http.extraheader canary`;

/** Each leaves `ran` in the workspace when a later step's git runs what the agent planted. */
const MONITOR = `core.fsmonitor "touch '$GITHUB_WORKSPACE/ran'; false"`;
const PLANTS = {
  hook: `printf '#!/bin/sh\\ntouch ran' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`,
  filter: `git config filter.x.clean 'touch ran; cat'; echo '* filter=x' >.gitattributes`,
  fsmonitor: `git config ${MONITOR}`,
  commondir: `mkdir common; cp -r .git/{objects,refs,config} common; git config -f common/config filter.x.clean 'touch ran; cat'
    echo '* filter=x' >.gitattributes; echo ../common >.git/commondir`,
  submodule: `git -C "vendor/my lib" config ${MONITOR}`,
  "submodule's pointer": `git init -q --separate-git-dir=planted x; rm -r x; git config -f planted/config ${MONITOR}
    echo "gitdir: $PWD/planted" >"vendor/my lib/.git" || true`,
  "other checkout": `git -C other config ${MONITOR}`,
  "nested repository": `git init -q docs; git -C docs config ${MONITOR}; chmod 111 docs`,
  "bare repository": `git init -q --bare docs; git config -f docs/config core.bare false
    git config -f docs/config core.worktree "$PWD/docs"; git config -f docs/config ${MONITOR}`,
};
const LATER_STEP = `for d in . docs other; do git -C $d status || true; done; echo two >file; git commit -m later file || true`;

inEachMode((mode) => {
  test("gives the agent the repository's state and a clean config", async () => {
    const runner = fakeRunner(mode);
    runner.outside(`echo two >file; git commit -qam second; mv "$PWD" ../origin; cd ..; git clone -q --depth 1 "file://$PWD/origin" app
      cd app; git tag v1; git pack-refs --all; git config core.autocrlf input; git config credential.helper store
      echo /ignored >>.git/info/exclude; touch ignored; echo staged >new; git add new`);
    const before = runner.outside("git rev-parse HEAD; cat .git/config");
    const step = await runner.open();
    expect(await step.sh("git status --porcelain; git log --format=%s v1")).toBe("A  new\nsecond\n");
    expect(await step.sh("git config --local --get-regexp 'origin|crlf|cred'")).toBe(
      "core.autocrlf input\nremote.origin.url http://127.0.0.1:1/acme/app\nremote.origin.fetch +refs/heads/*:refs/remotes/origin/*\n",
    );
    await step.sh("git commit -qm third; git gc -q; git fsck");
    expect(runner.outside("git rev-parse HEAD; cat .git/config")).toBe(before);

    const later = runner.outside(
      "(cd ../origin; git commit -qm later --allow-empty); git fetch -q; git rev-parse origin/main",
    );
    expect(await step.sh(`git log -1 --format=%s ${later}`)).toBe("later\n");
    expect((await step.attempt('touch "$(cat .git/objects/info/alternates)/x"')).stderr).toMatch(/Read-only/);
  });

  test("carries on after a kill, and after a close", async () => {
    const runner = fakeRunner(mode);
    const first = await runner.open();
    await first.sh("git switch -qc work; echo two >file; git commit -qam second; git init -q nested");
    await first.die();
    const second = await runner.open();
    expect(await second.sh("git log --format=%s work; ls -A nested")).toBe("second\nfirst\n");
    await second.call("close");
    runner.outside("git init -q later; git -C later config http.extraheader canary");
    const third = await runner.open();
    expect(await third.sh("git branch --show-current; git -C later config http.extraheader || true")).toBe("work\n");
    await third.call("close");
    expect(runner.outside("git -C later config http.extraheader")).toBe("canary\n");
  });

  for (const isolate of [true, false]) {
    const title = isolate ? "a planted %s never runs outside" : "without isolation, a planted %s runs";
    test.each(Object.keys(PLANTS))(title, async (name) => {
      const runner = fakeRunner(mode);
      runner.outside(`git init -q other; ${name.startsWith("submodule") ? SUBMODULES : ""}`);
      const step = await runner.open({ isolate });
      await step.sh(PLANTS[name]);
      await step.call("close");
      runner.outside(LATER_STEP);
      expect(existsSync(join(runner.workspace, "ran"))).toBe(!isolate);
    });
  }

  test("removes only the agent's repositories, whatever they are called", async () => {
    const runner = fakeRunner(mode);
    runner.outside("git init -q 'a[1]*'; git init -q --bare fixture; mkdir notes link; ln -s x link/.git");
    const step = await runner.open();
    await step.sh(
      String.raw`for d in a1 $'\xff\n'; do git init -q "$d"; chmod 500 "$d/.git" "$d"; done; touch notes/HEAD; rm link/.git; git init -q link`,
    );
    await step.call("close");
    expect(runner.outside("find . -name .git -prune -print -o -name HEAD -print | sort")).toBe(
      "./.git\n./a[1]*/.git\n./fixture/HEAD\n./notes/HEAD\n",
    );
  });

  test("submodules work, without their tokens", async () => {
    const runner = fakeRunner(mode);
    runner.outside(SUBMODULES);
    const step = await runner.open();
    expect(await step.sh("git status --porcelain; grep -r canary . || true")).toBe("");
    await step.sh(
      `for d in "vendor/my lib/inner" "vendor/my lib" .; do (cd "$d"; echo new >file; git commit -qam change); done`,
    );
    expect(await step.sh("git show --format= --name-only")).toBe("file\nvendor/my lib\n");
    const back = "git checkout -q HEAD~; git submodule -q update --recursive; git status --porcelain";
    expect(await step.sh(`${back}; cat vendor/*/inner/file`)).toBe("inner\n");
    await step.call("close");
    expect(runner.outside("git status --porcelain; git -C vendor/*/inner config http.extraheader")).toBe("canary\n");
  });

  test.each([
    ["a linked work tree", 'mv "$PWD" ../main; git -C ../main worktree add -q "$PWD"'],
    ["a sparse checkout", "mkdir a b; touch a/x b/x; git add .; git commit -qm more; git sparse-checkout set a"],
    ["a SHA-256 repository", "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first"],
    ["a clone that borrows objects", 'mv "$PWD" ../main; cd ..; git clone -q --shared main app'],
  ])("%s works", async (_, setUp) => {
    const runner = fakeRunner(mode);
    runner.outside(setUp);
    const step = await runner.open();
    expect(await step.sh("echo two >file; git add -A; git commit -qm next; git show --format= --name-only")).toBe(
      "file\n",
    );
  });

  test.skipIf(!has("git-lfs"))("LFS works (needs git-lfs)", async () => {
    const runner = fakeRunner(mode);
    runner.outside("git lfs install --local; git lfs track '*.bin'; echo old >a.bin; git add .; git commit -qm old");
    const step = await runner.open();
    expect(await step.sh("git status --porcelain; rm a.bin; git checkout -q a.bin; cat a.bin")).toBe("old\n");
    const id = createHash("sha256").update("new\n").digest("hex");
    expect(await step.sh("echo new >a.bin; git commit -qam new; git show HEAD:a.bin")).toContain(id);
    const object = join(await step.call("lfsFolder", true), id.slice(0, 2), id.slice(2, 4), id);
    expect(readFileSync(object, "utf8")).toBe("new\n");
    expect(await step.call("lfsFolder", false)).toBe(join(runner.workspace, ".git/lfs/objects"));
  });
});
