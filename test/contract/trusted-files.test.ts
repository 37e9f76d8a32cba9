import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { gitAt } from "../../src/git/git.js";
import { ciEvents } from "../../src/report/waiting-ci.js";
import { copyBaseFiles } from "../../src/run/fetch-context.js";
import { createFolders } from "../../src/sandbox/folders.js";
import { host } from "../../src/sandbox/host.js";
import { SERVER_ENV } from "../support/github/repository.js";
import { scene } from "../support/scene.js";

test.each([
  [".agents", ".claude"],
  [".agents/skills", "../.claude/skills"],
  [".agents/skills/tidy", "../../.claude/skills/tidy"],
])("links in the repository are followed, such as %s, and no others", async (link, target) => {
  const { github, root } = await scene({
    files: {
      ".claude/skills/tidy/SKILL.md": "Tidy\n",
      [link]: { symlink: target },
      module: { submodule: "1".repeat(40) },
      ".infer/a-module": { symlink: "../module" },
      ".infer/dangling": { symlink: "nowhere" },
      ".infer/outside": { symlink: "../../elsewhere" },
      ".infer/settings.yaml": "a: 1\n",
    },
  });
  const folders = createFolders(root);
  const hostGit = gitAt(host, () => ({ cwd: root, env: { ...SERVER_ENV, GIT_DIR: github.repository.path } }));
  const run = { hostGit, folders, plan: { trusted: github.sha("main") }, config: { "hooks-path": ".githooks" } };
  await copyBaseFiles(run);
  const copied = readdirSync(folders.agent, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [relative(folders.cliHome, path), readFileSync(path, "utf8")]);
  expect(Object.fromEntries(copied)).toEqual({
    ".infer/settings.yaml": "a: 1\n",
    ".infer/skills/tidy/SKILL.md": "Tidy\n",
  });
});

test.each([
  ["[push, pull_request]", ["pull_request", "push"]],
  ["{ pull_request: { types: [opened, synchronize] } }", ["pull_request"]],
  ["{ push: , pull_request: { types: [closed] } }", ["push"]],
  ["{ pull_request: { branches: [main, 'release/**'] } }", ["pull_request"]],
  ["{ pull_request: { branches: [develop] } }", []],
])("a workflow on %s runs on the agent's work for %s", async (on, events) => {
  const { github } = await scene({ files: { ".github/workflows/ci.yml": `on: ${on}\n` } });
  const hostGit = gitAt(host, () => ({ cwd: github.repository.path, env: SERVER_ENV as never }));
  expect([...(await ciEvents(hostGit, github.sha("main"), "fix/issue-1", "main"))]).toEqual(events);
});
