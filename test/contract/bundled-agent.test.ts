// To record again after the pin moves: RECORD=1 npm test -- bundled-agent
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { CLI_PIN } from "../../src/config/inputs.js";
import { resultText } from "../../src/infer-cli/tool-results.js";
import { realCli } from "../support/capabilities.js";
import { record } from "../support/model/headless.js";
import type { Json } from "../support/model/script.js";
import { SESSIONS } from "../support/model/sessions.js";
import { ACTION_NODE, ACTION_ROOT } from "../support/runner.js";

const BUNDLED = [ACTION_NODE, join(ACTION_ROOT, "dist/index.js")];
const fixture = (name: string) => new URL(`../fixtures/recordings/${name}.json`, import.meta.url);
const recorded = (name: string) => JSON.parse(readFileSync(fixture(name), "utf8"));

/** The two may word an error differently, and the bundled agent leaves out data that the action never reads. */
function asTheActionReadsIt({ lines, ...rest }: Json) {
  const read = ({ content, tool_execution: { error, ...execution }, ...line }: Json) => {
    const { tool_name: tool, rejected } = execution;
    if (line.failed) return { ...line, execution, content: tool === "Bash" && !rejected ? content : error === content };
    const text = resultText({ tool, failed: false, rejected, content: JSON.stringify(content) });
    return { ...line, execution, content: { ...content, data: text } };
  };
  return { ...rest, lines: lines.map((line: Json) => (line.role === "tool" ? read(line) : line)) };
}

describe.each(Object.entries(SESSIONS))("%s", (name, session) => {
  it.skipIf(!realCli)("the real CLI does as recorded", async () => {
    const live = await record([realCli as string], session);
    if (process.env.RECORD) writeFileSync(fixture(name), `${JSON.stringify(live)}\n`);
    expect(asTheActionReadsIt(live)).toEqual(asTheActionReadsIt(recorded(name)));
  });

  it("the bundled agent does the same", async () => {
    expect(asTheActionReadsIt(await record(BUNDLED, session))).toEqual(asTheActionReadsIt(recorded(name)));
  });
});

it("gives its version as the CLI does", () => {
  const [node = "", script = ""] = BUNDLED;
  expect(execFileSync(node, [script, "version"], { encoding: "utf8" })).toBe(`infer ${CLI_PIN}\n`);
});
