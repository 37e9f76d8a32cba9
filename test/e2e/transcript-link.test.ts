// Every run on this machine competes for the one name, so vitest.config.ts runs this file after all others.
import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { scene } from "../support/scene.js";

test("links the transcript where older workflows look for it", { retry: 2 }, async ({ skip }) => {
  const LINK = "/tmp/agent-output.txt";
  const target = () => (lstatSync(LINK, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(LINK) : "");
  const stage = await scene();
  let linked;
  const run = await stage.run({
    event: stage.mention("@infer look"),
    beforePost() {
      linked = target();
      if (!linked && existsSync(LINK)) linked = "another file";
    },
  });
  skip(linked !== "" && !linked.startsWith(stage.root), "another run holds the name");
  expect(linked).toBe(run.outputs["transcript-path"]);
  expect(target()).not.toBe(linked);
});
