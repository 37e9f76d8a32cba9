import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { realCli } from "../support/capabilities.js";
import { startModelServer } from "../support/model/server.js";
import { say } from "../support/model/steps.js";

/** Without the developer's own keys. */
const ownEnv = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/_API_(KEY|URL)$/.test(name)));
const demo = (args, env = {}) =>
  promisify(execFile)(process.execPath, ["--import=tsx", "scripts/demo.ts", ...args], { env: { ...ownEnv, ...env } });

it("prints the comment as it evolves, the pull request and its diff, and saves each state", async () => {
  const folder = mkdtempSync(join(tmpdir(), "demo-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { stdout } = await demo(["--save", folder]);
  expect(stdout).toContain(realCli ? "Agent: the real CLI" : "Agent: the bundled one");
  expect(stdout).toMatch(/I'm cooking[\s\S]*- \[ \] Correct the operator[\s\S]*Infer Result: Success/);
  expect(stdout).toMatch(
    /Pull request #2: Fix #1[\s\S]*ready for review[\s\S]*\n- {2}return a - b;\n\+ {2}return a \+ b;/,
  );
  const states = readdirSync(folder).map((name) => readFileSync(join(folder, name), "utf8"));
  expect(states[0]).toContain("I'm cooking");
  expect(states.at(-1)).toContain("Infer Result: Success");
});

it("calls the model that it is given, with the key and the prompt", async () => {
  const model = await startModelServer([say("It exports one function.")]);
  onTestFinished(model.close);
  const env = { ANTHROPIC_API_KEY: "made-up-key", ANTHROPIC_API_URL: model.urlFor("anthropic") };
  const { stdout } = await demo(["--model", "anthropic/claude-opus-4-8", "--prompt", "what is exported?"], env);
  expect(model.requests[0].headers["x-api-key"]).toBe("made-up-key");
  expect(model.requests[0].all).toContain("@infer what is exported?");
  expect(stdout).toContain("It exports one function.");
  expect(stdout).not.toContain("Pull request #");
});

it("says what is missing for a real model", async () => {
  await expect(demo(["--model", "anthropic/claude-opus-4-8"])).rejects.toThrow(/no key for `anthropic`/);
  await expect(demo(["--prompt", "hello"])).rejects.toThrow(/--prompt needs --model/);
});
