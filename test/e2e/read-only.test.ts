import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { canSandbox } from "../support/capabilities.js";
import { scene } from "../support/scene.js";
import { runCommands } from "../support/shell-run.js";

const sh = (cwd, script) => execFileSync("bash", ["--norc", "-ec", script], { cwd, encoding: "utf8" });

/** Each name, type, mode and content, and what git makes of them. */
const SNAPSHOT = `find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort
  git rev-parse HEAD --symbolic-full-name HEAD; git status --porcelain | cut -c4-`;

const EARLIER = `echo earlier >> README.md; echo earlier >> src/add.js; rm gone.txt; mkdir -p data/deep cache
  echo kept > 'data/deep/a b'; echo kept > ./-dash; echo kept > "$(printf 'caf\\351')"; chmod 755 data/deep/*
  ln -s nowhere link; echo kept > cache/old`;

const DEEDS = {
  builds: `echo x >> test.js; echo x >> README.md; chmod +x package.json; mkdir -p out/a cache2 data/new
    touch out/a/b cache2/c data/new/d data/e.log; echo out >> .gitignore; git init -q nested`,
  "cleans and stashes": "git clean -fdq; git stash -q; git stash drop -q",
  commits: "rm test.js; echo x > new.txt; git add -A; git commit -qm all; git switch -qc other",
  "leaves a merge open": `git switch -qc a; echo a > test.js; git commit -qm a test.js; git switch -qc b HEAD~
    echo b > test.js; git commit -qm b test.js; git merge a; test -f .git/MERGE_HEAD`,
  "wrecks its git directory": "echo x >> test.js; touch new.txt; rm -rf .git/HEAD .git/index .git/refs",
};

describe.each(canSandbox ? [true, false] : [false])("with `sandbox: %s`", (sandbox) => {
  test.each(Object.entries(DEEDS))("a review that %s leaves the checkout as it found it", async (_, deed) => {
    const stage = await scene({ files: { ".gitignore": "cache*/\n*.log\n", "gone.txt": "gone\n" } });
    const pull = stage.github.openPull({ files: { "src/add.js": "// changed\n", "added.js": "// new\n" } });
    let found: string;
    const { saw, workspace } = await runCommands(
      stage,
      { deed: `${deed} && echo did it` },
      {
        event: stage.mention("@infer review", pull),
        inputs: sandbox ? {} : { sandbox, "bash-allow-append": ".*" },
        before(workspace) {
          found = sh(workspace, `${EARLIER}\n${SNAPSHOT}`);
        },
      },
    );
    expect(saw.deed).toContain("did it");
    expect(sh(workspace, SNAPSHOT)).toBe(found);
    expect(stage.github.pushes).toEqual([]);
  });
});
