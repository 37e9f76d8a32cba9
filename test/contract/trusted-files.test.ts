import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { copyTrustedFiles } from "../../src/git/base-files.js";
import { gitAt } from "../../src/git/git.js";
import { createFolders } from "../../src/sandbox/folders.js";
import { host } from "../../src/sandbox/process.js";
import { SERVER_ENV } from "../support/github/repository.js";
import { scene } from "../support/scene.js";

test.each([
  [".agents", ".claude"],
  [".agents/skills", "../.claude/skills"],
  [".agents/skills/tidy", "../../.claude/skills/tidy"],
])("links in the repository are followed, such as %s, and no others", async (link, target) => {
  const { github, root } = await scene({
    files: {
      "CLAUDE.md": "Rules\n",
      "AGENTS.md": { symlink: "CLAUDE.md" },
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
  const git = gitAt(host, { cwd: github.repository.path, env: SERVER_ENV as never });
  expect(await copyTrustedFiles(git, github.sha("main"), folders, ".githooks")).toBe("Rules\n");
  const copied = readdirSync(folders.root, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [relative(folders.cliHome, path), readFileSync(path, "utf8")]);
  expect(Object.fromEntries(copied)).toEqual({
    ".infer/settings.yaml": "a: 1\n",
    ".infer/skills/tidy/SKILL.md": "Tidy\n",
  });
});
