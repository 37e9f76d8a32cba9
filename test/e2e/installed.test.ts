import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectFixed, FIX, outcomeOn } from "../support/main-job.js";
import { scene } from "../support/scene.js";
import { PROJECT } from "../support/sources.js";

const run = (cwd: string, ...[program, ...args]: string[]) =>
  execFileSync(program, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

const INSTALLS = {
  "a git clone, with no npm install": (folder: string) => {
    run(folder, "git", "clone", "--depth=1", `file://${PROJECT}`, "package");
  },
  "the npm pack tarball": (folder: string) => {
    run(folder, "tar", "-xzf", run(PROJECT, "npm", "pack", "--silent", "--pack-destination", folder));
    const shipped = ["LICENSE", "README.md", "action.yml", "dist", "package.json"];
    expect(readdirSync(join(folder, "package")).filter((name) => !shipped.includes(name))).toEqual([]);
  },
};

test.each(Object.keys(INSTALLS))("the main job runs from %s", async (how) => {
  // Node gets no options here, exactly as from a runner.
  const stage = await scene({ nodeOptions: [] });
  const actions = join(stage.home, "work/_actions");
  mkdirSync(actions);
  INSTALLS[how](actions);
  const root = join(actions, "package");
  expect(existsSync(join(root, "node_modules"))).toBe(false);
  expect(existsSync(join(root, "dist/licenses.txt"))).toBe(true);

  const result = await stage.run({ root, event: stage.mention("@infer fix it"), script: FIX });
  expect(result).toMatchObject({ exitCode: 0, postExitCode: 0 });
  expect(result.outputs["run-duration-ms"]).toMatch(/^[1-9]\d*$/);
  expectFixed(outcomeOn(stage.github));
});
