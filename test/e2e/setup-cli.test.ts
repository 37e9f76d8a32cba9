import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI_PIN } from "../../src/config/inputs.js";
import { CLI_FILE, cliProgram, cliRelease, downloadSite, programSaying } from "../support/download-site.js";
import { say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const warnings = (result) =>
  result.annotations.filter(({ level }) => level === "warning").map(({ message }) => message);

test("a cold runner downloads the CLI, and its next job takes it from the tool cache", async () => {
  const stage = await scene();
  const program = cliProgram();
  const site = await downloadSite({ ...cliRelease(CLI_PIN, program), ...cliRelease("v9.9.9", program) });
  const ask = (text: string, inputs = {}) =>
    stage.run({
      event: stage.mention(text),
      script: [say("It subtracts.")],
      inputs: { "infer-path": undefined, "releases-url": site.url, ...inputs },
    });

  expect((await ask("no mention")).outputs.status).toBe("skipped");
  expect(site.requests).toEqual([]);

  for (const _ of ["cold", "warm"]) {
    const result = await ask("@infer what does add() do?");
    expect(result.outputs).toMatchObject({ status: "success", response: "It subtracts." });
    expect(warnings(result)).toEqual([]);
    expect(site.paths()).toEqual([`/${CLI_PIN}/checksums.txt`, `/${CLI_PIN}/${CLI_FILE}`]);
  }
  expect(readFileSync(join(stage.toolCache, "infer", CLI_PIN.slice(1), process.arch, "infer"), "utf8")).toBe(program);
  expect(site.requests.filter(({ headers }) => headers.authorization)).toEqual([]);

  const other = await ask("@infer what does add() do?", { version: "9.9.9" });
  expect(other.outputs.status).toBe("success");
  expect(site.paths().at(-1)).toBe(`/v9.9.9/${CLI_FILE}`);
  expect(warnings(other)).toEqual([expect.stringContaining(`tested with infer ${CLI_PIN} only`)]);
});

test("a download that fails its checksum ends the run before any spend, and the comment says why", async () => {
  const stage = await scene();
  const site = await downloadSite(cliRelease(CLI_PIN, cliProgram()));
  site.pages[`/${CLI_PIN}/${CLI_FILE}`] = programSaying("not the release");
  const result = await stage.run({
    event: stage.mention("@infer fix it"),
    inputs: { "infer-path": undefined, "releases-url": site.url },
  });
  expect(result).toMatchObject({ exitCode: 1, outputs: { status: "failed" } });
  expect(result.model.requests).toEqual([]);
  expect(stage.github.issueComments.at(-1).body).toMatch(/does not match its published SHA-256.*`releases-url`/s);
  expect(existsSync(join(stage.toolCache, "infer"))).toBe(false);
});
